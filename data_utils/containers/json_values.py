"""JSON Lines, and whole JSON documents with the line on which each list item starts."""

import json
import json.scanner
import re
from collections.abc import Callable
from typing import Any

from command_line.errors import UserError
from data_utils.containers.rows import BadRow, Records
from data_utils.files import NumberedLines, too_large, whole_text

MAX_DOCUMENT_VALUES = 5_000_000

_BETWEEN_VALUES = re.compile(r"[\s,]*")


class JsonList(list[Any]):
    lines: list[int]


def items_of(values: list[Any], origin: str) -> Records:
    """A list's items, each with its own line if that is known."""
    if not isinstance(values, JsonList):
        return ((origin, value) for value in values)
    name = origin.rpartition(":")[0]
    return ((f"{name}:{line}", value) for line, value in zip(values.lines, values, strict=True))


def read_json_lines(lines: NumberedLines, name: str) -> Records:
    for number, line in lines:
        if line := line.strip():
            yield f"{name}:{number}", parse_json(line.removesuffix(","))


def parse_json(text: str) -> Any:
    """The value, or a `BadRow`."""
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        return BadRow(_not_json(error))


def read_json_document(lines: NumberedLines, name: str, first_line: int) -> Records:
    """The items of a list, or else the values that follow one another in the file."""
    text = whole_text(lines, name)
    if sum(map(text.count, '{["')) > 2 * MAX_DOCUMENT_VALUES:
        raise too_large(name, MAX_DOCUMENT_VALUES, "values")
    decoder = _LocatingDecoder(text, name, first_line)
    position = 0
    while (position := _BETWEEN_VALUES.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        origin = f"{name}:{decoder.line_at(position)}"
        try:
            value, position = decoder.raw_decode(text, position)
        except UserError:
            raise
        except (ValueError, RecursionError) as error:
            line = first_line + getattr(error, "lineno", 1) - 1
            raise UserError(f"{name}:{line}: {_not_json(error)}") from None
        yield from items_of(value, origin) if isinstance(value, list) else [(origin, value)]


class _LocatingDecoder(json.JSONDecoder):
    def __init__(self, text: str, name: str, first_line: int) -> None:
        super().__init__(object_pairs_hook=_without_repeats, strict=False)
        self._text, self._name = text, name
        self._position, self._line, self._item_count = 0, first_line, 0
        self.parse_array = self._parse_list
        # The scanner in C ignores `parse_array`.
        self.scan_once = json.scanner.py_make_scanner(self)  # type: ignore[attr-defined]

    def line_at(self, position: int) -> int:
        """Positions must come in order."""
        self._line += self._text.count("\n", self._position, position)
        self._position = position
        return self._line

    def _parse_list(self, state: Any, scan: Callable[[str, int], Any]) -> tuple[JsonList, int]:
        lines = []

        def scan_item(text: str, position: int) -> Any:
            self._item_count += 1
            if self._item_count > MAX_DOCUMENT_VALUES:
                raise too_large(self._name, MAX_DOCUMENT_VALUES, "values")
            lines.append(self.line_at(position))
            return scan(text, position)

        values, end = json.decoder.JSONArray(state, scan_item)  # type: ignore[attr-defined]
        located = JsonList(values)
        located.lines = lines
        return located, end


def _not_json(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON ({error.msg}: column {error.colno})"
    return f"not valid JSON ({error})"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any] | BadRow:
    mapping = dict(pairs)
    if len(mapping) == len(pairs):
        return mapping
    last_places = {key: place for place, (key, _) in enumerate(pairs)}
    repeated = next(key for place, (key, _) in enumerate(pairs) if last_places[key] != place)
    return BadRow(f"{repeated!r} is given twice")


# Not strict, so that a tab pasted into a passage is taken as it is.
_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats, strict=False)
