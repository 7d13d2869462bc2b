"""Which of a record's keys, or of a sheet's columns, holds each part of a question."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from data_utils.containers.rows import BadRow, field_key

# Spelled as `field_key` spells them. The first name that is present wins.
_NAMES = {
    "question": "questiontext question questionstem stem query prompt cloze q sentence goal ctx "
    "questions text",
    "passage": "passage passagetext readingpassage context article story storytext paragraph "
    "sentences dialogue document reading readingtext premise support text passages",
    "choices": "choices options choice option candidates answerchoices answeroptions "
    "possibleanswers alternatives endings answers",
    "wrong": "incorrectanswers wronganswers distractors",
    "answer": "correctanswer rightanswer answerkey answer correct correctoption correctchoice "
    "correctletter correctindex answerindex answeridx answerletter answernumber label goldlabel "
    "gold key solution ans target answers",
    "id": "id questionid qid exampleid qno questionno questionnumber no nr number",
    "kind": "type kind questiontype",
    "facts": "facts fact",
}
_CHOICE_COLUMN = re.compile(
    r"(answeroption|answerchoice|option|choice|alternative|candidate|ending|response|answer"
    r"|opt|op|ans|sol|)([a-z]|\d{1,2})"
)
_WRONG_COLUMN = re.compile(
    r"(?:distractor|(?:wrong|incorrect)(?:answer|option|choice)?)([a-h]|\d*)"
)
_LETTERS = "abcdefghijklmnopqrstuvwxyz"


class FieldPlaces(NamedTuple):
    """Positions among the names."""

    fields: dict[str, int]
    choices: tuple[int | None, ...]
    """Where each choice has a field of its own. None stands for a letter that is skipped."""
    wrong_choices: tuple[int, ...]
    """Where each wrong choice has one, and the answer's text is the last choice."""
    counts_from_zero: bool
    """Whether the choices' fields are numbered from 0."""

    @property
    def has_choices(self) -> bool:
        return bool(self.choices or self.wrong_choices or {"choices", "wrong"} & set(self.fields))

    @property
    def used(self) -> set[int | None]:
        return {*self.fields.values(), *self.choices, *self.wrong_choices}


@functools.lru_cache(64)
def find_fields(names: tuple[object, ...]) -> FieldPlaces:
    keys = [*map(field_key, names)]
    choices, counts_from_zero = _choice_places(keys)
    wrong = tuple(place for place, key in enumerate(keys) if _WRONG_COLUMN.fullmatch(key))
    free = {key: place for place, key in enumerate(keys) if place not in choices}
    fields = {}
    for field, known in _NAMES.items():
        if field == "choices" and (choices or wrong):
            continue
        if key := next((key for key in known.split() if key in free), None):
            if keys.count(key) > 1:
                raise BadRow(f'"{names[keys.index(key)]}" is given twice')
            fields[field] = free.pop(key)
    return FieldPlaces(fields, choices, () if choices else wrong, counts_from_zero)


def _choice_places(keys: Sequence[str]) -> tuple[tuple[int | None, ...], bool]:
    """The longest run of names such as `A`, `B`, `C` or `option1`, `option2`."""
    for key in ("choice", "option", "choices", "options"):
        if keys.count(key) > 1:
            return tuple(place for place, other in enumerate(keys) if other == key), False
    if "choices" in keys:
        return (), False
    runs: dict[tuple[str, bool], list[tuple[int, int]]] = {}
    for place, key in enumerate(keys):
        if match := _CHOICE_COLUMN.fullmatch(key):
            stem, mark = match.groups()
            number = int(mark) if mark.isdigit() else _LETTERS.index(mark) + 1
            runs.setdefault((stem, mark.isdigit()), []).append((number, place))
    best: list[int | None] = []
    counts_from_zero = False
    for run in map(sorted, runs.values()):
        first = min(run[0][0], 1)
        places: list[int | None] = []
        for number, place in run:
            skipped = number - first - len(places)
            if skipped < 0:
                raise BadRow(f'"{keys[place]}" is given twice')
            if skipped > 1:  # Such as Q after A to D.
                break
            places += [*[None] * skipped, place]
        if len(places) > max(len(best), 1) and places[0] is not None:
            best, counts_from_zero = places, first == 0
    return tuple(best), counts_from_zero
