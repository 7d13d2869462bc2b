"""Gathers evidence: one pass that keeps the model's insides, then one for each fact left out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from data_utils.records import Fact, Question
from reader_core.answering import strongest_facts
from reader_core.arrays import Arrays
from reader_core.explaining.explanation import Explanation, FactEvidence, Matrix, WeightedText
from reader_core.features.featurizer import ALL_FACTS, NO_FACT
from reader_core.features.texts import TEXTS_SPEC, Texts, raise_first_error
from reader_core.ops import run_model
from reader_core.training.batching import cut_questions

if TYPE_CHECKING:
    from reader_core.run_predictor import RunPredictor

REREAD_CHARACTERS = 10_000_000
"""How much text may be read again to measure one question's effects."""
_FEWEST_EFFECTS = 5
_CHUNK_QUESTIONS = 16


class Trace(NamedTuple):
    """One question's pass through the model. Arrays lack the batch axis, but keep their padding."""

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
    """What a reader makes of a `Trace`."""

    passage: WeightedText
    facts: list[UsedFact]
    matrices: list[Matrix]


def words_of(tokens: np.ndarray) -> list[str]:
    """A row of `Trace.tokens`, without its padding."""
    return [token.decode() for token in tokens if token]


def heaviest(weights: np.ndarray, most: int) -> np.ndarray:
    """The indices of the `most` largest weights, largest first."""
    return np.argsort(-weights, kind="stable")[:most]


class Explainer:
    def __init__(self, predictor: "RunPredictor") -> None:
        self._predictor = predictor
        self._reader = predictor.reader
        (self._run,) = predictor.runs
        self._inspect = tf.function(self._graph, input_signature=[TEXTS_SPEC], autograph=False)

    def __call__(self, questions: list[Question]) -> list[Explanation]:
        traces = tqdm(
            self._traces(questions),
            "Explaining",
            len(questions),
            unit="question",
            delay=2,
            leave=False,
            disable=None,
        )
        with traces:
            return [self._explain(number, *traced) for number, traced in enumerate(traces, 1)]

    def _graph(self, texts: Texts) -> dict[str, Any]:
        config, _, featurizer, model = self._run
        left_out = tf.fill(tf.shape(texts.choice_counts), NO_FACT)
        encoded = featurizer.encode(texts, left_out, featurizer.annotates)
        inputs = featurizer.model_inputs(encoded.features)
        outputs = run_model(model, inputs, training=False)
        answers = tf.argmax(outputs["probabilities"], 1, output_type=tf.int32)
        inputs = encoded.features | inputs
        facts, weights = self._reader.weigh_facts(config, inputs, outputs, answers)
        facts, weights = strongest_facts(facts, weights, tf.shape(facts)[1])
        return {
            "errors": encoded.errors,
            "answers": answers,
            "inputs": inputs,
            "outputs": outputs,
            "tokens": encoded.tokens,
            "facts": facts,
            "weights": weights,
        }

    def _traces(self, questions: list[Question]) -> Iterator[tuple[Trace, Texts]]:
        """Each question's trace, and its strings as a batch of one."""
        for chunk in cut_questions(questions, _CHUNK_QUESTIONS):
            texts = self._run.featurizer.texts(questions[chunk])
            batch = tf.nest.map_structure(lambda tensor: tensor.numpy(), self._inspect(texts))
            raise_first_error(questions[chunk], batch["errors"])
            for row, question in enumerate(questions[chunk]):
                attention = zip(
                    batch["facts"][row].tolist(), batch["weights"][row].tolist(), strict=True
                )
                trace = Trace(
                    question,
                    int(batch["answers"][row]),
                    batch["outputs"]["probabilities"][row, : len(question.choices)].tolist(),
                    _row(batch["inputs"], row),
                    _row(batch["outputs"], row),
                    _row(batch["tokens"], row),
                    {number: weight for number, weight in attention if number != NO_FACT},
                    self._look_up,
                )
                yield trace, Texts(*(part[row : row + 1] for part in texts))

    def _explain(self, number: int, trace: Trace, texts: Texts) -> Explanation:
        question, answer = trace.question, trace.answer_index
        evidence = self._reader.evidence(self._run.config, trace)
        used = sorted(evidence.facts, key=lambda fact: -fact.attention)
        numbers = [fact.number for fact in used]
        without = self._leave_out(trace, texts, numbers[: self._affordable_effects(question)])
        facts = []
        for fact, triple in zip(used, self._look_up(numbers), strict=True):
            effect, decisive = None, False
            if fact.number in without:
                other_answer, probabilities = without[fact.number]
                effect = trace.probabilities[answer] - probabilities[answer]
                decisive = other_answer != answer
            facts.append(FactEvidence(*triple, fact.attention, effect, decisive, fact.note))
        # Rounded, so that attention and not float noise orders the facts that do nothing.
        facts.sort(key=lambda fact: -round(abs(fact.effect or 0), 5))
        return Explanation(
            question.id or str(number),
            question,
            answer,
            trace.probabilities,
            *without[ALL_FACTS],
            evidence.passage,
            facts,
            evidence.matrices,
        )

    def _leave_out(
        self, trace: Trace, texts: Texts, numbers: list[int]
    ) -> dict[int, tuple[int, list[float]]]:
        """The answer and the probabilities without each of these facts, and without `ALL_FACTS`."""
        if not numbers:
            return {ALL_FACTS: (trace.answer_index, trace.probabilities)}
        left_out = [ALL_FACTS, *numbers]
        repeated = Texts(*(tf.repeat(part, len(left_out), 0) for part in texts))
        results = self._predictor.answer(repeated, tf.constant(left_out))
        answers = results["answer_index"].numpy().tolist()
        probabilities = results["probabilities"].numpy()[:, : len(trace.probabilities)].tolist()
        return dict(zip(left_out, zip(answers, probabilities, strict=True), strict=True))

    def _affordable_effects(self, question: Question) -> int:
        """A long passage can hold thousands of facts, and each costs a reading of it."""
        readings = len(question.choices) if self._reader.reads_per_choice else 1
        size = readings * len(question.passage) + len(question.question + "".join(question.choices))
        return max(REREAD_CHARACTERS // size, _FEWEST_EFFECTS)

    def _look_up(self, numbers: Sequence[int]) -> list[Fact]:
        texts = self._run.featurizer.fact_texts(tf.constant(numbers, tf.int32))
        return [Fact(*text.decode().split("\t")) for text in texts.numpy()]


def _row(arrays: Mapping[str, np.ndarray], row: int) -> Arrays:
    return {name: array[row] for name, array in arrays.items()}
