"""Tables of relation, subject and object, as people type them and spreadsheets save them."""

import csv
import functools
import itertools
import math
from collections.abc import Iterator

from command_line.errors import UserError
from data_utils.files import NumberedLines
from data_utils.formats.fact_fields import RELATIONS, node_text, relation_name
from data_utils.formats.triple_layout import (
    Layout,
    find_layout,
    header_columns,
    is_comment,
    split_cells,
)
from data_utils.records import Fact

_LINES_TO_FIND_LAYOUT = 100
_KNOWN_RELATIONS = frozenset(RELATIONS)


def read_triples(lines: NumberedLines, name: str, min_weight: float) -> Iterator[Fact]:
    """The table's facts. `min_weight` applies only if a column is headed `weight`."""
    head = list(itertools.islice(lines, _LINES_TO_FIND_LAYOUT))
    layout = find_layout(head, name)
    body = itertools.chain((line for line in head if line[0] >= layout.first_line), lines)
    relation_column, subject_column, object_column = layout.columns
    weight_column = layout.weight_column if min_weight else None
    relation_of, node_of = functools.cache(relation_name), functools.cache(node_text)
    width = layout.width
    for number, cells in _rows(body, layout, name):
        if len(cells) != width:
            cells = _fit_width(cells, layout, f"{name}:{number}")
        relation = relation_of(cells[relation_column])
        subject, object_ = node_of(cells[subject_column]), node_of(cells[object_column])
        if relation not in _KNOWN_RELATIONS and _holds_no_fact(cells, layout, f"{name}:{number}"):
            continue
        fact = Fact(relation, subject, object_)
        if not (relation and subject and object_):
            raise UserError(f"{name}:{number}: the {Fact._fields[fact.index('')]} is missing")
        if weight_column is None or _weight(cells[weight_column], name, number) >= min_weight:
            yield fact


def _rows(lines: NumberedLines, layout: Layout, name: str) -> Iterator[tuple[int, list[str]]]:
    delimiter = layout.delimiter
    for number, line in lines:
        if '"' not in line:
            yield number, line.split(delimiter)
            continue
        # A quoted cell may go on over later lines, which the csv reader then takes.
        rest = (text + "\n" for _, text in itertools.chain([(number, line)], lines))
        unclosed = UserError(
            f'{name}:{number}: a cell opens with " and does not close before the next row'
        )
        try:
            cells = next(split_cells(rest, delimiter))
        except csv.Error:
            raise unclosed from None
        swallowed = (text for cell in cells for text in cell.split("\n")[1:])
        if any(text.count(delimiter) >= max(layout.columns) for text in swallowed):
            raise unclosed
        yield number, cells


def _fit_width(cells: list[str], layout: Layout, origin: str) -> list[str]:
    surplus = "".join(cells[layout.width :]).strip()
    # A tab is never part of a phrase, but a comma may be.
    if surplus and layout.delimiter != "\t" and not is_comment(cells):
        raise UserError(
            f"{origin}: found {len(cells)} cells, not {layout.width}; "
            f"put quotes around a cell that holds {layout.delimiter!r}"
        )
    return cells + [""] * (layout.width - len(cells))


def _holds_no_fact(cells: list[str], layout: Layout, origin: str) -> bool:
    """Whether the row is blank, a comment, or the header again, as in files joined together."""
    columns = header_columns(cells)
    if columns is None:
        return not "".join(cells).strip() or is_comment(cells)
    if columns != layout.columns:
        raise UserError(f"{origin}: this header orders the columns unlike the rows above it")
    return True


def _weight(cell: str, name: str, number: int) -> float:
    try:
        weight = float(cell.replace(",", "."))
    except ValueError:
        weight = math.nan
    if math.isnan(weight):
        raise UserError(f"{name}:{number}: the weight {cell!r} is not a number")
    return weight
