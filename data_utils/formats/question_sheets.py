"""Tables with a question in each row, under a header that names the columns."""

import logging
import re
import reprlib
from collections.abc import Iterator

from command_line.errors import UserError
from data_utils.containers.rows import BadRow, Row, Table, field_key, filled, is_comment
from data_utils.files import MAX_HELD_SIZE, too_large
from data_utils.formats.question_fields import Draft, draft_from_fields
from data_utils.formats.question_names import FieldPlaces, find_fields
from data_utils.records import BLANK_PATTERN

logger = logging.getLogger(__name__)

MAX_ROWS = 1_000_000

_ADD_HEADER = (
    "a sheet needs a header row with a column named question, and either a column for each "
    "choice (A, B, C, ...) or one named choices; passage and answer are optional"
)


def header_evidence(head: list[Row]) -> int:
    """2 if a row is a whole header, 1 if a row names some of the columns, or else 0."""
    if any(_header(cells) for _, cells in head):
        return 2
    return int(any(_names_a_column(cells) for _, cells in head))


def has_header(table: Table) -> bool:
    return header_evidence(table.head) == 2


def no_header_error(table: Table, other_formats: str = "") -> UserError:
    rows = [row for row in table.head if _names_a_column(row[1])] or table.head or [(1, [])]
    number, cells = rows[0]
    found = ", ".join(map(reprlib.repr, filled(cells)[:12])) or "no row"
    return UserError(f"{table.name}:{number}: found {found}, but {_ADD_HEADER}{other_formats}")


def read_question_sheet(table: Table, answers_from: int | None) -> list[Draft]:
    drafts, size = [], 0
    for draft in _drafts(table, answers_from):
        drafts.append(draft)
        size += sum(map(len, (draft.passage, draft.question, *draft.choices, *draft.facts)))
        if len(drafts) > MAX_ROWS:
            raise too_large(table.name, MAX_ROWS, "rows")
        if size > MAX_HELD_SIZE:
            raise too_large(table.name, MAX_HELD_SIZE, "characters")
    return drafts


def _drafts(table: Table, answers_from: int | None) -> Iterator[Draft]:
    names: tuple[str, ...] = ()
    for number, cells in table.rows:
        origin = f"{table.name}:{number}"
        if isinstance(cells, BadRow):
            if names:
                yield Draft(origin, error=str(cells))
        elif not filled(cells):
            continue
        elif (not names or _repeats_header(cells, names)) and (header := _header(cells)):
            if header != names:  # Files that were joined have a header each.
                names = header
                _check_header(names, origin)
        elif not names or _is_heading(cells):
            if names or len(filled(cells)) > 2:
                logger.warning("%s: skipped %s", origin, reprlib.repr(" ".join(filled(cells))))
        else:
            padded = cells + [""] * (len(names) - len(cells))
            draft = draft_from_fields(names, padded, origin, answers_from, in_sheet=True)
            if table.delimiter:
                draft.error = _misfit(cells, names, table.delimiter) or draft.error
            yield draft


def _header(cells: list[str]) -> tuple[str, ...] | None:
    """The columns' names, if the row is a header."""
    names = tuple(map(str.strip, cells))
    try:
        places = find_fields(names)
    except BadRow:
        places = find_fields(tuple({field_key(name): name for name in names}.values()))
    return names if "question" in places.fields and places.has_choices else None


def _names_a_column(cells: list[str]) -> bool:
    places = find_fields(tuple(dict.fromkeys(map(field_key, cells))))
    return len(cells) > 1 and ("question" in places.fields or places.has_choices)


def _repeats_header(cells: list[str], names: tuple[str, ...]) -> bool:
    known = {name.lower() for name in names if len(name) > 1}
    return not known.isdisjoint(cell.strip().lower() for cell in cells)


def _check_header(names: tuple[str, ...], origin: str) -> None:
    try:
        used = find_fields(names).used
    except BadRow as error:
        raise UserError(f"{origin}: the column {error}") from None
    if unused := [name for place, name in enumerate(names) if name and place not in used]:
        logger.info("%s: columns not used: %s", origin, ", ".join(map(reprlib.repr, unused)))


def _is_heading(cells: list[str]) -> bool:
    """Whether the row is a comment, a section's title or a footer, and asks nothing."""
    texts = filled(cells)
    if len(texts) > 1:
        is_total = len(texts) == 2 and field_key(texts[0]) in ("total", "count", "sum")
        return is_total or (is_comment(cells) and "?" not in "".join(cells[1:]) and len(texts) < 4)
    return is_comment(cells) or not re.search(rf"\?|{BLANK_PATTERN}", texts[0])


def _misfit(cells: list[str], names: tuple[str, ...], delimiter: str) -> str:
    """Why the row's cells may have slipped into the wrong columns, if they may have."""
    width = max(place for place, name in enumerate(names) if name) + 1
    found = f"found {len(cells)} cells under a header of {len(names)}"
    if filled(cells[len(names) :]) or (len(cells) > len(names) and filled(cells[width:])):
        return f"{found}; put quotes around a cell that holds {delimiter!r}"
    if _may_lack_a_cell(cells, find_fields(names)):
        return f"{found}; keep an empty cell for each choice that is left out"
    return ""


def _may_lack_a_cell(cells: list[str], places: FieldPlaces) -> bool:
    """Whether a short row ends in what looks like its answer, in a choice's column."""
    if len(cells) > places.fields.get("answer", -1) or len(cells) - 1 not in places.choices:
        return False
    *others, last = (cell.strip().lower() for cell in cells)
    return bool(last) and (last in others or bool(re.fullmatch(r"[a-z]|\d", last)))
