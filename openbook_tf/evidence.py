"""What the open-book reader shows: the parts of the passage that it read, and the facts."""

import numpy as np
import tensorflow as tf

from reader_core.explaining.evidence import Evidence, Trace, UsedFact, words_of
from reader_core.explaining.explanation import WeightedText
from reader_core.text.featurizer import Features

_SHADING = "Words are shaded by their share of the decoder's attention to the passage."


def weigh_facts(inputs: Features, outputs: Features) -> tuple[tf.Tensor, tf.Tensor]:
    """The facts that were read, and each one's share of the decoder's attention to them."""
    holds = tf.one_hot(inputs["token_facts"] - 1, tf.shape(inputs["facts"])[1])
    weights = tf.reduce_sum(holds * outputs["attention"][:, :, None], 1)
    return inputs["facts"], weights / tf.maximum(tf.reduce_sum(weights, 1, keepdims=True), 1e-30)


def gather_evidence(trace: Trace) -> Evidence:
    return Evidence(_passage(trace), [UsedFact(*fact) for fact in trace.fact_attention.items()], [])


def _passage(trace: Trace) -> WeightedText:
    words = words_of(trace.tokens["passage"])
    numbers = trace.inputs["token_words"]
    weights = np.bincount(numbers, trace.outputs["attention"], len(words) + 1)[1:]
    shares = (weights / max(weights.sum(), 1e-30)).tolist()
    read = frozenset((numbers[numbers > 0] - 1).tolist())
    if len(read) == len(words):
        return WeightedText(_SHADING if words else "", words, shares, frozenset())
    caption = f"The passage is too long to read at once; the underlined parts were read. {_SHADING}"
    return WeightedText(caption, words, shares, read)
