"""Sequences of vectors in the forms that are cheapest to project.

Every sequence is `[batch, versions, time, width]`. It has one version, shared by a question's
choices, or one for each choice.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import tensorflow as tf

from reader_core.ops import product

Words = dict[str, tf.Tensor]
"""`rows[index]`. In prediction there is a row for each word type, so each is projected once. In
training dropout makes every token its own row. Only the rows listed in `learning` need a gradient,
so it goes to their copy, `learned`, and `rows` takes none."""

Attended = dict[str, tf.Tensor]
"""`weights @ values`, not yet multiplied: in prediction the few values are projected first."""

Vectors: TypeAlias = tf.Tensor | Words


def dense(sequence: Vectors, training: bool) -> tf.Tensor:
    if not isinstance(sequence, dict):
        return sequence
    if not training:
        return tf.gather(sequence["rows"], sequence["index"])

    @tf.custom_gradient
    def rows(learned: tf.Tensor) -> tuple[tf.Tensor, Any]:
        return sequence["rows"], lambda upstream: tf.gather(upstream, sequence["learning"])

    return _arrange(rows(sequence["learned"]), sequence["index"])


def project(
    parts: Sequence[Vectors],
    kernel: tf.Tensor,
    bias: tf.Tensor,
    dtype: tf.DType,
    training: bool,
    activation: Callable[[tf.Tensor], tf.Tensor] = tf.identity,
) -> tf.Tensor:
    """`activation([parts] kernel + bias)` in `dtype`. Only the first part may be `Words`."""
    first = parts[0]
    if isinstance(first, dict) and not training:
        (words,) = parts
        rows = activation(tf.nn.bias_add(words["rows"] @ kernel, bias))
        return tf.gather(rows, words["index"])
    is_words = isinstance(first, dict)
    matrices = [
        part["rows"] if isinstance(part, dict) else tf.reshape(part, [-1, part.shape[-1]])
        for part in parts
    ]
    matrices = [tf.cast(matrix, dtype) for matrix in matrices]
    kernel, bias = tf.cast(kernel, dtype), tf.cast(bias, dtype)
    if is_words:
        rows = _product_of_words(first, matrices, kernel, bias)
    else:
        rows = tf.nn.bias_add(tf.concat(matrices, 1) @ kernel, bias)
    return _arrange(activation(rows), first["index"] if is_words else first)


def pairwise(
    left: tf.Tensor, right: tf.Tensor, dtype: tf.DType, transpose: bool = False
) -> tf.Tensor:
    """The matrix product of each version. A shared `right` is not copied for each choice."""
    if right.shape[1] != 1 or left.shape[1] == 1:
        return product(left, right, dtype, transpose_b=transpose)
    batch, _, _, width = tf.unstack(tf.shape(left))
    folded = product(tf.reshape(left, [batch, 1, -1, width]), right, dtype, transpose_b=transpose)
    columns = right.shape[2 if transpose else 3] or tf.shape(folded)[3]
    return tf.reshape(folded, [*leading_shape(left), columns])


def leading_shape(tensor: tf.Tensor) -> list[Any]:
    """Batch, versions and time, with a single version known when tracing."""
    shape = tf.shape(tensor)
    return [shape[0], tensor.shape[1] or shape[1], shape[2]]


def _arrange(rows: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    return tf.reshape(rows, [*leading_shape(like), rows.shape[-1]])


def _product_of_words(
    words: Words, matrices: list[tf.Tensor], kernel: tf.Tensor, bias: tf.Tensor
) -> tf.Tensor:
    """`[matrices] kernel + bias`, where the first matrix is the rows of `words`."""
    widths = [matrix.shape[1] for matrix in matrices]

    @tf.custom_gradient
    def multiply(
        kernel: tf.Tensor, bias: tf.Tensor, learned: tf.Tensor, *others: tf.Tensor
    ) -> tuple[tf.Tensor, Any]:
        joined = tf.concat([matrices[0], *others], 1)

        def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
            first, *blocks = tf.split(kernel, widths)
            return [
                tf.matmul(joined, upstream, transpose_a=True),
                tf.raw_ops.BiasAddGrad(out_backprop=upstream),
                product(
                    tf.gather(upstream, words["learning"]), first, kernel.dtype, transpose_b=True
                ),
                *(tf.matmul(upstream, block, transpose_b=True) for block in blocks),
            ]

        return tf.nn.bias_add(joined @ kernel, bias), gradient

    return multiply(kernel, bias, words["learned"], *matrices[1:])
