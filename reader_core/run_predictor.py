"""Answers from run folders, in this process."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import tensorflow as tf

from data_utils.errors import UserError
from data_utils.records import Question
from reader_core.answering import answer
from reader_core.features.featurizer import NO_FACT, Features
from reader_core.features.texts import TEXTS_SPEC, Texts
from reader_core.predictor import (
    PREDICTION_FACTS,
    Outputs,
    Predictor,
    QuestionLike,
    as_lists,
    as_questions,
)
from reader_core.reader import Reader
from reader_core.trained import Trained

if TYPE_CHECKING:
    from reader_core.explaining.explanation import Explanation


class RunPredictor(Predictor):
    def __init__(self, reader: Reader, runs: Sequence[Trained]) -> None:
        if len({run.featurizer.annotates for run in runs}) > 1:
            raise UserError("these runs annotate text differently; choose one way with --annotator")
        self.reader = reader
        self.runs = runs

    def run(self, questions: Sequence[Question]) -> Outputs:
        texts = self.runs[0].featurizer.texts(questions)
        outputs = self.answer(texts, tf.constant([NO_FACT] * len(questions)))
        return as_lists({name: tensor.numpy() for name, tensor in outputs.items()})

    def explain(self, questions: Iterable[QuestionLike]) -> list["Explanation"]:
        if len(self.runs) > 1:
            return super().explain(questions)
        return self._explainer(list(as_questions(questions)))

    @functools.cached_property
    def answer(self) -> Callable[[Texts, tf.Tensor], Features]:
        """The answering graph, from texts and the fact that each leaves out."""

        def graph(texts: Texts, left_out: tf.Tensor) -> Features:
            annotated = self.runs[0].featurizer.annotates
            return answer(
                self.reader,
                self.runs,
                texts,
                left_out,
                annotated=annotated,
                most_facts=PREDICTION_FACTS,
            )

        signature = [TEXTS_SPEC, tf.TensorSpec([None], tf.int32)]
        return tf.function(graph, input_signature=signature, autograph=False)

    @functools.cached_property
    def _explainer(self) -> Callable[[list[Question]], list["Explanation"]]:
        from reader_core.explaining.explainer import Explainer

        return Explainer(self)
