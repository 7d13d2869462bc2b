"""What every container gives: tables of cells, or records with named fields."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

HEAD_ROWS = 100
"""How many rows are looked at to find a table's header and layout."""

_DRAWING = re.compile(r"#|[-=:][-=: ]{2,}|```\w*")


class BadRow(ValueError):
    """Why one row cannot be read. It may be raised, or stand in the row's place."""


Row = tuple[int, list[str]]
"""A line number and the cells that start on that line."""


class Table(NamedTuple):
    name: str
    head: list[Row]
    """The first rows that are whole and not empty. `rows` gives them again."""
    rows: Iterator[tuple[int, list[str] | BadRow]]
    delimiter: str = ""
    """Empty where cells cannot slip into a neighbouring column, as in a workbook."""


Records = Iterator[tuple[str, Any]]
"""Each record's origin, and its value or a `BadRow`."""


def field_key(name: object) -> str:
    """`correctanswer` for `Correct Answer (A-D):` or `correct_answer`."""
    text = re.sub("#$", "no", str(name).strip().lower()[:200])
    text = re.sub(r"(?<=\w)\s*\([^()]{2,}\)|\(s\)| - \w+ .*", "", text)
    return re.sub(r"[\W_]", "", text)


def is_comment(cells: list[str]) -> bool:
    """Whether the row is a comment, or a rule or a fence such as Markdown draws."""
    # The space tells a comment from a hashtag, or from a spreadsheet's #N/A.
    return cells[0].lstrip().startswith("# ") or bool(_DRAWING.fullmatch("".join(cells).strip()))


def is_total(cells: list[str]) -> bool:
    label, *rest = filled(cells) or [""]
    is_label = label.lower().rstrip(":") in ("total", "grand total", "count", "sum")
    return is_label and 0 < len(rest) < len(cells) - 1 and not any(map(str.isalpha, "".join(rest)))


def is_spreadsheet_error(cell: str) -> bool:
    return bool(re.fullmatch(r"#(N/A|NAME\?|DIV/0!|[A-Z]{3,12}!)", cell.strip()))


def filled(cells: list[str]) -> list[str]:
    return [cell for cell in map(str.strip, cells) if cell]
