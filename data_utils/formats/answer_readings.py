"""Every way in which one row's answer can be read. The rest of its file chooses among them."""

import enum
import re
import reprlib
from collections.abc import Sequence

from data_utils.containers.rows import BadRow, field_key
from data_utils.formats.values import is_missing, is_number, text_of

_MARK = re.compile(
    r"(?:(?:option|choice|answer)[ _]?)?[(\[]?([a-z]|\d{1,3})(?:[.,]0+)?(?:e\+00)?[.):\]]?",
    re.IGNORECASE,
)
_LETTER_AND_TEXT = re.compile(r"\(?([A-Za-z])(?:[.):]| -)\s*(.+)", re.DOTALL)
_TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--")


class Reading(enum.StrEnum):
    TEXT = "a choice's text"
    LETTER = "a letter"
    FROM_0 = "a number from 0"
    FROM_1 = "a number from 1"


NUMBERINGS = (Reading.FROM_0, Reading.FROM_1)

Readings = dict[Reading, int]
"""The choice that each reading gives. Empty for a question with no label."""


def read_answer(
    answer: object, choices: Sequence[str], labels: Sequence[str], first_numbers: Sequence[int]
) -> Readings:
    """`choices` may have empty places. Numbers may count from any of `first_numbers`."""
    if type(answer) is int and len(first_numbers) == 1 and not labels:  # The usual case, quickly.
        place = answer - first_numbers[0]
        if 0 <= place < len(choices) and choices[place]:
            return {NUMBERINGS[first_numbers[0]]: place}
    if is_missing(answer):
        return {}
    if isinstance(answer, bool) and str(answer).lower() in map(str.lower, choices):
        answer = str(answer)
    if isinstance(answer, list) and len(answer) == 1:
        (answer,) = answer
    if not isinstance(answer, str) and not is_number(answer):
        raise BadRow(f"the answer {reprlib.repr(answer)} must be a choice's text, letter or number")
    text = text_of(answer, "the answer")
    readings: Readings = {}
    if labels and text.lower() in labels:
        readings[Reading.LETTER] = labels.index(text.lower())
    elif mark := _MARK.fullmatch(text):
        readings = _positions(mark[1].lower(), labels, first_numbers)
    readings = {
        reading: place
        for reading, place in readings.items()
        if 0 <= place < len(choices) and choices[place]
    }
    if isinstance(answer, str) and not (labels and readings):
        matches = _matching(text, choices)
        if len({choices[place] for place in matches}) > 1 and not readings:
            raise BadRow(f"the answer {reprlib.repr(text)} fits several choices")
        if matches:
            readings[Reading.TEXT] = matches[0]
    if readings or text in ("-1", "-1.0"):
        return readings
    raise BadRow(_no_such_choice(answer, text, choices, first_numbers))


def text_answer(answer: str, choices: Sequence[str]) -> int:
    """The position of an answer that can only be a choice's text."""
    matches = _matching(answer, choices)
    if len({choices[place] for place in matches}) != 1:
        problem = "fits several choices" if matches else "is not one of the choices"
        raise BadRow(f"the answer {reprlib.repr(answer)} {problem}")
    return matches[0]


def _positions(mark: str, labels: Sequence[str], first_numbers: Sequence[int]) -> Readings:
    if mark in labels:
        return {Reading.LETTER: labels.index(mark)}
    if mark.isdigit():
        return {NUMBERINGS[first]: int(mark) - first for first in first_numbers}
    is_lettered_otherwise = any(len(label) == 1 and label.isalpha() for label in labels)
    return {} if is_lettered_otherwise else {Reading.LETTER: ord(mark) - ord("a")}


def _matching(text: str, choices: Sequence[str]) -> list[int]:
    """The choices that the text is, or else those that it is but for case and typography."""
    if text in choices:
        return [choices.index(text)]
    if _MARK.fullmatch(text):
        return [place for place, choice in enumerate(choices) if choice.lower() == text.lower()]
    plain = _plain(text)
    if matches := [n for n, choice in enumerate(choices) if choice and _plain(choice) == plain]:
        return matches
    if both := _LETTER_AND_TEXT.fullmatch(text):
        place = ord(both[1].lower()) - ord("a")
        if place < len(choices) and field_key(choices[place]) == field_key(both[2]) != "":
            return [place]
    return []


def _plain(text: str) -> str:
    return " ".join(text.casefold().translate(_TYPOGRAPHY).split()).removesuffix(".")


def _no_such_choice(
    answer: object, text: str, choices: Sequence[str], first_numbers: Sequence[int]
) -> str:
    if len(first_numbers) != 1 or not (is_number(answer) or text.isdigit()):
        return f"the answer {reprlib.repr(text)} is not one of the choices"
    first = first_numbers[0]
    message = (
        f"the answer {reprlib.repr(answer)} must be a choice's text, "
        f"or a number from {first} to {len(choices) - 1 + first}"
    )
    if not first and text == str(len(choices)):
        message += "; if the answers count from 1, pass --answers_from=1"
    return message
