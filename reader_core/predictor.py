"""The interface that a loaded model has, whether it is a run folder, an export or a server."""

import abc
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from command_line.errors import UserError
from data_utils.questions import question_from_mapping
from data_utils.records import Question, question_error

if TYPE_CHECKING:
    from reader_core.explaining.explanation import Explanation

PREDICTION_FACTS = 10
"""A prediction lists this many facts at most; an explanation lists them all."""

QuestionLike = Question | Mapping[str, Any]
Outputs = Mapping[str, Sequence[Any]]
"""The answering graph's outputs as Python lists, with text as `str`."""


class WeightedFact(NamedTuple):
    relation: str
    subject: str
    object: str
    weight: float
    """The attention that the fact got."""


@dataclass(frozen=True)
class Prediction:
    id: str
    answer: str
    answer_index: int
    probabilities: list[float]
    """One for each choice. They sum to 1."""
    facts: list[WeightedFact]

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "facts": [fact._asdict() for fact in self.facts]}


class Predictor(abc.ABC):
    chunk_size = 1024

    def predict(self, questions: Iterable[QuestionLike]) -> list[Prediction]:
        """Answers `Question`s, or dictionaries with `passage`, `question` and `choices`."""
        return [prediction for _, prediction in self.stream(questions)]

    def stream(self, questions: Iterable[QuestionLike]) -> Iterator[tuple[Question, Prediction]]:
        """As `predict`, but reads and yields a chunk at a time. A bad question raises in turn."""
        remaining = as_questions(questions)
        numbers = itertools.count(1)
        while chunk := list(itertools.islice(remaining, self.chunk_size)):
            outputs = self.run(chunk)
            for row, question in enumerate(chunk):
                yield question, prediction_of(question, next(numbers), outputs, row)

    def explain(self, questions: Iterable[QuestionLike]) -> list["Explanation"]:
        """Each answer with its evidence."""
        raise UserError("explain needs a single run folder, not an ensemble, export or server")

    @abc.abstractmethod
    def run(self, questions: Sequence[Question]) -> Outputs:
        """The answering graph's outputs, facts included."""


def as_questions(questions: Iterable[QuestionLike]) -> Iterator[Question]:
    if isinstance(questions, Question | Mapping | str):
        raise UserError("pass a list of questions, even for a single one")
    for number, question in enumerate(questions, 1):
        is_record = isinstance(question, Question)
        yield question if is_record else question_from_mapping(question, f"question {number}")  # type: ignore


def prediction_of(question: Question, number: int, outputs: Outputs, row: int) -> Prediction:
    if error := outputs["error"][row]:
        raise question_error(question, error)
    index = outputs["answer_index"][row]
    facts = [
        WeightedFact(*text.split("\t"), weight)  # type: ignore[call-arg, arg-type]
        for text, weight in zip(
            outputs["facts"][row][:PREDICTION_FACTS], outputs["fact_weights"][row], strict=False
        )
        if text
    ]
    probabilities = outputs["probabilities"][row][: len(question.choices)]
    return Prediction(
        question.id or str(number), question.choices[index], index, probabilities, facts
    )


def as_lists(arrays: Mapping[str, Any]) -> dict[str, list[Any]]:
    """NumPy arrays as `Outputs`."""

    def decode(value: Any) -> Any:
        return value.decode() if isinstance(value, bytes) else [item.decode() for item in value]

    return {
        name: list(map(decode, array.tolist())) if array.dtype == object else array.tolist()
        for name, array in arrays.items()
    }
