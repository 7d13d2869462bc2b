"""Small tensor operations that both readers' layers use."""

import zlib
from typing import Any

import keras
import tensorflow as tf

MASKED = -1e30
"""A score that softmax turns into exactly 0. Finite, so that no output is ever NaN."""


def product_dtype(precision: str, training: bool) -> tf.DType:
    """Matrix products may be rounded in training only; predictions are always float32."""
    return tf.as_dtype(precision) if training else tf.float32


def product(left: tf.Tensor, right: tf.Tensor, dtype: tf.DType, **transposes: bool) -> tf.Tensor:
    """A matrix product made in `dtype`, returned as float32."""
    result = tf.matmul(tf.cast(left, dtype), tf.cast(right, dtype), **transposes)
    return tf.cast(result, tf.float32)


def masked_softmax(scores: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Softmax over the last axis where `mask` holds. A row with nothing to attend to is all 0."""
    keep = tf.cast(mask, tf.float32)
    return tf.nn.softmax(scores + (1.0 - keep) * MASKED) * keep


def softmax_losses(scores: tf.Tensor, correct: tf.Tensor) -> tf.Tensor:
    """Cross-entropy, where `correct` is 1 for each spelling of the right choice."""
    return tf.reduce_logsumexp(scores, 1) - tf.reduce_max(tf.where(correct > 0, scores, MASKED), 1)


def take_rows(table: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """`tf.gather`, with a dense gradient in which repeated rows are summed."""

    @tf.custom_gradient
    def take(values: tf.Tensor) -> tuple[tf.Tensor, Any]:
        def gradient(upstream: tf.Tensor) -> tf.Tensor:
            return tf.math.unsorted_segment_sum(upstream, rows, tf.shape(values)[0])

        return tf.gather(values, rows), gradient

    return take(tf.convert_to_tensor(table))


def distinct(values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Where each distinct row first occurs, and which distinct row each row is."""
    if values.shape.rank == 1:
        kept, which = tf.unique(values)
    else:
        kept, which = tf.raw_ops.UniqueV2(x=values, axis=[0])
    return tf.math.unsorted_segment_min(tf.range(tf.size(which)), which, tf.shape(kept)[0]), which


def dropout(values: tf.Tensor, rate: float, seed: tf.Tensor, salt: str) -> tf.Tensor:
    if rate == 0:
        return values
    kept, scale = dropout_mask(tf.shape(values), rate, seed, salt)
    return values * (tf.cast(kept, values.dtype) * scale)


def dropout_mask(shape: Any, rate: float, seed: tf.Tensor, salt: str) -> tuple[tf.Tensor, float]:
    """Which values to keep, and their scale. One random byte each rounds `rate` to 1/256.

    `seed` is `[batch]`. The mask depends on it and on `salt` alone: there is no state to save.
    """
    threshold = min(round(rate * 256), 255)
    size = tf.reduce_prod(shape)
    words = tf.random.stateless_uniform(
        [(size + 3) // 4],
        tf.stack([seed[0], zlib.crc32(salt.encode()) >> 1]),
        minval=None,
        maxval=None,
        dtype=tf.int32,
        alg="philox",
    )
    noise = tf.reshape(tf.reshape(tf.bitcast(words, tf.uint8), [-1])[:size], shape)
    return noise >= threshold, 256 / (256 - threshold)


def run_model(
    model: keras.Model, inputs: dict[str, tf.Tensor], training: bool
) -> dict[str, tf.Tensor]:
    """Calls the model on those of a featurizer's inputs that it has not ablated."""
    return model({name: inputs[name] for name in model.input}, training=training)
