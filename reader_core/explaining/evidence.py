"""One question's pass through a model, and what a reader makes of it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from data_utils.records import Fact, Question
from reader_core.explaining.explanation import Matrix, WeightedText
from reader_core.text.tables import Arrays


class Trace(NamedTuple):
    """Arrays lack the batch axis, but keep their padding."""

    question: Question
    answer_index: int
    probabilities: list[float]
    inputs: Arrays
    """The featurizer's features and the model's inputs."""
    outputs: Arrays
    tokens: Arrays
    fact_attention: dict[int, float]
    """By fact number, as `Reader.weigh_facts` gives it."""
    look_up: Callable[[Sequence[int]], list[Fact]]


class UsedFact(NamedTuple):
    number: int
    attention: float
    note: str = ""


class Evidence(NamedTuple):
    passage: WeightedText
    facts: list[UsedFact]
    matrices: list[Matrix]


def plain_evidence(trace: Trace) -> Evidence:
    """The passage unshaded, and the facts that were read."""
    words = trace.question.passage.split()
    passage = WeightedText("", words, [0.0] * len(words), frozenset())
    return Evidence(passage, [UsedFact(*fact) for fact in trace.fact_attention.items()], [])


def words_of(tokens: np.ndarray) -> list[str]:
    """A row of `Trace.tokens`, without its padding."""
    return [token.decode() for token in tokens if token]


def heaviest(weights: np.ndarray, most: int) -> np.ndarray:
    """The indices of the `most` largest weights, largest first."""
    return np.argsort(-weights, kind="stable")[:most]
