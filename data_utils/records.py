"""The records that every file format is read into."""

from dataclasses import dataclass, field
from typing import NamedTuple

BLANK = "XXXXX"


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


class Fact(NamedTuple):
    """One triple. Subject and object are lower-case words separated by single spaces."""

    relation: str
    subject: str
    object: str
