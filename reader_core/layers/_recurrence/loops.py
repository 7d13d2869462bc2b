"""Loop machinery for the recurrence, whose number of rows changes from block to block."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from reader_core.layers._recurrence.cells import Tensors


def scan(
    step: Callable[..., Any],
    state: Tensors,
    inputs: list[tf.Tensor],
    count: int,
    rolled: bool,
    reverse: bool = False,
    read_ahead: bool = False,
    stay_on_thread: bool = False,
) -> tuple[Tensors, list[tf.Tensor]]:
    """Runs `step` `count` times. Inputs and results are `[count * rows, width]`.

    Written out, it spares TensorFlow a loop's overhead; rolled, XLA compiles it faster.
    Without `read_ahead`, XLA fuses the slicing with the step, and may not vectorise that.
    Without `stay_on_thread`, it may move the loop to its pool, where the directions take turns.
    """
    order = slice(None, None, -1 if reverse else 1)
    if not rolled:
        records = []
        for columns in list(zip(*(tf.split(part, count) for part in inputs), strict=True))[order]:
            state, record = step(state, *columns)
            records.append(record)
        return state, [tf.concat(column[order], 0) for column in zip(*records, strict=True)]
    stacked = [tf.reshape(part, [count, -1, part.shape[1]]) for part in inputs]
    likes = step(state, *(part[0] for part in stacked))[1]

    def place(number: tf.Tensor | int) -> tf.Tensor:
        return count - 1 - number if reverse else number

    def read(number: tf.Tensor | int) -> list[tf.Tensor]:
        return [part[place(number)] for part in stacked]

    # XLA clamps the last read ahead, which is past the end.
    def body(
        number: tf.Tensor, state: Tensors, ahead: list[tf.Tensor], arrays: list[tf.TensorArray]
    ) -> tuple[Any, ...]:
        state, record = step(state, *(ahead or read(number)))
        pairs = zip(arrays, record, strict=True)
        arrays = [array.write(place(number), value) for array, value in pairs]
        # No output is above 1, but XLA must finish the step to know, and so has nothing to hand on.
        coming = number + (1 + tf.cast(state[0][0, 0] > 2, tf.int32) if stay_on_thread else 1)
        return number + 1, state, ahead and read(coming), arrays

    arrays = [tf.TensorArray(like.dtype, count, element_shape=like.shape) for like in likes]
    start = (0, state, read(0) if read_ahead else [], arrays)
    _, state, _, arrays = tf.while_loop(lambda number, *_: number < count, body, start)
    return state, [
        tf.reshape(array.stack(), [-1, like.shape[1]])
        for array, like in zip(arrays, likes, strict=True)
    ]


# A store holds a `[rows, width]` tensor for each block. Unlike a `tf.TensorArray`, it is a plain
# tensor, and can pass from the forward function to the backward one.
def new_store(dtype: tf.DType, blocks: tf.Tensor, width: int) -> tf.Tensor:
    return tf.raw_ops.TensorListReserve(
        element_shape=[-1, width], num_elements=blocks, element_dtype=dtype
    )


def write(stores: list[tf.Tensor], block: tf.Tensor, values: list[tf.Tensor]) -> list[tf.Tensor]:
    return [
        tf.raw_ops.TensorListSetItem(input_handle=store, index=block, item=value)
        for store, value in zip(stores, values, strict=True)
    ]


def read(store: tf.Tensor, block: tf.Tensor, dtype: tf.DType, width: int) -> tf.Tensor:
    value = tf.raw_ops.TensorListGetItem(
        input_handle=store, index=block, element_shape=[-1, width], element_dtype=dtype
    )
    return tf.ensure_shape(value, [None, width])


def join(store: tf.Tensor, dtype: tf.DType, width: int) -> tf.Tensor:
    joined, _ = tf.raw_ops.TensorListConcatV2(
        input_handle=store,
        element_shape=[-1, width],
        leading_dims=tf.zeros([0], tf.int64),
        element_dtype=dtype,
    )
    return tf.ensure_shape(joined, [None, width])


def any_rows(state: Tensors) -> Tensors:
    """Forgets the number of rows, which changes from block to block."""
    return tuple(
        tf.compat.v1.placeholder_with_default(part, [None, part.shape[1]]) for part in state
    )
