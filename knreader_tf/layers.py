"""The Knowledgeable Reader's memory and scoring layers."""

from typing import Any

import keras
import tensorflow as tf

from reader_core.layers.base import Layer, register
from reader_core.layers.ops import MASKED, masked_softmax, product


@register
class KeyValueMemory(Layer):
    """x⁺ = gamma x + (1 - gamma) Σ_p softmax_p(x · key_p) value_p, for each x in `queries`.

    queries: each `[batch, any, width]`; keys, values `[batch, facts, width]`. Returns each x⁺ and
    each attention, `[batch, any, facts]`. An empty memory adds nothing.
    """

    def __init__(self, gamma: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.gamma = gamma

    def call(
        self, queries: list[tf.Tensor], keys: tf.Tensor, values: tf.Tensor, fact_mask: tf.Tensor
    ) -> tuple[list[tf.Tensor], list[tf.Tensor]]:
        x = tf.concat(queries, 1)
        attention = masked_softmax(product(x, keys, transpose_b=True), fact_mask[:, None])
        enriched = self.gamma * x + product((1 - self.gamma) * attention, values)
        sizes = tf.stack([tf.shape(query)[1] for query in queries])
        parts = tf.split(enriched, sizes, 1, num=len(queries))
        parts = [tf.ensure_shape(part, (None, None, x.shape[-1])) for part in parts]
        return parts, tf.split(attention, sizes, 1, num=len(queries))

    def compute_output_spec(self, queries: Any, *_: Any) -> Any:
        return (
            [keras.KerasTensor(query.shape) for query in queries],
            [keras.KerasTensor((None, None, None)) for _ in queries],
        )


@register
class Interactions(Layer):
    """alpha_j = Σ_i w_i (question_i · story_i,j), with learned scalars w that start at 1.

    pairs: each (`[batch, mentions, width]`, `[batch, 1, width]`). Returns alpha,
    `[batch, mentions]`, and its terms, `[batch, mentions, pairs]`.
    """

    def build(self, pairs_shape: Any) -> None:
        self.w = self.add_weight((len(pairs_shape),), "ones", name="w")

    def call(self, pairs: list[list[tf.Tensor]]) -> tuple[tf.Tensor, tf.Tensor]:
        dots = [tf.matmul(story, question, transpose_b=True) for story, question in pairs]
        terms = tf.concat(dots, -1) * self.w
        return tf.reduce_sum(terms, -1), terms

    def compute_output_spec(self, pairs: Any) -> Any:
        return keras.KerasTensor((None, None)), keras.KerasTensor((None, None, len(pairs)))


@register
class AttentionSum(Layer):
    """Each candidate's logit, from alpha at the positions where it occurs.

    softmax="candidates":  P(a) = softmax_a(Σ_{j in a} alpha_j)
    softmax="positions":   P(a) = Σ_{j in a} softmax_j(alpha_j)

    alpha, mention_choices: `[batch, mentions]`, with choices numbered from 1. Returns log P, up
    to a constant, `[batch, choices]`; and softmax_j(alpha_j).
    """

    def __init__(self, softmax: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.softmax = softmax

    def call(
        self, alpha: tf.Tensor, mention_choices: tf.Tensor, choice_mask: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        is_of = mention_choices[:, None] == tf.range(tf.shape(choice_mask)[1])[:, None] + 1
        if self.softmax == "candidates":
            logits = tf.reduce_sum(tf.where(is_of, alpha[:, None], 0.0), -1)
        else:
            logits = tf.reduce_logsumexp(tf.where(is_of, alpha[:, None], MASKED), -1)
        return logits, masked_softmax(alpha, mention_choices > 0)

    def compute_output_spec(self, *_: Any) -> Any:
        return keras.KerasTensor((None, None)), keras.KerasTensor((None, None))
