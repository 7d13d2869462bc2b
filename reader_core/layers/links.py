"""Scores the facts that link a choice to the question. It is in neither paper."""

from typing import Any

import keras
import tensorflow as tf

from reader_core.layers.base import Layer, register

LINK_FEATURES = (
    "trusted",
    "negative",
    "choice_is_object",
    "node_in_choice",
    "choice_in_node",
    "phrase_in_question",
    "other_in_question",
    "other_words_in_question",
    "other_in_passage",
    "nearness",
    "rarity",
    "context",
    "recent",
)
"""Each is a whole number from 0 to 4. None says which words or which relation the fact holds, so
what is learned holds for any."""

LINK_SHAPES = {"links": (None, None), "link_features": (None, None, len(LINK_FEATURES))}


@register
class FactLinks(Layer):
    """logit_a + Σ_p MLP(features of link p of choice a), less that sum's mean over the choices.

    Trusted facts have an output unit of their own. Returns the new logits, `[batch, choices]`, and
    each link's term, `[batch, choices, links]`. With no links, the logits stay as they are.
    """

    def __init__(self, hidden_dim: int = 32, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.hidden_dim = hidden_dim
        self.hidden = keras.layers.Dense(hidden_dim, "relu")
        self.terms = keras.layers.Dense(2, kernel_initializer="zeros")

    def build(self, logits_shape: Any) -> None:
        self.hidden.build((None, len(LINK_FEATURES)))
        self.terms.build((None, self.hidden_dim))

    def call(
        self, logits: tf.Tensor, links: tf.Tensor, features: tf.Tensor, choice_mask: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        rows = tf.cast(tf.reshape(features, [-1, len(LINK_FEATURES)]), tf.float32)
        both = self.terms(self.hidden(rows))
        terms = tf.reshape(tf.where(rows[:, 0] > 0, both[:, 1], both[:, 0]), tf.shape(links))
        present = tf.cast(choice_mask, tf.float32)
        terms = tf.where(links > 0, terms, 0.0) * present[..., None]
        sums = tf.reduce_sum(terms, 2)
        mean = tf.reduce_sum(sums, 1) / tf.maximum(tf.reduce_sum(present, 1), 1)
        return logits + sums - mean[:, None], terms

    def compute_output_spec(self, *_: Any) -> Any:
        return keras.KerasTensor((None, None)), keras.KerasTensor((None, None, None))


def with_link_weights(
    facts: tf.Tensor, weights: tf.Tensor, links: tf.Tensor, terms: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Adds the links to facts that have attention weights. A link counts by the size of its term,
    against 1 for all the attention."""
    batch = tf.shape(facts)[0]
    sizes = tf.reshape(tf.abs(terms), [batch, -1])
    whole = 1 + tf.reduce_sum(sizes, 1, keepdims=True)
    return tf.concat([facts, tf.reshape(links, [batch, -1])], 1), tf.concat(
        [weights, sizes], 1
    ) / whole
