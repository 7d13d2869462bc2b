"""The interface that a loaded model has, whether it is a run folder, an export or a server."""

import abc
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from command_line.errors import UserError
from data_utils.questions import question_from_mapping
from data_utils.records import Fact, Question, question_error
from reader_core.explaining.explanation import Explanation
from reader_core.inference import metrics
from reader_core.reader import Reader
from reader_core.text.chunks import characters
from reader_core.text.facts import fact_of_text

PREDICTION_FACTS = 10
"""A prediction lists this many facts at most; an explanation lists them all."""

_CHUNK_QUESTIONS = 1024
_CHUNK_CHARACTERS = 10_000_000

QuestionLike = Question | Mapping[str, Any]
Outputs = Mapping[str, Sequence[Any]]
"""The answering graph's outputs as Python lists, with text as `str`."""


class WeightedFact(NamedTuple):
    """A sentence has no relation and no object, and is whole in `subject`."""

    relation: str
    subject: str
    object: str
    weight: float
    """The attention that the fact got."""

    def to_json(self) -> dict[str, Any]:
        if Fact(*self[:3]).is_sentence:
            return {"sentence": self.subject, "weight": self.weight}
        return self._asdict()


@dataclass(frozen=True)
class Prediction:
    id: str
    answer: str
    answer_index: int
    probabilities: list[float]
    """One for each choice. They sum to 1."""
    facts: list[WeightedFact]
    error: str = ""
    """With its place, why the question has no answer. The index is -1 then."""

    @property
    def confidence(self) -> float:
        return 0.0 if self.error else self.probabilities[self.answer_index]

    def to_json(self) -> dict[str, Any]:
        if self.error:
            return {"id": self.id, "error": self.error}
        fields = {name: value for name, value in vars(self).items() if name != "error"}
        return {**fields, "facts": [fact.to_json() for fact in self.facts]}


class Predictor(abc.ABC):
    """A bad question raises `UserError`; with `keep_errors` it gets a `Prediction.error`."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader

    @abc.abstractmethod
    def run(self, questions: Sequence[Question]) -> Outputs:
        """The answering graph's outputs, facts included."""

    def predict(
        self, questions: Iterable[QuestionLike], keep_errors: bool = False
    ) -> list[Prediction]:
        """Answers `Question`s, or dictionaries as in JSON Lines."""
        return [prediction for _, prediction in self.stream(questions, keep_errors)]

    def stream(
        self,
        questions: Iterable[QuestionLike],
        keep_errors: bool = False,
        chunk_size: int = _CHUNK_QUESTIONS,
    ) -> Iterator[tuple[Question, Prediction]]:
        """As `predict`, but reads and yields `chunk_size` questions at a time."""
        numbers = itertools.count(1)
        for chunk in _chunks(self.screened(questions), chunk_size):
            good = [question for question in chunk if not question.error]
            outputs, rows = self.run(good) if good else {}, itertools.count()
            for question in chunk:
                name, row = str(next(numbers)), -1 if question.error else next(rows)
                if error := question.error or outputs["error"][row]:
                    yield question, refusal(question, name, error, keep_errors)
                else:
                    yield question, _prediction(question, name, outputs, row)

    def evaluate(
        self, questions: Iterable[QuestionLike], compare: Predictor | None = None
    ) -> dict[str, Any]:
        """What the `evaluate` command prints. A bad or unlabelled question counts as wrong."""
        labelled = metrics.require_labels(list(self.screened(questions)))

        def marks(model: Predictor) -> list[metrics.Mark]:
            return [
                metrics.Mark(not p.error and q.is_answer(p.answer_index), p.confidence, p.error)
                for q, p in model.stream(labelled, keep_errors=True)
            ]

        others = marks(compare) if compare else None
        return metrics.summary(labelled, marks(self), self.reader.baselines, others)

    def explain(
        self, questions: Iterable[QuestionLike], keep_errors: bool = False
    ) -> Sequence[Explanation | Prediction]:
        """Each answer with its evidence."""
        raise UserError("explain needs a single run folder, not an ensemble, export or server")

    def screened(self, questions: Iterable[QuestionLike]) -> Iterator[Question]:
        """As records, with the `error` of those that no graph or server should be sent."""
        if isinstance(questions, Question | Mapping | str):
            raise UserError("pass a list of questions, even for a single one")
        for number, given in enumerate(questions, 1):
            question = given if isinstance(given, Question) else _record(given, number)
            yield self.reader.screen(question)


def refusal(question: Question, name: str, error: str, keep_errors: bool) -> Prediction:
    """`name` stands in for a missing id."""
    if not keep_errors:
        raise question_error(question, error)
    return Prediction(question.id or name, "", -1, [], [], str(question_error(question, error)))


def as_lists(arrays: Mapping[str, np.ndarray]) -> Outputs:
    decode = np.vectorize(bytes.decode, otypes=[object])
    return {name: (decode(a) if a.dtype == object else a).tolist() for name, a in arrays.items()}


def _record(mapping: Mapping[str, Any], number: int) -> Question:
    origin = f"question {number}"
    try:
        return question_from_mapping(mapping, origin)
    except UserError as error:
        return Question("", "", (), origin=origin, error=str(error).removeprefix(f"{origin}: "))


def _chunks(questions: Iterator[Question], most: int) -> Iterator[list[Question]]:
    chunk, size = [], 0
    for question in questions:
        chunk.append(question)
        size += characters(question)
        if len(chunk) == most or size > _CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _prediction(question: Question, name: str, outputs: Outputs, row: int) -> Prediction:
    index = outputs["answer_index"][row]
    pairs = zip(
        outputs["facts"][row][:PREDICTION_FACTS], outputs["fact_weights"][row], strict=False
    )
    facts = [WeightedFact(*fact_of_text(text), weight) for text, weight in pairs if text]
    probabilities = outputs["probabilities"][row][: len(question.choices)]
    return Prediction(question.id or name, question.choices[index], index, probabilities, facts)
