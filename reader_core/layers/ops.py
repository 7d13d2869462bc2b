"""Small differentiable operations for layers."""

from typing import Any

import tensorflow as tf

from reader_core.layers.execution import product_dtype

MASKED = -1e30
"""A score that softmax turns into exactly 0. Finite, so that no output is ever NaN."""


def product(left: tf.Tensor, right: tf.Tensor, **transposes: bool) -> tf.Tensor:
    """A matrix product made in `product_dtype`, returned as float32."""
    dtype = product_dtype()
    return tf.cast(tf.matmul(tf.cast(left, dtype), tf.cast(right, dtype), **transposes), tf.float32)


def affine(inputs: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor | None = None) -> tf.Tensor:
    """`inputs kernel + bias` along the last axis, made and left in `product_dtype`."""
    dtype = product_dtype()
    rows = tf.reshape(tf.cast(inputs, dtype), [-1, kernel.shape[0]]) @ tf.cast(kernel, dtype)
    if bias is not None:
        rows = tf.nn.bias_add(rows, tf.cast(bias, dtype))
    return tf.reshape(rows, [*shape_of(inputs)[:-1], kernel.shape[1]])


def shape_of(tensor: tf.Tensor) -> list[Any]:
    """Each axis's size: a number where tracing knows it, and else a tensor."""
    sizes = tf.unstack(tf.shape(tensor), tensor.shape.rank)
    return [known or size for known, size in zip(tensor.shape, sizes, strict=True)]


def masked_softmax(scores: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Softmax over the last axis where `mask` holds. A row with nothing to attend to is all 0."""
    keep = tf.cast(mask, tf.float32)
    return tf.nn.softmax(scores + (1.0 - keep) * MASKED) * keep


def softmax_losses(scores: tf.Tensor, correct: tf.Tensor) -> tf.Tensor:
    """Cross-entropy, where `correct` is 1 for each choice that counts as right."""
    return tf.reduce_logsumexp(scores, 1) - tf.reduce_max(tf.where(correct > 0, scores, MASKED), 1)
