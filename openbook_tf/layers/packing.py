"""Lets the encoder and the decoder spend nothing on padding, and work in bounded memory."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import tensorflow as tf

_ROW_MULTIPLE = 16
"""oneDNN builds a kernel for each new shape, so row counts are rounded up to this."""


class Packing(NamedTuple):
    """Between padded sequences, `[batch, length, ...]`, and their tokens as rows, `[rows, ...]`."""

    places: tf.Tensor  # [rows] each row's place in the flattened batch
    rows: tf.Tensor  # [batch, length] each place's row; any row, at padding

    @classmethod
    def of(cls, mask: tf.Tensor) -> Packing:
        flat = tf.reshape(mask, [-1])
        places = tf.cast(tf.where(flat)[:, 0], tf.int32)
        rows = tf.maximum(tf.cumsum(tf.cast(flat, tf.int32)) - 1, 0)
        spare = -tf.size(places) % _ROW_MULTIPLE
        return cls(tf.pad(places, [[0, spare]]), tf.reshape(rows, tf.shape(mask)))

    def pack(self, values: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.reshape(values, [-1, *values.shape[2:]]), self.places)

    def unpack(self, values: tf.Tensor) -> tf.Tensor:
        return tf.gather(values, self.rows)

    def by_head(self, count: int) -> HeadPacking:
        heads = tf.range(count)
        places = self.places[:, None] + heads * tf.size(self.rows)
        return HeadPacking(places, self.rows * count + heads[:, None, None])


class HeadPacking(NamedTuple):
    """Between `[heads, batch, length, head_dim]` and `[rows, heads · head_dim]`, in one copy."""

    places: tf.Tensor  # [rows, heads]
    rows: tf.Tensor  # [heads, batch, length]

    def pack(self, values: tf.Tensor) -> tf.Tensor:
        heads, _, _, head_dim = values.shape
        return tf.reshape(take(values, self.places, head_dim), [-1, heads * head_dim])

    def unpack(self, values: tf.Tensor) -> tf.Tensor:
        return take(values, self.rows, values.shape[-1] // self.rows.shape[0])


def take(values: tf.Tensor, numbers: tf.Tensor, width: int) -> tf.Tensor:
    """Vectors by their numbers, counting through `values` in steps of `width`."""
    return tf.gather(tf.reshape(values, [-1, width]), numbers)


def in_groups(
    compute: Callable[[tf.Tensor], Sequence[tf.Tensor]],
    order: tf.Tensor,
    sizes: tf.Tensor,
    budget: int,
    shapes: Sequence[Sequence[int | None]],
) -> list[tf.Tensor]:
    """Calls `compute` on a few example numbers at a time, and joins its float32 results.

    Examples are taken in `order`, while their count times their largest size is within `budget`.
    """
    count = tf.size(order)
    ordered_sizes = tf.gather(sizes, order)

    def step(
        number: tf.Tensor, start: tf.Tensor, stores: list[tf.TensorArray]
    ) -> tuple[tf.Tensor, tf.Tensor, list[tf.TensorArray]]:
        coming = ordered_sizes[start:]
        # The n-th example bars any group from reaching it that could not hold its like.
        numbers = tf.range(tf.size(coming))
        most = tf.reduce_min(tf.maximum(budget // tf.maximum(coming, 1), numbers))
        examples = order[start : start + tf.maximum(most, 1)]
        results = zip(stores, compute(examples), strict=True)
        return number + 1, start + tf.size(examples), [s.write(number, r) for s, r in results]

    stores = [
        tf.TensorArray(tf.float32, 0, True, element_shape=[None, *shape], infer_shape=False)
        for shape in shapes
    ]
    _, _, stores = tf.while_loop(
        lambda _, start, __: start < count, step, (0, 0, stores), parallel_iterations=1
    )
    ranks = tf.math.invert_permutation(order)
    return [tf.gather(store.concat(), ranks) for store in stores]


def lengths_of(mask: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(mask, tf.int32), 1)


def pad_to(values: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    """Lengthens the second axis with zeros."""
    widths = [[0, 0], [0, length - tf.shape(values)[1]]] + [[0, 0]] * (values.shape.rank - 2)
    return tf.pad(values, widths)
