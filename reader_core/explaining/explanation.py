"""An answer with its evidence, in a form that is the same for every reader."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from data_utils.records import Question

_JOINS_PREVIOUS = re.compile(r"(?i)[.,;:!?)\]}%]+|n['’]t|['’](s|m|d|ll|re|ve)")
_JOINS_NEXT = ("(", "[", "{", "$")
_LABELLED_WEIGHT = 0.03
_SMALLEST_FULL_WEIGHT = 0.08
"""No smaller weight gets the darkest shade, so that attention spread thin looks pale."""


@dataclass(frozen=True)
class WeightedText:
    caption: str
    """What the weights and the marks mean."""
    tokens: list[str]
    weights: list[float]
    marked: frozenset[int]
    """The positions to underline."""

    def styled(self) -> Iterator[tuple[str, str, float, float, str, bool]]:
        """The space before each token, the token, and its weight, shade, label and mark.

        A heavy token's label is its weight in figures, so that shade is not the only sign.
        """
        top = max(self.weights, default=0)
        full, least = max(_SMALLEST_FULL_WEIGHT, top), max(min(_LABELLED_WEIGHT, top), 0.005)
        tokens = zip(_spaces_before(self.tokens), self.tokens, self.weights, strict=True)
        for position, (space, token, weight) in enumerate(tokens):
            label = f"{weight:.0%}" if weight >= least else ""
            yield space, token, weight, weight / full, label, position in self.marked


@dataclass(frozen=True)
class Matrix:
    title: str
    caption: str
    rows: list[str]
    columns: list[str]
    values: list[list[float]]
    """`[rows, columns]`, each from 0 to 1."""


class FactEvidence(NamedTuple):
    relation: str
    subject: str
    object: str
    attention: float
    effect: float | None
    """The answer's probability, less that with this fact left out. None if it was not measured."""
    decisive: bool = False
    """Whether the answer is another one with this fact left out."""
    note: str = ""
    """Where the model met the fact."""


@dataclass(frozen=True, repr=False)
class Explanation:
    id: str
    question: Question
    answer_index: int
    probabilities: list[float]
    answer_index_without_facts: int
    probabilities_without_facts: list[float]
    passage: WeightedText
    facts: list[FactEvidence]
    """Every fact that the model was given, largest effect first."""
    matrices: list[Matrix]

    error = ""
    """Always empty; under `keep_errors`, a bad question gets a `Prediction` that has one."""

    @property
    def confidence(self) -> float:
        return self.probabilities[self.answer_index]

    @property
    def question_text(self) -> str:
        """The question without the spaces that a tokenised file puts around punctuation."""
        words = self.question.question.split()
        return "".join(map(str.__add__, _spaces_before(words), words, strict=True))

    @property
    def answer(self) -> str:
        return self.question.choices[self.answer_index]

    @property
    def answer_without_facts(self) -> str:
        return self.question.choices[self.answer_index_without_facts]

    @property
    def correct(self) -> bool | None:
        """None for an unlabelled question."""
        return self._is_answer(self.answer_index)

    @property
    def correct_without_facts(self) -> bool | None:
        return self._is_answer(self.answer_index_without_facts)

    @property
    def changed(self) -> bool:
        """Whether the answer is another one without facts."""
        return self.answer_index != self.answer_index_without_facts

    @property
    def fixed(self) -> bool:
        return bool(self.correct and not self.correct_without_facts)

    @property
    def broken(self) -> bool:
        return bool(self.correct_without_facts and not self.correct)

    @property
    def verdict(self) -> str:
        """The answer, and what the facts did to it, in words."""
        chosen = f"The model answers “{self.answer}” ({self.confidence:.0%})"
        if self.question.answer is None:
            chosen += "."
        elif self.correct:
            chosen += ", which is right."
        else:
            chosen += f", but “{self.question.choices[self.question.answer]}” is right."
        if not self.facts:
            return f"{chosen} It used no facts."
        other = f"“{self.answer_without_facts}”" if self.changed else "the same"
        probability = self.probabilities_without_facts[self.answer_index_without_facts]
        return f"{chosen} Without facts it answers {other} ({probability:.0%})."

    def __repr__(self) -> str:
        return f"<Explanation {self.id}: {self.verdict}>"

    def _is_answer(self, index: int) -> bool | None:
        return None if self.question.answer is None else self.question.is_answer(index)


def _spaces_before(tokens: list[str]) -> list[str]:
    """What goes before each token, so that they read as prose."""
    return [
        " " if previous not in ("", *_JOINS_NEXT) and not _JOINS_PREVIOUS.fullmatch(token) else ""
        for previous, token in zip(["", *tokens], tokens, strict=False)
    ]


def leading_choices(probabilities: list[float], most: int, *needed: int | None) -> list[int]:
    """The `needed` choices and then the likeliest, up to `most`, in order of probability."""
    ranked = sorted(range(len(probabilities)), key=lambda index: -probabilities[index])
    kept = sorted(ranked, key=lambda index: index not in needed)[:most]
    return [index for index in ranked if index in kept]
