"""The project's own question format: one JSON object a line."""

import json
from collections.abc import Iterator
from typing import Any

from command_line.errors import UserError
from data_utils.files import NumberedLines
from data_utils.formats.question_fields import question_from_mapping
from data_utils.records import Question


def read_json_lines(lines: NumberedLines, name: str) -> Iterator[Question]:
    for number, line in lines:
        if line := line.strip():
            mapping = parse_json(line, name, number, "; each line must be one whole JSON object")
            yield question_from_mapping(mapping, f"{name}:{number}")


def parse_json(text: str, name: str, first_line: int = 1, hint: str = "") -> Any:
    """The value in `text`, which starts at `first_line` of the file `name`."""
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        number, cause = first_line + error.lineno - 1, f"{error.msg}: column {error.colno}"
    except (ValueError, RecursionError) as error:
        number, cause = first_line, str(error)
    raise UserError(f"{name}:{number}: not valid JSON ({cause}){hint}")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"{key!r} is given twice")
        mapping[key] = value
    return mapping


# Not strict, so that a tab pasted into a passage is taken as it is.
_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats, strict=False)
