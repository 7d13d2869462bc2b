"""Answers from run folders, in this process."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import tensorflow as tf

from command_line.errors import UserError
from data_utils.records import Question
from reader_core.answering import answer, answer_together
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
from reader_core.recurrent.rnn import tracing_for_one_question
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
        if len(questions) == 1:
            outputs = self._answer_one(*texts)
        else:
            outputs = self.answer(texts, tf.constant([NO_FACT] * len(questions)))
        return as_lists({name: tensor.numpy() for name, tensor in outputs.items()})

    def explain(self, questions: Iterable[QuestionLike]) -> list["Explanation"]:
        if len(self.runs) > 1:
            return super().explain(questions)
        return self._explainer(list(as_questions(questions)))

    @functools.cached_property
    def answer(self) -> Callable[[Texts, tf.Tensor], Features]:
        """The answering graph, from texts and the fact that each leaves out."""
        signature = [TEXTS_SPEC, tf.TensorSpec([None], tf.int32)]
        graph = functools.partial(self._graph, answer)
        return tf.function(graph, input_signature=signature, autograph=False)

    @functools.cached_property
    def _answer_one(self) -> Callable[[tf.Tensor, tf.Tensor], Features]:
        def graph(strings: tf.Tensor, choice_counts: tf.Tensor) -> Features:
            texts = Texts(strings, choice_counts)
            with tracing_for_one_question():
                return self._graph(answer_together, texts, tf.constant([NO_FACT]))

        signature = tf.TensorSpec([1, None], tf.string), tf.TensorSpec([1], tf.int32)
        return tf.function(graph, autograph=False).get_concrete_function(*signature)

    def _graph(
        self, method: Callable[..., Features], texts: Texts, left_out: tf.Tensor
    ) -> Features:
        annotated = self.runs[0].featurizer.annotates
        return method(
            self.reader,
            self.runs,
            texts,
            left_out,
            annotated=annotated,
            most_facts=PREDICTION_FACTS,
        )

    @functools.cached_property
    def _explainer(self) -> Callable[[list[Question]], list["Explanation"]]:
        from reader_core.explaining.explainer import Explainer

        return Explainer(self)
