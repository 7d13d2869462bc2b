"""Lays sequences out so that a recurrence spends no work on padding."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from reader_core.layers.indexing import round_size, spread

_FEW_SIZES = np.array([1, 2, 4, 8, 16, 32, 64, 96, *2 ** np.arange(7, 31)], np.int32)


class Sequences(NamedTuple):
    """What one direction of a recurrence reads, and which of its outputs are wanted."""

    table_rows: tf.Tensor  # [sequences, time] the row of projected inputs for each position
    lengths: tf.Tensor  # [sequences] at least 1
    reverse: tf.Tensor  # a scalar, so that both directions are one traced function
    wanted_sequences: tf.Tensor  # [wanted]
    wanted_steps: tf.Tensor  # [wanted] counted in the direction of travel


class Packing(NamedTuple):
    """Sequences from longest to shortest, cut into blocks of steps.

    A block holds only the sequences still running at its first step. Steps are stored block
    after block, each one `[block_steps, block_rows]`.
    """

    order: tf.Tensor  # [rows] which sequence each packed row is
    places: tf.Tensor  # [stored] the flat index into `[sequences, time]` that each step reads
    table_rows: tf.Tensor  # [stored] and the table's row there
    block_rows: tf.Tensor  # [blocks]
    block_starts: tf.Tensor  # [blocks + 1] where each block's steps begin
    reads: tf.Tensor  # [wanted] where each wanted output is stored


def pack(sequences: Sequences, block_steps: int, few_shapes: bool) -> Packing:
    """Plans a pass that runs each sequence only as far as its last wanted step.

    Spare rows and steps read real inputs, and nothing reads their outputs, so the loop needs
    no mask. `few_shapes` spends more spare rows, so that there is less to compile.
    """
    table_rows, lengths, reverse, wanted_sequences, wanted_steps = sequences
    count, time = tf.unstack(tf.shape(table_rows))
    steps = tf.maximum(tf.math.unsorted_segment_max(wanted_steps, wanted_sequences, count), 0) + 1
    sorted_steps, order = tf.math.top_k(steps, count)
    rank = tf.math.invert_permutation(order)

    running = tf.searchsorted(-sorted_steps, -tf.range(0, tf.reduce_max(steps), block_steps))
    block_rows = round_size(running, _FEW_SIZES) if few_shapes else round_size(running)
    block_starts = tf.pad(tf.cumsum(block_rows * block_steps), [[1, 0]])
    order = tf.pad(order, [[0, tf.reduce_max(block_rows) - count]])

    step_rows = tf.reshape(tf.stack([block_rows] * block_steps, 1), [-1])
    rows, stored_steps = spread(tf.zeros_like(step_rows), step_rows)
    stored_sequences = tf.gather(order, rows)
    last = tf.gather(lengths, stored_sequences) - 1
    positions = tf.minimum(stored_steps, last)
    places = stored_sequences * time + tf.where(reverse, last - positions, positions)

    step_starts = tf.cumsum(step_rows, exclusive=True)
    reads = tf.gather(step_starts, wanted_steps) + tf.gather(rank, wanted_sequences)
    read_rows = tf.gather(tf.reshape(table_rows, [-1]), places)
    return Packing(order, places, read_rows, block_rows, block_starts, reads)
