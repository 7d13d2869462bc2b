"""Answers from run folders, in this process."""

import functools
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tensorflow as tf

from command_line.errors import UserError
from data_utils.records import Question
from reader_core.explaining.explanation import Explanation
from reader_core.inference.answering import GROUP_READINGS, Answering
from reader_core.inference.explainer import Explainer
from reader_core.inference.predictor import (
    PREDICTION_FACTS,
    Outputs,
    Prediction,
    Predictor,
    QuestionLike,
    as_lists,
)
from reader_core.layers.execution import executing
from reader_core.reader import Reader
from reader_core.runs.opening import Trained
from reader_core.runtime import resolve_precision
from reader_core.text.chunks import cut_questions
from reader_core.text.facts import NO_FACT
from reader_core.text.featurizer import Features
from reader_core.text.texts import Texts, texts_spec


class RunPredictor(Predictor):
    def __init__(self, reader: Reader, runs: Sequence[Trained], precision: str = "") -> None:
        if len({run.featurizer.annotates for run in runs}) > 1:
            raise UserError("these runs annotate text differently; choose one way with --annotator")
        super().__init__(reader)
        self.precision = resolve_precision(precision or reader.precision)
        self.use_runs(runs)

    def use_runs(self, runs: Sequence[Trained]) -> None:
        """Answers with these from now on, and forgets the graphs that were traced for others."""
        self.runs = runs
        annotates = runs[0].featurizer.annotates
        self._answering = Answering(self.reader, runs, annotates, PREDICTION_FACTS)
        for graph in ("answer", "_answer_one", "_explainer"):
            vars(self).pop(graph, None)

    def run(self, questions: Sequence[Question]) -> Outputs:
        texts = self.runs[0].featurizer.texts(questions)
        if len(questions) == 1:
            outputs = self._answer_one(*texts)
            return as_lists({name: tensor.numpy() for name, tensor in outputs.items()})
        # Parts of like length run side by side, since a single call leaves cores idle.
        order = np.argsort([-len(question.passage) for question in questions], kind="stable")
        most = GROUP_READINGS // (2 if self.reader.reads_per_choice else 1)
        cuts = cut_questions([questions[row] for row in order.tolist()], most)
        parts = [order[cut] for cut in cuts]
        graph = self.answer

        def answer(rows: np.ndarray) -> Features:
            return graph(texts.take(rows), tf.fill(rows.shape, NO_FACT))

        with ThreadPoolExecutor(self.reader.parallel_ops) as pool:
            found = list(pool.map(answer, parts))
        ranks = np.argsort(order)
        return as_lists(
            {name: np.concatenate([part[name] for part in found])[ranks] for name in found[0]}
        )

    def explain(
        self, questions: Iterable[QuestionLike], keep_errors: bool = False
    ) -> Sequence[Explanation | Prediction]:
        if len(self.runs) > 1:
            return super().explain(questions)
        return self._explainer(list(self.screened(questions)), keep_errors)

    @functools.cached_property
    def answer(self) -> Callable[[Texts, tf.Tensor], Features]:
        """The answering graph, from texts and the fact that each leaves out."""

        @tf.function(
            input_signature=[texts_spec(), tf.TensorSpec([None], tf.int32)], autograph=False
        )
        def graph(texts: Texts, left_out: tf.Tensor) -> Features:
            with executing(precision=self.precision):
                return self._answering.in_groups(texts, left_out)

        return graph

    @functools.cached_property
    def _answer_one(self) -> Callable[..., Features]:
        def graph(*parts: tf.Tensor) -> Features:
            with executing(precision=self.precision, one_question=True):
                return self._answering.together(Texts(*parts), tf.constant([NO_FACT]))

        return tf.function(graph, autograph=False).get_concrete_function(*texts_spec(1))

    @functools.cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self.reader, self.runs[0], self.answer, self.precision)
