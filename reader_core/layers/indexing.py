"""Tables, ragged rows and sizes, for featurizers and layers."""

import numpy as np
import tensorflow as tf

_ROUND_SIZES = np.array(
    [
        1,
        2,
        *range(4, 32, 4),
        *(eighths << shift for shift in range(2, 28) for eighths in range(8, 16)),
    ],
    np.int32,
)


def constant(array: np.ndarray) -> tf.Variable:
    """Data that a graph refers to instead of copying, so tracing and exports stay quick."""
    dtype = tf.string if array.dtype == object else None
    with tf.device("CPU"):
        return tf.Variable(tf.convert_to_tensor(array, dtype), trainable=False)


def id_table(words: np.ndarray, missing: int = -1, first_id: int = 0) -> tf.lookup.StaticHashTable:
    """Looks up each word's place in `words`."""
    # A table cannot be empty, and no token holds a space.
    keys = tf.constant([*words, " "], tf.string)
    ids = tf.constant(np.append(np.arange(len(words)) + first_id, missing), tf.int32)
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, ids), missing)


def row_starts(rows: np.ndarray, count: int) -> np.ndarray:
    """Where each row begins, and the last one ends, once items are sorted by row."""
    return np.concatenate([[0], np.cumsum(np.bincount(rows, minlength=count))]).astype(np.int32)


def count_by(rows: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """How many items each of `count` rows has."""
    return tf.math.unsorted_segment_sum(tf.ones_like(rows), rows, count)


def spread(starts: tf.Tensor, lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The values and row ids of `tf.ragged.range`, in a fifth of the ops."""
    _, numbers = tf.raw_ops.RaggedRange(starts=starts, limits=starts + lengths, deltas=1)
    # Each range after the first raises the count at the place where it begins.
    begins = tf.math.unsorted_segment_sum(
        tf.ones_like(lengths), tf.cumsum(lengths), tf.size(numbers) + 1
    )
    return numbers, tf.cumsum(begins)[:-1]


def read_rows(starts: tf.Tensor, rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """`spread` over some rows of a ragged table."""
    first = tf.gather(starts, rows)
    return spread(first, tf.gather(starts, rows + 1) - first)


def round_size(size: tf.Tensor, sizes: np.ndarray = _ROUND_SIZES) -> tf.Tensor:
    """Rounds up by an eighth at most, or to a multiple of 4.

    oneDNN and XLA build a kernel for each new shape, which can take longer than running it.
    """
    places = tf.raw_ops.LowerBound(sorted_inputs=sizes[None], values=tf.reshape(size, [1, -1]))
    return tf.reshape(tf.gather(sizes, places), [-1] * size.shape.rank)


def pad_to_round_size(values: tf.Tensor, filler: int = 0) -> tf.Tensor:
    """Lengthens the last axis to a `round_size`."""
    size = tf.shape(values)[-1]
    widths = [[0, 0]] * (values.shape.rank - 1) + [[0, round_size(size) - size]]
    return tf.pad(values, widths, constant_values=filler)


def pad_rows(values: tf.Tensor, rows: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Items sorted by row as `[count, longest]`, padded with 0 or "", and at least one wide."""
    lengths = count_by(rows, count)
    ragged = tf.RaggedTensor.from_row_lengths(values, lengths, validate=False)
    return ragged.to_tensor(shape=tf.stack([count, tf.maximum(tf.reduce_max(lengths), 1)]))


def true_places(mask: tf.Tensor) -> tf.Tensor:
    """The flat indices at which `mask` holds."""
    return tf.cast(tf.reshape(tf.where(tf.reshape(mask, [-1])), [-1]), tf.int32)


def distinct(values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Where each distinct row first occurs, and which distinct row each row is."""
    if values.shape.rank > 1:
        values = tf.bitcast(tf.fingerprint(values), tf.int64)
    kept, which = tf.unique(values)
    return tf.math.unsorted_segment_min(tf.range(tf.size(which)), which, tf.size(kept)), which


def random_uniform(shape: tf.Tensor, seed: tf.Tensor, stream: int) -> tf.Tensor:
    """Draws that depend only on the step's seed and a stream number."""
    return tf.random.stateless_uniform(shape, tf.stack([seed, stream]), alg="philox")
