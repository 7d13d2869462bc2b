"""The records that every file format is read into."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from data_utils.errors import UserError

BLANK = "XXXXX"

MAX_PASSAGE_TOKENS = 20_000
MAX_OTHER_TOKENS = 1_000
"""For a question or a choice."""
MAX_CHOICES = 64


@dataclass(frozen=True, slots=True)
class Question:
    """One multiple-choice or cloze question, as plain text."""

    passage: str
    question: str
    choices: tuple[str, ...]
    answer: int | None = None
    id: str | None = None
    kind: str | None = None
    """The data set's question type, such as MCScript's `text` and `commonsense`."""
    origin: str = field(default="", compare=False)
    """`file:line`, for error messages."""

    def is_answer(self, index: int) -> bool:
        """Choices that differ only in letter case are the same answer."""
        assert self.answer is not None
        return self.choices[index].casefold() == self.choices[self.answer].casefold()


class Fact(NamedTuple):
    """One triple. Subject and object are lower-case words separated by single spaces."""

    relation: str
    subject: str
    object: str


def require_answers(questions: Iterable[Question]) -> None:
    for question in questions:
        if question.answer is None:
            raise question_error(question, "the question has no answer to learn from or score")


def question_error(question: Question, message: str) -> UserError:
    """An error that says which question it is about."""
    place = question.origin or (f"question {question.id}" if question.id else "")
    return UserError(f"{place}: {message}" if place else message)
