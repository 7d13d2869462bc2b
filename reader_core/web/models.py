"""The served model as the page uses it: with a user's facts, and with its evidence."""

import gc
from typing import Any, NamedTuple

import cachetools

from command_line.errors import UserError
from data_utils.records import Fact, Question
from reader_core.explaining.explanation import Explanation, FactEvidence, WeightedText
from reader_core.explaining.report import panel_data
from reader_core.inference.predictor import Prediction, Predictor
from reader_core.web.limits import Refusal


class Knowledge(NamedTuple):
    """A user's facts. With none, the model has its own."""

    facts: tuple[Fact, ...] = ()
    keep_own: bool = False


class Models:
    """For the model's thread alone."""

    def __init__(self, served: Predictor, most_kept: int) -> None:
        self.reader = served.reader
        self._served = served
        # Found by the facts themselves, so that nobody can be given a model with another's.
        self._derived: cachetools.LRUCache[Knowledge, Predictor] = cachetools.LRUCache(most_kept)
        self.takes_facts = hasattr(served, "with_facts")
        """An export's facts are fixed, and so are a remote server's."""
        self.has_own_facts = any(len(run.facts) for run in getattr(served, "runs", ()))
        try:
            self.explains = bool(served.explain([self.reader.example]))  # This warms it up too.
        except UserError:
            self.explains = False

    def knowing(self, knowledge: Knowledge) -> Predictor:
        if not knowledge.facts:
            return self._served
        if not (with_facts := getattr(self._served, "with_facts", None)):
            raise Refusal(400, "this model's facts are fixed, so it cannot take yours", "facts")
        if knowledge not in self._derived:
            if len(self._derived) == self._derived.maxsize:
                self._derived.popitem()
                gc.collect()  # A model's graphs are large, and held in cycles.
            self._derived[knowledge] = with_facts(*knowledge)
        return self._derived[knowledge]

    def evidence(self, question: Question, knowledge: Knowledge) -> dict[str, Any]:
        """What the panels draw. A bad question raises `UserError`."""
        model = self.knowing(knowledge)
        (result,) = model.explain([question]) if self.explains else model.predict([question])
        return panel_data(result) if isinstance(result, Explanation) else _bare(question, result)


def _bare(question: Question, prediction: Prediction) -> dict[str, Any]:
    """For a model that gives only answers: no effects, and nothing to compare with."""
    words = question.passage.split()
    passage = WeightedText("", words, [0.0] * len(words), frozenset())
    facts = [FactEvidence(*fact, effect=None) for fact in prediction.facts]
    answer = prediction.answer_index, prediction.probabilities
    explanation = Explanation(prediction.id, question, *answer, *answer, passage, facts, [])
    return panel_data(explanation) | {"verdict": "", "withoutFacts": None}
