"""Works out from its first lines how a table of triples is laid out."""

import csv
import logging
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from command_line.errors import UserError
from data_utils.formats.fact_fields import COMMONSENSE_RELATIONS, relation_name

logger = logging.getLogger(__name__)

_DELIMITERS = "\t;,|"
# Earlier names win, so that `source` beside `subject` is just an extra column.
_COLUMN_NAMES = (
    ("relation", "relations", "rel", "predicate", "relationship"),
    ("subject", "subjects", "subj", "head", "start", "arg1", "node1", "source"),
    ("object", "objects", "obj", "tail", "end", "arg2", "node2", "target"),
)
_ADD_HEADER = "name the columns in a header row: relation, subject and object, in any order"

_Rows = list[tuple[int, list[str]]]


class Layout(NamedTuple):
    delimiter: str
    first_line: int
    """The number of the first line after any titles and header."""
    width: int
    columns: tuple[int, ...] = (0, 1, 2)
    """Where the relation, the subject and the object are."""
    weight_column: int | None = None


def split_cells(lines: Iterable[str], delimiter: str) -> Any:
    """A `csv.reader` that allows a space before a quoted cell."""
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def find_layout(head: list[tuple[int, str]], name: str) -> Layout:
    """The layout that a file's first numbered lines show."""
    tables = {delimiter: _rows(head, delimiter, name) for delimiter in _DELIMITERS}
    for delimiter, rows in tables.items():
        if layout := _layout_from_header(rows, delimiter, name):
            return layout
    delimiter = max(tables, key=lambda delimiter: _resemblance(tables[delimiter]))
    return _layout_without_header(tables[delimiter], delimiter, name)


def header_columns(cells: list[str]) -> tuple[int, ...] | None:
    """Where a header puts the relation, the subject and the object; None if it is no header."""
    columns = _named_columns([*map(_column_name, cells)])
    return columns if len(columns) == len(_COLUMN_NAMES) else None


def is_comment(cells: list[str]) -> bool:
    # The space tells a comment from a hashtag, or from a spreadsheet's #N/A.
    return cells[0].lstrip().startswith("# ") or "".join(cells).strip() == "#"


def _rows(head: list[tuple[int, str]], delimiter: str, name: str) -> _Rows:
    rows = []
    for number, line in head:
        try:
            cells = [cell.strip() for cell in next(split_cells([line], delimiter))]
        except csv.Error as error:
            raise UserError(f"{name}:{number}: {error}") from None
        if any(cells) and (header_columns(cells) or not is_comment(cells)):
            rows.append((number, cells))
    return rows


def _layout_from_header(rows: _Rows, delimiter: str, name: str) -> Layout | None:
    for number, cells in rows:
        if _is_wide(cells) and any(map(_is_relation, cells)):
            break  # The facts have begun.
        columns = header_columns(cells)
        if columns is None:
            continue
        names = [*map(_column_name, cells)]
        for column in columns:
            if names.count(names[column]) > 1:
                raise UserError(f"{name}:{number}: two columns are named {names[column]!r}")
        for skipped, above in rows:
            if skipped < number and _is_wide(above):
                logger.warning("%s:%d: skipped, since it is above the header", name, skipped)
        weight_column = names.index("weight") if "weight" in names else None
        return Layout(delimiter, number + 1, len(cells), columns, weight_column)
    return None


def _layout_without_header(rows: _Rows, delimiter: str, name: str) -> Layout:
    wide = [(number, cells) for number, cells in rows if _is_wide(cells)]
    if not wide:
        raise UserError(
            f"{name}:{rows[0][0] if rows else 1}: expected a relation, a subject and an object, "
            "separated by tabs, commas or semicolons"
        )
    first_line, first_cells = wide[0]
    names = [*map(_column_name, first_cells)]
    if len(_named_columns(names)) > 1 and not _is_relation(first_cells[0]):
        raise UserError(f"{name}:{first_line}: this header lacks a column; {_ADD_HEADER}")
    width = min(len(cells) for _, cells in wide)
    relation_counts = [sum(_is_relation(cells[n]) for _, cells in wide) for n in range(width)]
    if column := relation_counts.index(max(relation_counts)):
        raise UserError(
            f"{name}:{first_line}: the relations are in column {column + 1}, not 1; {_ADD_HEADER}"
        )
    for number, cells in rows:
        if number >= first_line or any(map(_is_relation, " ".join(cells).split()[:1])):
            first_line = min(number, first_line)  # A broken fact must not pass for a title.
            break
        logger.warning("%s:%d: skipped as a title", name, number)
    return Layout(delimiter, first_line, width)


def _resemblance(rows: _Rows) -> tuple[int, int]:
    """How much rows look like facts: how many hold a relation, then how many have three cells."""
    wide = [cells for _, cells in rows if _is_wide(cells)]
    return sum(any(map(_is_relation, cells)) for cells in wide), len(wide)


def _named_columns(names: list[str]) -> tuple[int, ...]:
    found = ([names.index(name) for name in known if name in names] for known in _COLUMN_NAMES)
    return tuple(columns[0] for columns in found if columns)


def _column_name(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())


def _is_wide(cells: list[str]) -> bool:
    return sum(map(bool, cells)) >= len(_COLUMN_NAMES)


def _is_relation(cell: str) -> bool:
    # DBpedia's relations, such as `field`, are everyday words and so prove nothing.
    return relation_name(cell) in COMMONSENSE_RELATIONS
