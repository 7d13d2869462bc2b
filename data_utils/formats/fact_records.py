"""Facts in JSON or Parquet: objects with named fields, sentences, or lists of three."""

import itertools
import reprlib
from collections.abc import Iterator
from typing import Any

from command_line.errors import UserError
from data_utils.containers.json_values import items_of
from data_utils.containers.rows import HEAD_ROWS, BadRow, Records, Table
from data_utils.formats.fact_tables import (
    FactMaker,
    find_plan,
    read_fact_table,
    unclear_table_error,
)
from data_utils.formats.triple_layout import named_layout
from data_utils.formats.values import text_of
from data_utils.records import Fact

_GROUP_KEYS = ("facts", "triples", "sentences", "edges", "data", "rows", "items")


def read_fact_records(records: Records, name: str, maker: FactMaker) -> Iterator[Fact]:
    records = _flatten(records)
    first = list(itertools.islice(records, 1))
    records = itertools.chain(first, records)
    if first and isinstance(first[0][1], list):
        yield from _read_lists(records, name, maker)
        return
    for origin, record in records:
        try:
            fact = _fact(record, maker)
        except BadRow as error:
            raise UserError(f"{origin}: {error}") from None
        if fact:
            yield fact


def _flatten(records: Records) -> Records:
    for origin, record in records:
        keys = _GROUP_KEYS if isinstance(record, dict) else ()
        key = next((key for key in keys if isinstance(record.get(key), list)), None)
        yield from items_of(record[key], origin) if key else [(origin, record)]


def _fact(record: object, maker: FactMaker) -> Fact | None:
    if isinstance(record, BadRow):
        raise record
    if isinstance(record, str):
        return maker.sentence(_cell(record))
    if not isinstance(record, dict) or not (layout := named_layout(tuple(record))):
        found = tuple(record) if isinstance(record, dict) else record
        raise BadRow(
            f'found {reprlib.repr(found)}, but a fact needs "relation", "subject" and "object"'
            + ', or "text"' * maker.takes_sentences
        )
    used = {*layout.triple, layout.sentence, layout.weight}
    cells = [_cell(value) if n in used else "" for n, value in enumerate(record.values())]
    return maker.fact(cells, layout)


def _read_lists(records: Records, name: str, maker: FactMaker) -> Iterator[Fact]:
    """Lists are the rows of a table, so the same evidence must show their order."""
    rows = ((int(origin.rpartition(":")[2]), _cells(record)) for origin, record in records)
    first = list(itertools.islice(rows, HEAD_ROWS))
    head = [(number, cells) for number, cells in first if isinstance(cells, list)]
    table = Table(name, head, itertools.chain(first, rows))
    if not (plan := find_plan(table)):
        raise unclear_table_error(table, maker.takes_sentences)
    # Rows may share a line, so none is skipped by its number. A header is skipped as a repeat.
    return read_fact_table(table, plan._replace(first_line=0), maker)


def _cells(record: object) -> list[str] | BadRow:
    if not isinstance(record, list) or not record:
        return BadRow(f"found {reprlib.repr(record)} among lists of three")
    try:
        return [*map(_cell, record)]
    except BadRow as error:
        return error


def _cell(value: Any) -> str:
    if isinstance(value, dict):  # A node or a relation as ConceptNet's API gives it.
        value = value.get("term") or value.get("label") or value
    return text_of(value, "each part of a fact")
