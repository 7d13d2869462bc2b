"""Gathers evidence: one pass that keeps the model's insides, then one for each fact left out."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from command_line.progress import progress_bar
from data_utils.records import Fact, Question
from reader_core.explaining.evidence import Trace, UsedFact
from reader_core.explaining.explanation import Explanation, FactEvidence
from reader_core.explaining.viewable import ViewableExplanation
from reader_core.inference.answering import strongest_facts, weigh_facts
from reader_core.inference.predictor import Prediction, refusal
from reader_core.layers.base import run_model
from reader_core.layers.execution import executing
from reader_core.reader import Reader
from reader_core.runs.opening import Trained
from reader_core.text.chunks import characters, cut_questions
from reader_core.text.facts import ALL_FACTS, NO_FACT, fact_of_text
from reader_core.text.featurizer import Features
from reader_core.text.texts import Texts, texts_spec

REREAD_CHARACTERS = 10_000_000
"""How much text may be read again to measure one question's effects."""
_FEWEST_EFFECTS = 5
_CHUNK_QUESTIONS = 16


class Explainer:
    def __init__(
        self,
        reader: Reader,
        run: Trained,
        answer: Callable[[Texts, tf.Tensor], Features],
        precision: str,
    ) -> None:
        self._reader, self._run, self._answer, self._precision = reader, run, answer, precision
        self._inspect = tf.function(self._graph, input_signature=[texts_spec()], autograph=False)

    def __call__(
        self, questions: list[Question], keep_errors: bool
    ) -> list[Explanation | Prediction]:
        results: list[Explanation | Prediction] = []
        bar = progress_bar(questions, "Explaining", unit="question", leave=False, disable=None)
        with bar:
            for chunk in cut_questions(questions, _CHUNK_QUESTIONS):
                results += self._explain(questions[chunk], chunk.start, keep_errors)
                bar.update(chunk.stop - chunk.start)
        return results

    def _graph(self, texts: Texts) -> dict[str, Any]:
        run = self._run
        left_out = tf.fill(tf.shape(texts.choice_counts), NO_FACT)
        encoded = run.featurizer.encode(texts, left_out, run.featurizer.annotates)
        inputs = run.featurizer.model_inputs(encoded.features)
        with executing(precision=self._precision):
            outputs = run_model(run.model, inputs)
        answers = tf.argmax(outputs["probabilities"], 1, output_type=tf.int32)
        inputs = encoded.features | inputs
        facts, weights = weigh_facts(self._reader, run, inputs, outputs, answers)
        facts, weights = strongest_facts(facts, weights, tf.shape(facts)[1])
        return {
            "error": encoded.faults(),
            "answer": answers,
            "inputs": inputs,
            "outputs": outputs,
            "tokens": encoded.tokens,
            "facts": facts,
            "weights": weights,
        }

    def _explain(
        self, questions: list[Question], before: int, keep_errors: bool
    ) -> Iterator[Explanation | Prediction]:
        texts = self._run.featurizer.texts(questions)
        batch = tf.nest.map_structure(lambda tensor: tensor.numpy(), self._inspect(texts))
        for row, question in enumerate(questions):
            found = tf.nest.map_structure(lambda array, row=row: array[row], batch)
            name = question.id or str(before + row + 1)
            if found["error"]:
                yield refusal(question, name, found["error"].decode(), keep_errors)
                continue
            alone = texts.take([row])
            attention = zip(found["facts"].tolist(), found["weights"].tolist(), strict=True)
            trace = Trace(
                question,
                int(found["answer"]),
                found["outputs"]["probabilities"][: len(question.choices)].tolist(),
                found["inputs"],
                found["outputs"],
                found["tokens"],
                {number: weight for number, weight in attention if number != NO_FACT},
                functools.partial(self._look_up, alone),
            )
            yield self._with_effects(name, trace, alone)

    def _with_effects(self, name: str, trace: Trace, texts: Texts) -> Explanation:
        passage, used, matrices = self._reader.evidence(self._run.config, trace)
        answer, probabilities = trace.answer_index, trace.probabilities
        without = self._reread(trace, used, texts) if used else {ALL_FACTS: (answer, probabilities)}
        facts = []
        for fact, triple in zip(used, trace.look_up([fact.number for fact in used]), strict=True):
            other, others = without.get(fact.number, (answer, None))
            effect = probabilities[answer] - others[answer] if others else None
            facts.append(FactEvidence(*triple, fact.attention, effect, other != answer, fact.note))
        # Rounded, so that attention and not float noise orders the facts that do nothing.
        facts.sort(key=lambda fact: (-round(abs(fact.effect or 0), 5), -fact.attention))
        answers = answer, probabilities, *without[ALL_FACTS]
        return ViewableExplanation(name, trace.question, *answers, passage, facts, matrices)

    def _reread(
        self, trace: Trace, facts: list[UsedFact], texts: Texts
    ) -> dict[int, tuple[int, list[float]]]:
        """The answer and the probabilities without each fact, and without `ALL_FACTS`."""
        # A long passage can hold thousands of facts, and each costs a reading of it.
        readings = len(trace.question.choices) if self._reader.reads_per_choice else 1
        most = max(REREAD_CHARACTERS // (readings * characters(trace.question)), _FEWEST_EFFECTS)
        measured = sorted(facts, key=lambda fact: -fact.attention)[:most]
        left_out = [ALL_FACTS, *(fact.number for fact in measured)]
        results = self._answer(texts.take(np.zeros(len(left_out), int)), tf.constant(left_out))
        answers = results["answer_index"].numpy().tolist()
        probabilities = results["probabilities"].numpy()[:, : len(trace.probabilities)].tolist()
        return dict(zip(left_out, zip(answers, probabilities, strict=True), strict=True))

    def _look_up(self, texts: Texts, numbers: Sequence[int]) -> list[Fact]:
        own = texts if self._reader.takes_sentences else None
        found = self._run.featurizer.fact_texts(tf.constant([numbers], tf.int32), own)
        return [fact_of_text(text.decode()) for text in found.numpy()[0]]
