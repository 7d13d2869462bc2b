"""Tables with a question in each row, under a header that names the columns."""

import contextlib
import itertools
import logging
import re
import reprlib
from collections.abc import Iterator

from command_line.errors import UserError
from data_utils.containers.rows import BadRow, Row, Table, field_key, filled, is_comment, is_total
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
        texts = (draft.id, draft.kind, draft.passage, draft.question, *draft.choices, *draft.facts)
        size += sum(map(len, texts))
        if len(drafts) > MAX_ROWS:
            raise too_large(table.name, MAX_ROWS, "rows")
        if size > MAX_HELD_SIZE:
            raise too_large(table.name, MAX_HELD_SIZE, "characters")
    bare = [draft.origin for draft in drafts if not (draft.passage or draft.error)]
    if bare and any(draft.passage for draft in drafts):
        message = "%s: no passage in %d of %d rows; an empty cell does not repeat the one above"
        logger.warning(message, bare[0], len(bare), len(drafts))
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
        elif names and (header := _with_second_header_row(names, cells)):
            names = header
        elif not names or _is_heading(cells):
            if names or len(filled(cells)) > 2:
                logger.warning("%s: skipped %s", origin, reprlib.repr(" ".join(filled(cells))))
        else:
            yield _draft(names, cells, origin, table.delimiter, answers_from)


def _draft(
    names: tuple[str, ...], cells: list[str], origin: str, delimiter: str, answers_from: int | None
) -> Draft:
    padded = cells + [""] * (len(names) - len(cells))
    draft = draft_from_fields(_spread(names, padded), padded, origin, answers_from, in_sheet=True)
    if delimiter:
        draft.error = _misfit(cells, names, delimiter, bool(draft.readings)) or draft.error
    if not draft.error and draft.question.rstrip(".)").isdigit():
        draft.error = f"the question is just {draft.question}; name the column of its text question"
    if not draft.error and len(filled([*draft.choices])) == 1:
        draft.error = "the question has only one choice"
    return draft


def _spread(names: tuple[str, ...], cells: list[str]) -> tuple[str, ...]:
    """The names, where one heading such as Options stands over several columns."""
    first = find_fields(names).fields.get("choices")
    if first is None:
        return names
    end = next((place for place in range(first + 1, len(names)) if names[place]), len(names))
    if not filled(cells[first + 1 : end]):
        return names
    return (*names[:first], *["choice"] * (end - first), *names[end:])


def _with_second_header_row(names: tuple[str, ...], cells: list[str]) -> tuple[str, ...] | None:
    """The names, if the row puts A, B, C under a heading such as Options."""
    first = find_fields(names).fields.get("choices")
    marks = "".join(filled(cells)).upper()
    if first is None or len(marks) < 2 or not filled(cells[first : first + 1]):
        return None
    if not ("ABCDEFGH".startswith(marks) or "12345678".startswith(marks)):
        return None
    pairs = itertools.zip_longest(names, cells, fillvalue="")
    return _header([cell.strip() or name for name, cell in pairs])


def _header(cells: list[str]) -> tuple[str, ...] | None:
    """The columns' names, if the row is a header."""
    names = tuple(map(str.strip, cells))
    return names if all(_names_question_and_choices(cells)) else None


def _names_a_column(cells: list[str]) -> bool:
    return len(cells) > 1 and any(_names_question_and_choices(cells))


def _names_question_and_choices(cells: list[str]) -> tuple[bool, bool]:
    # Repeats are left out here, so that `_check_header` can name them.
    with contextlib.suppress(BadRow):
        places = find_fields(tuple(dict.fromkeys(map(field_key, cells))))
        return "question" in places.fields, places.has_choices
    return False, False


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
        # A question may start with "# of", but then it fills a row.
        is_short = len(texts) < 4 or not any(map(str.isalnum, "".join(texts)))
        return is_total(cells) or (is_comment(cells) and is_short)
    return is_comment(cells) or not re.search(rf"\?|{BLANK_PATTERN}", texts[0])


def _misfit(cells: list[str], names: tuple[str, ...], delimiter: str, has_answer: bool) -> str:
    """Why the row's cells may have slipped into the wrong columns, if they may have."""
    found = f"found {len(cells)} cells under a header of {len(names)}"
    if filled(cells[len(names) :]):
        return f"{found}; put quotes around a cell that holds {delimiter!r}"
    if not has_answer and (piece := _rest_of_a_sentence(cells)):
        return (
            f"{reprlib.repr(piece)} starts a cell; put quotes around one that holds {delimiter!r}"
        )
    if _may_lack_a_cell(cells, find_fields(names)):
        return f"{found}; keep an empty cell for each choice that is left out"
    return ""


def _rest_of_a_sentence(cells: list[str]) -> str | None:
    """A cell that goes on from the one before, in a row whose other cells have no space first."""
    pairs = [(before, cell) for before, cell in itertools.pairwise(cells) if cell.strip()]
    if all(cell.startswith(" ") for _, cell in pairs):
        return None
    return next((c for before, c in pairs if re.match(" [a-z]", c) and before[-1:].isalnum()), None)


def _may_lack_a_cell(cells: list[str], places: FieldPlaces) -> bool:
    """Whether a short row ends in what looks like its answer, in a choice's column."""
    if len(cells) > places.fields.get("answer", -1) or len(cells) - 1 not in places.choices:
        return False
    *others, last = (cell.strip().lower() for cell in cells)
    return bool(last) and (last in others or bool(re.fullmatch(r"[a-z]|\d", last)))
