"""Tells containers apart by their content, for questions and facts alike."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from command_line.errors import UserError
from data_utils.containers.delimited import peek_head
from data_utils.containers.json_values import parse_json, read_json_document, read_json_lines
from data_utils.containers.parquet import read_parquet
from data_utils.containers.rows import BadRow, Records, Table
from data_utils.containers.workbook import read_workbook
from data_utils.files import (
    MAX_HELD_SIZE,
    MAX_LINE_CHARACTERS,
    NumberedLines,
    OpenFile,
    peek_lines,
)

_UNREAD_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file; save it as .xlsx or as CSV",
    b"%PDF-": "a PDF; save its text as CSV or as plain text",
    b"{\\rtf": "rich text; save it as CSV or as plain text",
    b"\x1f\x8b": "gzipped; unpack it, or end its name in .gz",
    b"ARROW1": "an Arrow file; save it as Parquet or as JSON Lines",
    b"\xff\xff\xff\xff": "an Arrow file; save it as Parquet or as JSON Lines",
}
_JSON_LIST = r'\s*\[\s*(?:$|[\[{"\]])'


class Workbook(NamedTuple):
    sheets: list[Table]


class Text(NamedTuple):
    """Text that is not JSON."""

    head: list[tuple[int, str]]
    """The first lines, from the first that is not blank. `lines` gives them again."""
    lines: NumberedLines


def read_contents(file: OpenFile, *, lenient: bool = False) -> Workbook | Text | Records:
    """`lenient` is as for `OpenFile.lines`."""
    if file.start.startswith(b"PK\x03\x04"):
        return Workbook(read_workbook(file.content(), file.name))
    if file.start.startswith(b"PAR1\x15"):
        return read_parquet(file.content(), file.name)
    for signature, description in _UNREAD_FORMATS.items():
        if file.start.startswith(signature):
            raise UserError(f"{file.name}: this is {description}")
    # Programs write a whole list on one line.
    is_list = re.match(_JSON_LIST, file.start[:100].decode("ascii", "ignore"))
    lines = file.lines(lenient=lenient, longest=MAX_HELD_SIZE if is_list else MAX_LINE_CHARACTERS)
    first, numbered = peek_lines(lines, file.name)
    head, numbered = peek_head(numbered, 1) if file.is_live else peek_head(numbered)
    texts = [text for _, line in head if (text := line.strip())]
    if _is_json_lines(texts, file.is_live):
        return read_json_lines(numbered, file.name)
    if texts[0].startswith("{") or re.match(_JSON_LIST, first):
        return read_json_document(numbered, file.name, head[0][0])
    return Text(head, numbered)


def _is_json_lines(lines: list[str], is_live: bool) -> bool:
    first = lines[0]
    if first.startswith("{") and (first.endswith("}") or (is_live and first != "{")):
        return True
    if first.startswith("[") and first.endswith("]"):
        return len(lines) > 1 and lines[1].startswith("[")
    if re.match(_JSON_LIST, first) or first.endswith(("{", "[")):
        return False
    # The first line may be the one bad row.
    return 2 * sum(_whole_objects(lines)) >= len(lines)


def _whole_objects(lines: list[str]) -> Iterator[bool]:
    for line in lines:
        yield line.startswith("{") and not isinstance(parse_json(line), BadRow)
