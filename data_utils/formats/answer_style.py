"""Settles what each answer means by how the rest of its file writes answers."""

import collections
import logging
import reprlib
from collections.abc import Iterable, Iterator

from command_line.errors import UserError
from data_utils.formats.answer_readings import NUMBERINGS, Reading, Readings
from data_utils.formats.question_fields import Draft
from data_utils.records import Question

logger = logging.getLogger(__name__)

_STYLES = {Reading.TEXT: "text", Reading.LETTER: "letter"} | dict.fromkeys(NUMBERINGS, "number")
_SHARE_THAT_MAKES_A_STYLE = 0.75
_MOST_ROWS_AHEAD = 500
_NAME_THE_FLAG = "pass --answers_from=0 or --answers_from=1, or write the answers as letters"


class AnswerStyle:
    """What the rows seen so far show."""

    def __init__(self, answers_from: int | None = None) -> None:
        self._expects_numbers = answers_from is not None
        self._counts: collections.Counter[str] = collections.Counter()
        self._numberings: dict[Reading, str] = {}
        self._has_noted_an_index = False

    def observe(self, draft: Draft) -> None:
        styles = {_STYLES[reading] for reading in draft.readings}
        if len(styles) != 1 or draft.error:
            return
        (style,) = styles
        self._counts[style] += 1
        if len(draft.readings) == 1 and style == "number":
            self._numberings.setdefault(next(iter(draft.readings)), draft.origin)

    def is_undecided(self, draft: Draft) -> bool:
        return len(draft.readings) > 1 and len(set(self._likely(draft).values())) > 1

    def require_numbering(self, draft: Draft) -> None:
        """Refuses the whole file if this row's number may count from 0 or from 1."""
        if draft.error or len(draft.readings) < 2 or set(self._likely(draft)) != set(NUMBERINGS):
            return
        raise UserError(f"{draft.origin}: {self._unknown_numbering()}")

    def settle(self, draft: Draft) -> Question:
        if draft.error or not draft.readings:
            return draft.finish()
        readings = self._likely(draft)
        places = set(readings.values())
        if len(places) != 1:
            return draft.finish(error=self._ambiguity(draft, readings))
        (place,) = places
        if not self._has_noted_an_index and not isinstance(draft.written_answer, str):
            self._note_index(draft, place)
        return draft.finish(place)

    def _style(self) -> str | None:
        for style, count in self._counts.items():
            if count >= _SHARE_THAT_MAKES_A_STYLE * self._counts.total():
                return style
        return "number" if self._expects_numbers else None

    def _likely(self, draft: Draft) -> Readings:
        readings = draft.readings
        if len(readings) == 1 and not isinstance(draft.written_answer, str):
            return readings
        style = self._style()
        if fitting := {r: place for r, place in readings.items() if _STYLES[r] == style}:
            readings = fitting
        elif Reading.TEXT in readings:
            # In JSON, an answer in quotes that is exactly a choice is that choice.
            if not draft.in_sheet and draft.choices[readings[Reading.TEXT]] == draft.written_answer:
                return {Reading.TEXT: readings[Reading.TEXT]}
        elif Reading.LETTER not in readings and any(map(str.isdigit, draft.choices)):
            # Among numbers, a number may be a mistyped choice and not a position.
            expects_text = style == "text" or not (draft.in_sheet or self._expects_numbers)
            readings = {} if expects_text else readings
        if len(self._numberings) == 1 and set(NUMBERINGS) <= set(readings):
            return {
                r: n for r, n in readings.items() if r not in NUMBERINGS or r in self._numberings
            }
        return readings

    def _ambiguity(self, draft: Draft, readings: Readings) -> str:
        answer = reprlib.repr(draft.written_answer)
        if not readings:
            return f"the answer {answer} is not one of the choices"
        if set(readings) == set(NUMBERINGS):
            return self._unknown_numbering()
        meanings = " or ".join(
            f"{reprlib.repr(draft.choices[place])} (as {reading.value})"
            for reading, place in readings.items()
        )
        remedy = "write it as a number" if Reading.LETTER in readings else _NAME_THE_FLAG
        return f"the answer {answer} is ambiguous: it may mean {meanings}; {remedy}"

    def _unknown_numbering(self) -> str:
        if not self._numberings:
            return f"the answers do not show whether they count from 0 or from 1; {_NAME_THE_FLAG}"
        zero, one = (self._numberings[numbering] for numbering in NUMBERINGS)
        return f"the answers count from 0 at {zero}, but from 1 at {one}; {_NAME_THE_FLAG}"

    def _note_index(self, draft: Draft, place: int) -> None:
        text = str(draft.written_answer)
        if text in draft.choices and {*draft.readings} <= {*NUMBERINGS}:
            self._has_noted_an_index = True
            logger.warning(
                "%s: the answer %s is taken as an index, and so means %r, though a choice has "
                "that text; put the answer in quotes to mean the text",
                *(draft.origin, text, draft.choices[place]),
            )


def settle_whole(drafts: list[Draft], answers_from: int | None) -> Iterator[Question]:
    """Looks at every row before it gives the first."""
    style = AnswerStyle(answers_from)
    for draft in drafts:
        style.observe(draft)
    for draft in drafts:
        style.require_numbering(draft)
    return map(style.settle, drafts)


def settle_stream(
    drafts: Iterable[Draft], answers_from: int | None, *, may_read_ahead: bool
) -> Iterator[Question]:
    """Reads ahead only while a row's meaning is open, and then not far."""
    style = AnswerStyle(answers_from)
    waiting: collections.deque[Draft] = collections.deque()

    def release() -> Question:
        if may_read_ahead:
            style.require_numbering(waiting[0])
        return style.settle(waiting.popleft())

    most_waiting = _MOST_ROWS_AHEAD if may_read_ahead else 0
    for draft in drafts:
        style.observe(draft)
        if not waiting and len(draft.readings) < 2:
            yield style.settle(draft)
            continue
        waiting.append(draft)
        while waiting and (len(waiting) > most_waiting or not style.is_undecided(waiting[0])):
            yield release()
    while waiting:
        yield release()


def settle_alone(draft: Draft) -> Question:
    return AnswerStyle().settle(draft)
