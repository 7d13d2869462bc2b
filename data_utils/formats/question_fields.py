"""Checks a question's fields and makes its record, whichever format they came from."""

import numbers
import reprlib
import unicodedata
from collections.abc import Iterable, Mapping, Set
from typing import Any

from command_line.errors import UserError
from data_utils.files import is_text
from data_utils.records import Question

_REQUIRED = ("passage", "question", "choices")
_FIELDS = (*_REQUIRED, "answer", "id", "type")


def question_from_mapping(mapping: Mapping[str, Any], origin: str) -> Question:
    """The question in a JSON Lines object. Its `id` is None unless the mapping gives one."""
    fields = _known_fields(mapping, origin)
    written = fields["choices"]
    if isinstance(written, str | bytes | Mapping | Set) or not isinstance(written, Iterable):
        raise UserError(f'{origin}: "choices" must be a list, such as ["head", "wing"]')
    written = list(written)
    if not written:
        raise UserError(f"{origin}: the question has no choices")
    choices = tuple(_text(choice, f"choice {n}", origin) for n, choice in enumerate(written, 1))
    answer, id_, kind = (fields.get(name) for name in ("answer", "id", "type"))
    index = None if _is_blank(answer) else answer_index(answer, choices, origin)
    if _is_number(answer) and answer in written and written[index or 0] != answer:
        raise UserError(
            f"{origin}: the answer {answer} could be an index or a choice; "
            "put the choices in quotes"
        )
    return Question(
        passage=_text(fields["passage"], "the passage", origin),
        question=_text(fields["question"], "the question", origin),
        choices=choices,
        answer=index,
        id=None if _is_blank(id_) else _text(id_, "the id", origin),
        kind=None if _is_blank(kind) else _text(kind, "the type", origin),
        origin=origin,
    )


def answer_index(answer: object, choices: tuple[str, ...], origin: str) -> int:
    """The position of an answer given as an index or as a choice's text."""
    if isinstance(answer, str):
        text = tidy(answer)
        matches = [n for n, choice in enumerate(choices) if choice == text] or [
            n for n, choice in enumerate(choices) if choice.casefold() == text.casefold()
        ]
        if len(matches) > 1:
            raise UserError(f"{origin}: the answer {reprlib.repr(text)} fits several choices")
        if matches:
            return matches[0]
        # An index in quotes is safe to take only if it cannot be a mistyped choice.
        if text in map(str, range(len(choices))) and not any(map(str.isdigit, choices)):
            return int(text)
        raise UserError(f"{origin}: the answer {reprlib.repr(text)} is not one of the choices")
    if _is_number(answer) and answer in range(len(choices)):
        return range(len(choices)).index(answer)  # type: ignore[arg-type]
    raise UserError(
        f"{origin}: the answer {reprlib.repr(answer)} must be a choice's text, "
        f"or an index from 0 to {len(choices) - 1}"
    )


def letter_index(letter: object, origin: str) -> int:
    """0 for the answer A, 1 for B, and so on."""
    text = str(letter).strip().upper()
    if len(text) != 1 or not "A" <= text <= "Z":
        raise UserError(f"{origin}: the answer {reprlib.repr(letter)} must be a letter, such as A")
    return ord(text) - ord("A")


def tidy(text: str) -> str:
    """The text with no space around it, no no-break spaces, and accents in composed form."""
    return unicodedata.normalize("NFC", text.strip().replace("\xa0", " "))


def _known_fields(mapping: object, origin: str) -> dict[str, Any]:
    expected = 'a question needs "passage", "question" and "choices"'
    if not isinstance(mapping, Mapping):
        raise UserError(f"{origin}: found {reprlib.repr(mapping)}, but {expected}")
    fields = {}
    for key, value in mapping.items():
        name = str(key).strip().lower()
        if name in fields:
            raise UserError(f'{origin}: "{name}" is given twice')
        if name in _FIELDS:
            fields[name] = value
    for name in _REQUIRED:
        if fields.get(name) is None:
            raise UserError(f'{origin}: "{name}" is missing; {expected}')
    return fields


def _text(value: object, what: str, origin: str) -> str:
    if not isinstance(value, str) and not _is_number(value):
        raise UserError(f"{origin}: {what} must be text, not {reprlib.repr(value)}")
    text = tidy(str(value))
    if not text:
        raise UserError(f"{origin}: {what} is empty")
    if not is_text(text):
        raise UserError(f"{origin}: {what} holds a NUL or half of a Unicode surrogate pair")
    return text


def _is_number(value: object) -> bool:
    # NaN, which differs from itself, is how data frames mark a missing cell.
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and value == value


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
