"""The records that every file format is read into."""

from dataclasses import dataclass, field
from typing import NamedTuple

from command_line.errors import UserError

BLANK = "XXXXX"
UNLABELLED = "the question has no answer to learn from or score"

# Both patterns must mean the same to RE2 and to `re`, so they look neither ahead nor behind.
BLANK_PATTERN = "|".join(
    [
        r"_{2,}(?:\d{1,3}| ?\(\d{1,3}\) ?)_{2,}",  # ___1___
        r"(?:\(\d{1,3}\) ?)?_{3,}",  # ____, or (1) ____
        r"\b_{1,2}(?: _{1,2}){2,}\b",  # _ _ _
        r"＿{2,}|(?:\\_){3,}",  # Full-width, or escaped for Markdown.
        r"\b[xX]{5,}\b",
        r"(?i:@placeholder\b|[\[<{]+ ?(?:mask|blank|gap) ?[\]>}]+|\(blank\))",
    ]
)
"""The spellings of a blank that prose never holds. Each match is one blank."""
LOOSE_BLANK_PATTERN = "|".join(
    [
        r"\b_\d{1,3}_\b|\b_{1,2}(?: _{1,2})?\b|__|＿",
        r"[(\[{（][ \xa0　]*(?:\.{3,}|…+|\?)?[ \xa0　]*[)\]}）]",  # ( ), [...] or (?)
        r"\.*…[.…]*|\.{3,}|\.(?: \.){2,}",
        r"-{3,}|[–—]{2,}|\*{3,}",
        r"\b(?:[xX]{3,4}|BLANK)\b",
    ]
)
"""Spellings that prose holds too. They count only where `BLANK_PATTERN` finds nothing."""

MAX_PASSAGE_TOKENS = 20_000
MAX_OTHER_TOKENS = 1_000
"""For a question or a choice."""
MAX_CHOICES = 64
MAX_OWN_FACTS = 100
"""How many facts a question may bring with it."""
# Checked as each row is read, so that no batch is built from text that would be refused.
MAX_PASSAGE_CHARACTERS = 20 * MAX_PASSAGE_TOKENS
MAX_OTHER_CHARACTERS = 20 * MAX_OTHER_TOKENS
MAX_TOTAL_CHARACTERS = 1_000_000
"""For a question's passage, text, choices and facts together."""


@dataclass(frozen=True, slots=True)
class Question:
    """One multiple-choice or cloze question, as plain text."""

    passage: str
    """May be empty; a reader that needs one says so."""
    question: str
    choices: tuple[str, ...]
    answer: int | None = None
    id: str | None = None
    kind: str | None = None
    """The data set's question type, such as MCScript's `text` and `commonsense`."""
    origin: str = field(default="", compare=False)
    """`file:line`, for error messages."""
    facts: tuple[str, ...] = ()
    """Sentences that hold for this question alone."""
    case_blind: bool = field(default=False, compare=False)
    """Whether choices that differ only in letter case are one answer, as in CBT."""
    error: str = ""
    """Why the row could not be read, without its `origin`. Other fields may be empty then."""

    def is_answer(self, index: int) -> bool:
        assert self.answer is not None
        chosen, right = self.choices[index], self.choices[self.answer]
        return chosen.casefold() == right.casefold() if self.case_blind else chosen == right


class Fact(NamedTuple):
    """A triple, whose subject and object are lower-case words separated by single spaces.

    With no relation it is a plain sentence, kept as written, on one line, in `subject`.
    """

    relation: str
    subject: str
    object: str

    @classmethod
    def of_sentence(cls, sentence: str) -> Fact:
        return cls("", " ".join(sentence.split()), "")

    @property
    def is_sentence(self) -> bool:
        return not self.relation


def question_error(question: Question, message: str) -> UserError:
    """An error that says which question it is about."""
    place = question.origin or (f"question {question.id}" if question.id else "")
    return UserError(f"{place}: {message}" if place else message)
