"""TriAN's attention and output layers. A text is `[batch, versions, time, width]`."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from reader_core.layers.base import Layer, register
from reader_core.layers.execution import executing
from reader_core.layers.indexing import distinct, pad_to_round_size
from reader_core.layers.ops import affine, masked_softmax, product, shape_of


def _fan_in_uniform() -> keras.initializers.Initializer:
    """U(±1/√fan_in), as in the authors' program."""
    return keras.initializers.VarianceScaling(1 / 3, "fan_in", "uniform")


def once_for_each_word(function: Callable[[tf.Tensor], tf.Tensor], text: tf.Tensor) -> tf.Tensor:
    """`function(text)`, for a function of single vectors. Without dropout, most vectors repeat."""
    vectors = tf.reshape(text, [-1, text.shape[-1]])
    firsts, which = distinct(vectors)
    results = function(tf.gather(vectors, pad_to_round_size(firsts)))
    return tf.gather(results, tf.reshape(which, shape_of(text)[:-1]))


@register
class SequenceAttention(Layer):
    """Att_seq(u, {v_i}) = Σ_i softmax_i(ReLU(W u + b) · ReLU(W v_i + b)) v_i, for each u.

    Returns those sums, and the weights, `[batch, versions, time of u, time of v]`.
    """

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.kernel = self.add_weight((width, width), _fan_in_uniform(), name="kernel")
        self.bias = self.add_weight((width,), "zeros", name="bias")
        self.built = True

    def call(
        self, u: tf.Tensor, v: tf.Tensor, padding_mask: tf.Tensor, training: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        def project(vectors: tf.Tensor) -> tf.Tensor:
            return tf.nn.relu(affine(vectors, self.kernel.value, self.bias.value))

        queries, keys = (project(x) if training else once_for_each_word(project, x) for x in (u, v))
        weights = masked_softmax(product(queries, keys, transpose_b=True), padding_mask[:, :, None])
        return product(weights, v), weights

    def compute_output_spec(self, u: Any, v: Any, *_: Any, **__: Any) -> Any:
        leading = (None, 1 if u.shape[1] == v.shape[1] == 1 else None, None)
        return keras.KerasTensor((*leading, v.shape[-1])), keras.KerasTensor((*leading, None))


@register
class AttentionPooling(Layer):
    """Σ_i softmax_i(h_i · w) h_i. Self-attention learns w; with a `query`, w = W query.

    Returns the summary, `[batch, versions, 1, width]`, and the weights, `[batch, versions, time]`.
    """

    def build(self, h_shape: Any, query_shape: Any = None) -> None:
        shape = (h_shape[-1], 1) if query_shape is None else (query_shape[-1], h_shape[-1])
        self.kernel = self.add_weight(shape, _fan_in_uniform(), name="kernel")

    def call(
        self, h: tf.Tensor, padding_mask: tf.Tensor, query: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        with executing(precision="float32"):  # Rounding h would cost more than it saves.
            if query is None:
                scores = affine(h, self.kernel.value)
            else:
                scores = product(h, affine(query, self.kernel.value), transpose_b=True)
        weights = masked_softmax(scores[..., 0], padding_mask)
        return weights[:, :, None] @ h, weights

    def compute_output_spec(self, h: Any, *_: Any, **__: Any) -> Any:
        return keras.KerasTensor((*h.shape[:2], 1, h.shape[-1])), keras.KerasTensor(h.shape[:3])


@register
class BilinearOutput(Layer):
    """p' W3 a + q' W4 a, for each choice: `[batch, choices]`, from three summaries."""

    def build(self, p_shape: Any, q_shape: Any, a_shape: Any) -> None:
        self.w3 = self.add_weight((p_shape[-1], a_shape[-1]), _fan_in_uniform(), name="w3")
        self.w4 = self.add_weight((q_shape[-1], a_shape[-1]), _fan_in_uniform(), name="w4")

    def call(self, p: tf.Tensor, q: tf.Tensor, a: tf.Tensor) -> tf.Tensor:
        with executing(precision="float32"):
            return tf.reduce_sum((affine(p, self.w3.value) + affine(q, self.w4.value)) * a, [2, 3])

    def compute_output_spec(self, *_: Any) -> Any:
        return keras.KerasTensor((None, None))
