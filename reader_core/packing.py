"""Lays sequences out so that a recurrence spends no work on padding."""

from typing import NamedTuple

import tensorflow as tf

from reader_core.tensors import spread


class Packing(NamedTuple):
    """Sequences from longest to shortest, cut into blocks of steps.

    A block holds only the sequences still running at its first step. Outputs are stored block
    after block, each one `[block_steps, block_rows]`.
    """

    order: tf.Tensor  # [rows] which sequence each packed row is
    places: tf.Tensor  # [outputs] flat index into `[sequences, time]` that each step reads
    block_rows: tf.Tensor  # [blocks]
    block_starts: tf.Tensor  # [blocks + 1] where each block's outputs begin
    reads: tf.Tensor  # [wanted] where each wanted output is stored


def pack(
    lengths: tf.Tensor,
    time: tf.Tensor,
    wanted_sequences: tf.Tensor,
    wanted_steps: tf.Tensor,
    *,
    reverse: bool,
    block_steps: int,
    row_multiple: int,
) -> Packing:
    """Plans a pass that runs each sequence only as far as its last wanted step.

    Steps count in the direction of travel. Spare rows and steps read real inputs, and nothing
    reads their outputs, so the loop needs no mask.
    """
    count = tf.size(lengths)
    steps = tf.maximum(tf.math.unsorted_segment_max(wanted_steps, wanted_sequences, count), 0) + 1
    sorted_steps, order = tf.math.top_k(steps, count)
    rank = tf.math.invert_permutation(order)

    first_steps = tf.range(0, sorted_steps[0], block_steps)
    running = tf.searchsorted(-sorted_steps, -first_steps)
    block_rows = (running + row_multiple - 1) // row_multiple * row_multiple
    block_starts = tf.concat([[0], tf.cumsum(block_rows * block_steps)], 0)

    order = tf.pad(order, [[0, block_rows[0] - count]])
    rows, all_steps = spread(
        tf.zeros([tf.size(first_steps) * block_steps], tf.int32),
        tf.reshape(block_rows[:, None] + tf.zeros([block_steps], tf.int32), [-1]),
    )
    sequences = tf.gather(order, rows)
    last = tf.gather(lengths, sequences) - 1
    positions = tf.minimum(all_steps, last)
    places = sequences * time + (last - positions if reverse else positions)

    block = wanted_steps // block_steps
    reads = (
        tf.gather(block_starts, block)
        + wanted_steps % block_steps * tf.gather(block_rows, block)
        + tf.gather(rank, wanted_sequences)
    )
    return Packing(order, places, block_rows, block_starts, reads)
