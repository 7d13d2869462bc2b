"""Checks a question's named fields, whichever container they came from."""

import dataclasses
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

from data_utils.containers.rows import BadRow
from data_utils.formats.answer_readings import Reading, Readings, read_answer
from data_utils.formats.choice_lists import (
    ChoiceList,
    as_list,
    list_choices,
    printed_list,
    without_marks,
)
from data_utils.formats.question_names import FieldPlaces, find_fields
from data_utils.formats.values import is_missing, is_number, text_of
from data_utils.records import (
    MAX_CHOICES,
    MAX_OWN_FACTS,
    MAX_PASSAGE_CHARACTERS,
    MAX_TOTAL_CHARACTERS,
    Question,
)

_EXPECTED = 'a question needs "question" and "choices"'
_CHOICE_NAMES = [f"choice {number}" for number in range(1, MAX_CHOICES + 1)]


@dataclasses.dataclass(slots=True)
class Draft:
    """A question whose answer may still be read in several ways."""

    origin: str
    passage: str = ""
    question: str = ""
    choices: Sequence[str] = ()
    """With an empty place for each empty cell, since letters and numbers count those too."""
    facts: tuple[str, ...] = ()
    id: str = ""
    kind: str = ""
    case_blind: bool = False
    written_answer: object = None
    readings: Readings = dataclasses.field(default_factory=dict)
    in_sheet: bool = False
    error: str = ""

    def finish(self, place: int | None = None, error: str = "") -> Question:
        choices = tuple(filter(None, self.choices))
        if place is not None and len(choices) < len(self.choices):
            place = sum(map(bool, self.choices[:place]))
        return Question(
            self.passage,
            self.question,
            choices,
            place,
            self.id or None,
            self.kind or None,
            self.origin,
            self.facts,
            self.case_blind,
            self.error or error,
        )


def draft_from_record(record: object, origin: str, answers_from: int | None = None) -> Draft:
    """For a JSON object, a Parquet row or a Python mapping. A fault is kept, not raised."""
    if isinstance(record, BadRow):
        return Draft(origin, error=str(record))
    if not isinstance(record, (dict, Mapping)):
        return Draft(origin, error=f"found {reprlib.repr(record)}, but {_EXPECTED}")
    return draft_from_fields(tuple(record), [*record.values()], origin, answers_from)


def draft_from_fields(
    names: tuple[object, ...],
    values: Sequence[Any],
    origin: str,
    answers_from: int | None,
    *,
    in_sheet: bool = False,
) -> Draft:
    try:
        places = find_fields(names)
    except BadRow as error:
        return Draft(origin, error=str(error))
    fields = {field: values[place] for field, place in places.fields.items()}
    draft = Draft(origin, in_sheet=in_sheet)
    if "passage" in fields:
        # Hugging Face's rows of CBT are the ones that list the story as `sentences`.
        draft.case_blind = names[places.fields["passage"]] == "sentences"
    nested = fields.get("question")
    if isinstance(nested, dict):  # As in ARC, OpenBookQA and CommonsenseQA.
        fields["question"] = nested.get("stem", nested.get("text"))
        if "choices" in nested:
            fields["choices"] = nested["choices"]
    if "question" not in fields or not ("choices" in fields or places.has_choices):
        absent = "choices" if "question" in fields else "question"
        draft.error = f'"{absent}" is missing; {_EXPECTED}, but found {reprlib.repr(names)}'
    # Each field is tried, so that a bad row can still be shown with all that is sound in it.
    for field, read in _FIELD_READERS.items():
        if field in fields:
            try:
                setattr(draft, field, read(fields[field]))
            except BadRow as error:
                draft.error = draft.error or str(error)
    try:
        _add_choices(draft, fields, values, places, answers_from)
    except BadRow as error:
        draft.error = draft.error or str(error)
    if sum(map(len, (draft.passage, *draft.choices, *draft.facts))) > MAX_TOTAL_CHARACTERS:
        error_text = f"the row is over the limit of {MAX_TOTAL_CHARACTERS:,} characters"
        return Draft(origin, question=draft.question, id=draft.id, error=error_text)
    return draft


def check_choice_count(count: int) -> None:
    if not count:
        raise BadRow("the question has no choices")
    if count > MAX_CHOICES:
        raise BadRow(f"there are more choices than the limit of {MAX_CHOICES}")


def _add_choices(
    draft: Draft,
    fields: dict[str, Any],
    values: Sequence[Any],
    places: FieldPlaces,
    answers_from: int | None,
) -> None:
    answer = fields.get("answer")
    if places.choices:
        listed = ChoiceList([None if place is None else values[place] for place in places.choices])
    elif "choices" in fields:
        listed = list_choices(fields["choices"])
    else:
        wrong = [values[place] for place in places.wrong_choices] or fields.get("wrong", [])
        _add_right_and_wrong(draft, answer, wrong)
        return

    check_choice_count(len(listed.values))
    draft.choices = choices = without_marks(
        [*map(text_of, listed.values, _CHOICE_NAMES, strict=False)]
    )
    if "" in choices:
        if not (places.choices or draft.case_blind):
            raise BadRow(f"choice {choices.index('') + 1} is empty")
        check_choice_count(sum(map(bool, choices)))

    if listed.marked and is_missing(answer):
        if len(listed.marked) > 1:
            raise BadRow(f"one choice must be marked as correct, not {len(listed.marked)}")
        draft.readings = {Reading.LETTER: listed.marked[0]}
        return
    if answers_from is not None:
        first_numbers: tuple[int, ...] = (answers_from,)
    elif places.counts_from_zero or not (draft.in_sheet or places.choices):
        first_numbers = (0,)
    else:
        first_numbers = (0, 1)
    draft.readings = read_answer(answer, choices, listed.labels, first_numbers)
    draft.written_answer = answer
    if is_number(answer) and answer in listed.values:
        if places.choices:
            draft.readings[Reading.TEXT] = listed.values.index(answer)
        elif listed.values.index(answer) not in draft.readings.values():
            raise BadRow(
                f"the answer {answer} could be an index or a choice; put the choices in quotes"
            )


def _add_right_and_wrong(draft: Draft, answer: object, wrong: object) -> None:
    right = text_of(answer, "the right answer")
    if not right:
        raise BadRow("the right answer is missing, and only wrong choices are given")
    listed = list_choices(wrong).values
    check_choice_count(len(listed) + 1)
    # Sorted, or else the answer would always be in the same place.
    draft.choices = sorted({right, *(text_of(value, "a wrong choice") for value in listed)} - {""})
    draft.readings = {Reading.TEXT: draft.choices.index(right)}


def _question(value: object) -> str:
    if text := text_of(value, "the question"):
        return text
    raise BadRow("the question is empty")


def _passage(value: object) -> str:
    if not isinstance(value, str) and not is_missing(value) and not is_number(value):
        try:
            value = " ".join(as_list(value))
        except BadRow, TypeError:
            raise BadRow(f"the passage must be text, not {reprlib.repr(value)}") from None
    return text_of(value, "the passage", MAX_PASSAGE_CHARACTERS)


def _facts(value: object) -> tuple[str, ...]:
    if is_missing(value):
        return ()
    if isinstance(value, str):
        listed = printed_list(value.strip())
        value = value.splitlines() if listed is None else listed
    try:
        facts = [fact for fact in as_list(value) if not is_missing(fact)]
    except BadRow:
        raise BadRow("the facts must be a list of sentences") from None
    if len(facts) > MAX_OWN_FACTS:
        raise BadRow(f"there are more facts than the limit of {MAX_OWN_FACTS}")
    texts = (text_of(fact, f"fact {n}") for n, fact in enumerate(facts, 1))
    return tuple(" ".join(text.split()) for text in texts if text)


_FIELD_READERS = {
    "id": lambda value: text_of(value, "the id"),
    "passage": _passage,
    "question": _question,
    "kind": lambda value: text_of(value, "the type"),
    "facts": _facts,
}
