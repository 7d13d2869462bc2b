"""Text to answers in one graph, for one model or an ensemble. Exports hold this same graph."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from data_utils.records import MAX_CHOICES
from reader_core.layers.base import run_model
from reader_core.layers.indexing import distinct, true_places
from reader_core.layers.links import with_link_weights
from reader_core.reader import Reader
from reader_core.runs.opening import Trained
from reader_core.text.facts import NO_FACT
from reader_core.text.featurizer import Encoded, Features
from reader_core.text.texts import PASSAGE, QUESTION, Texts

GROUP_READINGS = 128
_GROUP_BYTES = 500_000
_SHORT_BYTES = 500
_ANNOTATION_GROWTH = 4
"""Roughly how much longer a text is with its annotations."""


class Answering(NamedTuple):
    """Gives `answer_index`, `probabilities`, `error` and, if `most_facts`, `facts` and
    `fact_weights`.

    No width depends on the batch. A bad example has index -1 and probabilities of 0.
    """

    reader: Reader
    runs: Sequence[Trained]
    annotated: bool
    most_facts: int

    def in_groups(self, texts: Texts, left_out: tf.Tensor) -> Features:
        """Groups are of like length, so that one long passage does not swell the rest."""
        count = tf.size(left_out)
        lengths = tf.strings.length(texts.strings)
        # A short question counts for nothing, so that those on one passage stay side by side.
        others = tf.reduce_sum(lengths[:, QUESTION:], 1) + tf.strings.length(texts.facts)
        sizes, order = tf.math.top_k(
            lengths[:, PASSAGE] + others // _SHORT_BYTES * _SHORT_BYTES, count
        )
        budget = _GROUP_BYTES * (_ANNOTATION_GROWTH if self.annotated else 1)

        def answer_group(
            number: tf.Tensor, start: tf.Tensor, stores: dict[str, tf.TensorArray]
        ) -> tuple[tf.Tensor, tf.Tensor, dict[str, tf.TensorArray]]:
            rows = order[start : start + GROUP_READINGS]
            most = tf.minimum(budget // tf.maximum(sizes[start], 1), GROUP_READINGS)
            if self.reader.reads_per_choice:
                most //= tf.maximum(tf.reduce_max(tf.gather(texts.choice_counts, rows)), 1)
            rows = rows[: tf.maximum(most, 1)]
            results = self.together(texts.take(rows), tf.gather(left_out, rows))
            stores = {name: store.write(number, results[name]) for name, store in stores.items()}
            return number + 1, start + tf.size(rows), stores

        kinds: dict[str, tuple[tf.DType, list[int]]] = {
            "answer_index": (tf.int32, []),
            "probabilities": (tf.float32, [MAX_CHOICES]),
            "error": (tf.string, []),
        }
        if self.most_facts:
            kinds["facts"] = tf.string, [self.most_facts]
            kinds["fact_weights"] = tf.float32, [self.most_facts]
        stores = {
            name: tf.TensorArray(dtype, 0, True, element_shape=[None, *shape], infer_shape=False)
            for name, (dtype, shape) in kinds.items()
        }
        _, _, stores = tf.while_loop(
            lambda _, start, __: start < count, answer_group, (0, 0, stores), parallel_iterations=2
        )
        ranks = tf.math.invert_permutation(order)
        return {name: tf.gather(store.concat(), ranks) for name, store in stores.items()}

    def together(self, texts: Texts, left_out: tf.Tensor) -> Features:
        """With the whole batch as one group."""
        encodings: dict[int, tuple[Encoded, Features]] = {}
        members = []
        for run in self.runs:
            if id(run.featurizer) not in encodings:
                encoded = run.featurizer.encode(texts, left_out, self.annotated)
                encodings[id(run.featurizer)] = (
                    encoded,
                    run.featurizer.model_inputs(encoded.features),
                )
            encoded, inputs = encodings[id(run.featurizer)]
            members.append((encoded.features | inputs, run_model(run.model, inputs)))
        each = tf.stack([outputs["probabilities"] for _, outputs in members])
        answers, probabilities = combine(each, self.reader.votes)
        errors = encoded.faults()
        good = errors == ""
        padding = [[0, 0], [0, MAX_CHOICES - tf.shape(probabilities)[1]]]
        results = {
            "answer_index": tf.where(good, answers, -1),
            "probabilities": tf.pad(tf.where(good[:, None], probabilities, 0.0), padding),
            "error": errors,
        }
        if self.most_facts:
            own = texts if self.reader.takes_sentences else None
            facts, weights = [], []
            for run, (inputs, outputs) in zip(self.runs, members, strict=True):
                weighed = weigh_facts(self.reader, run, inputs, outputs, answers)
                numbers, top = strongest_facts(*weighed, self.most_facts)
                facts.append(
                    run.featurizer.fact_texts(tf.where(good[:, None], numbers, NO_FACT), own)
                )
                weights.append(tf.where(good[:, None], top, 0.0))
            # The evidence is that of the member most sure of the ensemble's answer.
            surest = tf.argmax(tf.gather(tf.transpose(each, [1, 2, 0]), answers, batch_dims=1), 1)
            results["facts"] = tf.gather(tf.stack(facts, 1), surest, batch_dims=1)
            results["fact_weights"] = tf.gather(tf.stack(weights, 1), surest, batch_dims=1)
        return results


def combine(probabilities: tf.Tensor, votes: bool) -> tuple[tf.Tensor, tf.Tensor]:
    """An ensemble's answers and mean probabilities, from `[members, batch, choices]`."""
    mean = tf.reduce_mean(probabilities, 0)
    merit = mean
    if votes:
        ballots = tf.reduce_sum(tf.one_hot(tf.argmax(probabilities, 2), tf.shape(mean)[1]), 0)
        merit = tf.where(ballots == tf.reduce_max(ballots, 1, keepdims=True), mean, -1.0)
    return tf.argmax(merit, 1, output_type=tf.int32), mean


def weigh_facts(
    reader: Reader, run: Trained, inputs: Features, outputs: Features, answers: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """`Reader.weigh_facts`, with the links of a model that has `FactLinks`."""
    facts, weights = reader.weigh_facts(run.config, inputs, outputs, answers)
    if "link_terms" not in outputs:
        return facts, weights
    return with_link_weights(facts, weights, inputs["links"], outputs["link_terms"])


def strongest_facts(facts: tf.Tensor, weights: tf.Tensor, most: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Each example's `most` heaviest facts, with a repeated fact's weights summed."""
    batch, width = tf.unstack(tf.shape(facts))
    places = true_places(facts != NO_FACT)
    listed, weights = (tf.gather(tf.reshape(part, [-1]), places) for part in (facts, weights))
    firsts, which = distinct(tf.stack([listed, places // width], 1))
    sums = tf.math.unsorted_segment_sum(weights, which, tf.size(firsts))
    merit = tf.tensor_scatter_nd_update(
        tf.fill([batch * width], -1.0), tf.gather(places, firsts)[:, None], sums
    )
    merit = tf.reshape(merit, [batch, width])
    top, columns = tf.math.top_k(tf.pad(merit, [[0, 0], [0, most]], constant_values=-1.0), most)
    chosen = tf.gather(tf.pad(facts, [[0, 0], [0, most]]), columns, batch_dims=1)
    return tf.where(top >= 0, chosen, NO_FACT), tf.maximum(top, 0.0)
