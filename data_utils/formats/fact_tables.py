"""Facts in tables and records: triples, or a column of sentences."""

import functools
import itertools
import logging
import math
import re
import reprlib
from collections.abc import Iterator
from typing import NamedTuple

from command_line.errors import UserError
from data_utils.containers.rows import (
    BadRow,
    Row,
    Table,
    filled,
    is_comment,
    is_spreadsheet_error,
    is_total,
)
from data_utils.formats.fact_fields import (
    COMMONSENSE_RELATIONS,
    RELATIONS,
    node_text,
    relation_name,
)
from data_utils.formats.triple_layout import (
    Layout,
    named_layout,
    starts_with_relation,
    unnamed_layout,
)
from data_utils.records import MAX_OTHER_CHARACTERS, Fact

logger = logging.getLogger(__name__)

ADD_HEADER = "name the columns in a header row: relation, subject and object, in any order"

_KNOWN_RELATIONS = {relation: relation for relation in RELATIONS}
_IDENTIFIER = re.compile(r"Q\d+|\S+\.[nvasr]\.\d\d|<?https?://\S+|/m/\w+|\d{8}")


class Plan(NamedTuple):
    """How to read a table."""

    layout: Layout
    first_line: int
    width: int
    has_header: bool


class FactMaker:
    """Turns cells into facts, and remembers the spellings that it has worked out."""

    def __init__(self, min_weight: float, takes_sentences: bool) -> None:
        self.min_weight = min_weight
        self.takes_sentences = takes_sentences
        self._relation_of = functools.cache(_relation)
        self.node_of = functools.cache(_node)

    def fact(self, cells: list[str], layout: Layout) -> Fact | None:
        """None for a row that is too light, or in another language."""
        triple, sentence, weight, has_synonyms = layout
        if has_synonyms:
            cells = [cell.partition("|")[0] for cell in cells]
        if weight is not None and self.min_weight and _weight(cells[weight]) < self.min_weight:
            return None
        if not triple:
            return self.sentence(cells[sentence or 0])
        relation = self._relation_of(cells[triple[0]])
        subject, object_ = self.node_of(cells[triple[1]]), self.node_of(cells[triple[2]])
        if relation and subject and object_:
            return Fact(relation, subject, object_)
        if subject is None or object_ is None:
            return None
        if sentence is not None and not (relation or subject or object_):
            return self.sentence(cells[sentence])
        raise BadRow(f"the {Fact._fields[(relation, subject, object_).index('')]} is missing")

    def sentence(self, text: str) -> Fact | None:
        fact = Fact.of_sentence(text)
        if not fact.subject:
            return None
        if not self.takes_sentences:
            raise BadRow(
                f"found the sentence {reprlib.repr(fact.subject)}, but this model takes triples: "
                "a table with the columns relation, subject and object"
            )
        _check_cell(text)
        return fact


def plan_evidence(head: list[Row]) -> int:
    """More for a table that is more clearly one of facts; 0 if nothing shows that it is."""
    try:
        plan = _plan(head)
    except BadRow:
        return 3
    if plan is None:
        return 0
    return 2 + plan.has_header if plan.layout.triple else int(plan.width > 1)


def find_plan(table: Table) -> Plan | None:
    try:
        return _plan(table.head)
    except BadRow as error:
        raise UserError(f"{table.name}:{error}") from None


def unnamed_sentences(table: Table) -> Plan | None:
    """The plan for a table with no header in which just one column holds words."""
    wordy = {
        column
        for _, cells in table.head
        for column, cell in enumerate(cells)
        if re.search(r"[^\W\d]{2}", cell) and not re.fullmatch(r"\s*[\w-]*\d\s*", cell)
    }
    width = max((len(cells) for _, cells in table.head), default=0)
    return Plan(Layout((), wordy.pop()), 0, width, False) if len(wordy) == 1 else None


def unclear_table_error(table: Table, takes_sentences: bool) -> UserError:
    number, cells = max(table.head[:5] or [(1, [])], key=lambda row: min(len(filled(row[1])), 3))
    found = ", ".join(map(reprlib.repr, filled(cells)[:12]))
    return UserError(
        f"{table.name}:{number}: cannot tell which columns hold the facts among {found}; "
        + ADD_HEADER
        + ", or one named sentence" * takes_sentences
    )


def read_fact_table(table: Table, plan: Plan, maker: FactMaker) -> Iterator[Fact]:
    layout, first_line, width, _ = plan
    _check_head(table, plan)
    # Only a row without one of ConceptNet's relations can be anything but a fact.
    relation_column = layout.triple[0] if layout.triple else 0
    is_weighed = layout.weight is not None and maker.min_weight
    is_plain = layout.triple and not (is_weighed or layout.has_synonyms)
    _, subject_column, object_column = layout.triple or (0, 0, 0)
    node_of = maker.node_of
    for number, cells in itertools.dropwhile(lambda row: row[0] < first_line, table.rows):
        try:
            if isinstance(cells, BadRow):
                raise cells
            if len(cells) != width:
                cells = _fit_width(cells, plan, table.delimiter)
            if (relation := _KNOWN_RELATIONS.get(cells[relation_column])) is None:
                if _holds_no_fact(cells, plan, f"{table.name}:{number}"):
                    continue
            elif is_plain:  # Nearly every row of a large file, so it is spared the general way.
                subject, object_ = node_of(cells[subject_column]), node_of(cells[object_column])
                if subject and object_:
                    yield Fact(relation, subject, object_)
                    continue
            fact = maker.fact(cells, layout)
        except BadRow as error:
            raise UserError(f"{table.name}:{number}: {error}") from None
        if fact:
            yield fact


def _plan(head: list[Row]) -> Plan | None:
    for position, (number, cells) in enumerate(head):
        if len(filled(cells)) >= 3 and any(cell in COMMONSENSE_RELATIONS for cell in filled(cells)):
            break  # The facts have begun.
        try:
            layout = named_layout(tuple(cells))
        except BadRow as error:
            raise BadRow(f"{number}: {error}") from None
        if layout and (layout.triple or _heads_sentences(head, position)):
            return Plan(layout, number + 1, len(cells), True)
    if layout := unnamed_layout(head):
        rows = [(number, cells) for number, cells in head if not is_comment(cells)]
        # A broken fact must not pass for a title.
        first_line = next(
            number
            for number, cells in rows
            if len(filled(cells)) >= 3 or starts_with_relation(cells[layout.triple[0] % len(cells)])
        )
        width = min(len(cells) for _, cells in rows if len(filled(cells)) >= 3)
        return Plan(layout, first_line, width, False)
    return None


def _heads_sentences(head: list[Row], position: int) -> bool:
    """Whether a row that holds a word such as `fact` is a header, and not a title or a fact."""
    cells = head[position][1]
    is_short = all(len(cell.split()) <= 3 and not cell.endswith(".") for cell in cells)
    is_first = all(len(filled(above)) <= 1 or is_comment(above) for _, above in head[:position])
    is_title = len(filled(cells)) == 1 and any(
        unnamed_layout(head[position:]) or (len(filled(later)) > 1 and named_layout(tuple(later)))
        for _, later in head[position + 1 : position + 5]
    )
    return is_short and is_first and position < 5 and not is_title


def _check_head(table: Table, plan: Plan) -> None:
    body = [(number, cells) for number, cells in table.head if number >= plan.first_line]
    for number, cells in table.head:
        is_notable = not plan.has_header or len(filled(cells)) >= 3
        if number < plan.first_line - plan.has_header and is_notable and not is_comment(cells):
            logger.warning("%s:%d: skipped as a title", table.name, number)
    for column in plan.layout.triple[1:]:
        ids = [(n, c[column]) for n, c in body if c[column:] and _IDENTIFIER.fullmatch(c[column])]
        if 2 * len(ids) > len(body):
            raise UserError(
                f"{table.name}:{ids[0][0]}: {reprlib.repr(ids[0][1])} is an id, not a word; "
                "put the words in columns named subject and object"
            )


def _fit_width(cells: list[str], plan: Plan, delimiter: str) -> list[str]:
    # A tab is never part of a phrase, but a comma may be.
    if filled(cells[plan.width :]) and delimiter not in ("", "\t") and not is_comment(cells):
        raise BadRow(
            f"found {len(cells)} cells, not {plan.width}; "
            f"put quotes around a cell that holds {delimiter!r}"
        )
    return cells + [""] * (plan.width - len(cells))


def _holds_no_fact(cells: list[str], plan: Plan, origin: str) -> bool:
    """Whether the row is blank, a comment, a heading, a total, or the header again."""
    sentence = plan.layout.sentence
    if plan.layout.triple and sentence and filled(cells) == [cells[sentence]]:
        return False
    if plan.layout.triple and (is_total(cells) or _is_heading(cells)):
        logger.warning("%s: skipped %s", origin, reprlib.repr(" ".join(filled(cells))))
        return True
    layout = named_layout(tuple(cells)) if _may_be_header(cells, plan.layout) else None
    if layout is None or bool(layout.triple) != bool(plan.layout.triple):
        return not "".join(cells).strip() or is_comment(cells)
    if layout.triple != plan.layout.triple:
        raise BadRow("this header orders the columns unlike the rows above it")
    return True


def _is_heading(cells: list[str]) -> bool:
    """Whether the row is a few words in its first cell, and not a fact that was typed wrongly."""
    if any(map(str.strip, cells[1:])) or not re.fullmatch(r"\w[\w ():/-]{0,60}", cells[0]):
        return False
    return not any(map(starts_with_relation, cells[0].split()))


def _may_be_header(cells: list[str], layout: Layout) -> bool:
    """A quick test that spares most rows the slow one."""
    if not layout.triple:
        return len(cells[layout.sentence or 0].split()) == 1 and len(set(cells)) == len(cells)
    return bool(re.search("rel|pred|property", "".join(cells).lower()))


def _relation(cell: str) -> str:
    _check_cell(cell)
    return relation_name(cell)


def _node(cell: str) -> str | None:
    """None for a ConceptNet term in another language."""
    _check_cell(cell)
    text = node_text(cell)
    return None if text.startswith("/c/") else text


def _check_cell(cell: str) -> None:
    if len(cell) > MAX_OTHER_CHARACTERS:
        raise BadRow(f"a fact is over the limit of {MAX_OTHER_CHARACTERS:,} characters")
    if "#" in cell and is_spreadsheet_error(cell):
        raise BadRow(f"found {cell.strip()}, a formula with no result")


def _weight(cell: str) -> float:
    if not cell.strip():
        return math.inf
    try:
        weight = float(cell.replace(",", "."))
    except ValueError:
        weight = math.nan
    if math.isnan(weight):
        raise BadRow(f"the weight {cell!r} is not a number")
    return weight
