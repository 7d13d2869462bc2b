"""The parts that T5's encoder and decoder share. All work on tokens as rows, `[tokens, width]`."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from openbook_tf.backbone import Architecture
from openbook_tf.layers.packing import HeadPacking
from reader_core.layers.base import Layer
from reader_core.layers.execution import product_dtype
from reader_core.layers.ops import MASKED

ADAPTER = "adapter"
"""How the names of the weights that learn begin."""


class Part(Layer):
    """Makes its weights at once, and leaves its inputs in the type that they come in."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.built = True

    def add_pretrained(self, name: str, shape: tuple[int, ...], dtype: tf.DType) -> keras.Variable:
        """A weight that the backbone fills, and that training leaves alone."""
        return self.add_weight(
            shape, "zeros", dtype.name, trainable=False, autocast=False, name=name
        )


class Projection(Part):
    """x Wᵀ, plus x Aᵀ Bᵀ if `rank` is not 0 (LoRA; Hu et al., 2021). Only A and B learn.

    W is kept in the type of its products, so that no call has to convert it.
    """

    def __init__(self, input_dim: int, output_dim: int, rank: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rank = rank
        self.merged = False
        self.kernel = self.add_pretrained("kernel", (output_dim, input_dim), product_dtype())
        if rank:
            limit = input_dim**-0.5
            uniform = keras.initializers.RandomUniform(-limit, limit)
            self.down = self.add_weight((rank, input_dim), uniform, name=f"{ADAPTER}_down")
            self.up = self.add_weight((output_dim, rank), "zeros", name=f"{ADAPTER}_up")

    def call(self, x: tf.Tensor) -> tf.Tensor:
        y = product(x, self.kernel, transpose_b=True)
        if self.rank and not self.merged:
            y += product(product(x, self.down, transpose_b=True), self.up, transpose_b=True)
        return y

    def load(self, kernel: np.ndarray, merge: bool) -> None:
        """With `merge`, the adapter goes into W, where it costs no time but cannot learn."""
        self.merged = merge and bool(self.rank)
        values = tf.cast(kernel, tf.float32)
        if self.merged:
            # Added before rounding: much of the adapter is finer than bfloat16's steps in W.
            values += tf.matmul(self.up, self.down)
        self.kernel.assign(tf.cast(values, self.kernel.dtype))


class RMSNorm(Part):
    """g x / sqrt(mean(x²) + epsilon), in the type of the products that follow it."""

    def __init__(self, architecture: Architecture, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.epsilon = architecture.epsilon
        self.scale = self.add_pretrained("scale", (architecture.hidden_dim,), tf.float32)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        mean_square = tf.reduce_mean(tf.square(x), -1, keepdims=True)
        return tf.cast(x * tf.math.rsqrt(mean_square + self.epsilon) * self.scale, product_dtype())


class FeedForward(Part):
    """x + W_out (gelu(W_gate n) · W_in n), where n = RMSNorm(x)."""

    def __init__(self, architecture: Architecture, rank: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        narrow, wide = architecture.hidden_dim, architecture.intermediate_dim
        self.norm = RMSNorm(architecture)
        self.gate = Projection(narrow, wide, rank, name=f"{self.name}_gate")
        self.expand = Projection(narrow, wide, rank, name=f"{self.name}_expand")
        self.contract = Projection(wide, narrow, rank, name=f"{self.name}_contract")
        # oneDNN computes GELU inside the product before it, but only after a bias in a variable.
        self.zero_bias = self.add_pretrained("zero_bias", (wide,), product_dtype())

    def call(self, x: tf.Tensor) -> tf.Tensor:
        n = self.norm.call(x)
        gate = tf.nn.bias_add(self.gate.call(n), tf.cast(self.zero_bias, n.dtype))
        # Flattened, or Grappler reorders the factors, and oneDNN no longer finds the GELU.
        gate = tf.reshape(tf.nn.gelu(gate, approximate=True), [-1])
        hidden = tf.reshape(
            gate * tf.reshape(self.expand.call(n), [-1]), [-1, *self.zero_bias.shape]
        )
        return x + tf.cast(self.contract.call(hidden), x.dtype)


class Attention(Part):
    """The weights of multi-head attention. T5 does not scale its scores."""

    def __init__(self, architecture: Architecture, rank: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_heads, self.head_dim = architecture.num_heads, architecture.head_dim
        outer, inner = architecture.hidden_dim, self.num_heads * self.head_dim
        self.norm = RMSNorm(architecture)
        self.query = Projection(outer, inner, rank, name=f"{self.name}_query")
        self.key = Projection(outer, inner, rank, name=f"{self.name}_key")
        self.value = Projection(outer, inner, rank, name=f"{self.name}_value")
        self.out = Projection(inner, outer, rank, name=f"{self.name}_out")


class SelfAttention(Attention):
    """x + W_out softmax(q kᵀ + bias) v, where q, k and v are projections of RMSNorm(x).

    bias: `[heads, batch, length, length]`, for the sequences that `packing` describes. The scores
    are made in its type.
    """

    def call(self, x: tf.Tensor, packing: HeadPacking, bias: tf.Tensor) -> tf.Tensor:
        n = self.norm.call(x)
        q, k, v = (
            packing.unpack(projection.call(n)) for projection in (self.query, self.key, self.value)
        )
        scores = tf.matmul(tf.cast(q, bias.dtype), tf.cast(k, bias.dtype), transpose_b=True)
        weights = tf.nn.softmax(scores + bias)
        return x + tf.cast(self.out.call(packing.pack(product(weights, v))), x.dtype)


class PositionBias(Part):
    """Each head's learned score for the distance from a query to a key, and -∞ where it is hidden.

    positions: `[batch, length]`. visible: `[batch, queries, keys]`.
    Returns `[heads, batch, queries, keys]`.
    """

    def __init__(self, architecture: Architecture, bidirectional: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.max_distance = architecture.max_distance
        self.buckets = distance_buckets(architecture.num_buckets, self.max_distance, bidirectional)
        shape = (architecture.num_buckets, architecture.num_heads)
        self.scores = self.add_pretrained("scores", shape, tf.float32)

    def call(self, positions: tf.Tensor, visible: tf.Tensor, training: bool = False) -> tf.Tensor:
        by_distance = tf.transpose(tf.gather(self.scores, self.buckets))
        table = tf.pad(by_distance, [[0, 0], [0, 1]], constant_values=MASKED)
        distances = positions[:, None, :] - positions[:, :, None]
        columns = tf.clip_by_value(distances + self.max_distance, 0, 2 * self.max_distance)
        columns = tf.where(visible, columns, len(self.buckets))
        # T5's scores are large, so rounding them moves answers. Training does, to save memory.
        dtype = product_dtype() if training else tf.float32
        return tf.gather(tf.cast(table, dtype), columns, axis=1)


def distance_buckets(count: int, max_distance: int, bidirectional: bool) -> np.ndarray:
    """The bucket of each distance from -max_distance to max_distance: exact nearby, then wider."""
    distances = np.arange(-max_distance, max_distance + 1)
    if bidirectional:
        count //= 2
        first, sizes = count * (distances > 0), np.abs(distances)
    else:
        first, sizes = np.zeros_like(distances), np.maximum(-distances, 0)
    exact = count // 2
    growth = np.log(np.maximum(sizes, exact) / exact) / math.log(max_distance / exact)
    # The small term keeps a distance on a bucket's edge from rounding down.
    wide = np.minimum(exact + (growth * (count - exact) + 1e-6).astype(int), count - 1)
    return (first + np.where(sizes < exact, sizes, wide)).astype(np.int32)


def hiding(visible: tf.Tensor) -> tf.Tensor:
    """What to add to scores so that softmax gives 0 wherever `visible` is false."""
    return tf.cast(tf.where(visible, 0.0, MASKED), product_dtype())


def product(left: tf.Tensor, right: tf.Tensor, **transposes: bool) -> tf.Tensor:
    dtype = product_dtype()
    left, right = (tf.cast(tf.convert_to_tensor(side), dtype) for side in (left, right))
    return tf.matmul(left, right, **transposes)
