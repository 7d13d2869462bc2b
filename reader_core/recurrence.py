"""The fast CPU recurrence: one direction of a GRU or LSTM, with its own backward pass.

Input projections are made before the loop and looked up by row, so that a word, or a passage
that several choices share, is projected once.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from reader_core.cells import Cell, Tensors
from reader_core.packing import Packing

Operands = dict[str, tf.Tensor]
"""Everything that the recurrence is differentiable in.

table             [rows, gates]     projected inputs, bias included, in the products' dtype
recurrent_kernel  [hidden, gates]
recurrent_bias    [gates]           optional
initial_state     [sequences, hidden]   optional
extra             [sequences * time, width]   optional narrow inputs, projected in the loop ...
extra_kernel      [width, gates]              ... by this
"""


class Schedule(NamedTuple):
    """How the loop is run. None of it changes the function computed."""

    cell: Cell
    block_steps: int
    compiled: bool


def recur(
    schedule: Schedule, operands: Operands, table_rows: tf.Tensor, packing: Packing, training: bool
) -> tf.Tensor:
    """The wanted outputs, `[wanted, hidden]`. `table_rows` is `[sequences * time]`."""
    if not training:
        return _forward(schedule, operands, table_rows, packing, save=False)[0]
    names = list(operands)

    @tf.custom_gradient
    def differentiable(*values: tf.Tensor) -> tuple[tf.Tensor, Callable[..., list[tf.Tensor]]]:
        fixed = dict(zip(names, map(tf.stop_gradient, values), strict=True))
        outputs, saved = _forward(schedule, fixed, table_rows, packing, save=True)

        def gradient(d_outputs: tf.Tensor) -> list[tf.Tensor]:
            gradients = _backward(schedule, fixed, table_rows, packing, saved, d_outputs)
            return [tf.cast(gradients[name], fixed[name].dtype) for name in names]

        return outputs, gradient

    return differentiable(*operands.values())


def _forward(
    schedule: Schedule, operands: Operands, table_rows: tf.Tensor, packing: Packing, save: bool
) -> tuple[tf.Tensor, list[tf.TensorArray]]:
    cell, steps = schedule.cell, schedule.block_steps
    dtype = operands["table"].dtype
    kernel = tf.cast(operands["recurrent_kernel"], dtype)
    hidden_dim = kernel.shape[0]
    blocks = tf.size(packing.block_rows)
    extra = _extra(operands)
    read_rows = tf.gather(table_rows, packing.places)
    read_extra = tf.gather(extra[0], packing.places) if extra else None
    run_block = _bind(_forward_block, schedule, save)

    def body(block: tf.Tensor, state: Tensors, stores: list[tf.TensorArray]) -> tuple[Any, ...]:
        rows, start = tf.gather(packing.block_rows, block), tf.gather(packing.block_starts, block)
        inputs = [tf.gather(operands["table"], tf.slice(read_rows, [start], [rows * steps]))]
        if extra:
            inputs += [
                tf.slice(read_extra, [start, 0], [rows * steps, extra[1].shape[0]]),
                extra[1],
            ]
        state = tuple(tf.slice(part, [0, 0], [rows, hidden_dim]) for part in state)
        state, values = run_block(inputs, state, kernel, operands.get("recurrent_bias"))
        stores = [store.write(block, value) for store, value in zip(stores, values, strict=True)]
        return block + 1, state, stores

    state = (tf.zeros([tf.size(packing.order), hidden_dim]),) * cell.state_count
    if "initial_state" in operands:
        state = (tf.gather(operands["initial_state"], packing.order), *state[1:])
    dtypes = [tf.float32] + [dtype] * (cell.saved_count + 1 if save else 0)
    stores = [_store(kind, blocks, hidden_dim) for kind in dtypes]
    _, _, (outputs, *saved) = tf.while_loop(
        lambda block, *_: block < blocks, body, (0, _any_rows(state), stores)
    )
    return tf.gather(outputs.concat(), packing.reads), saved


def _forward_block(
    schedule: Schedule,
    save: bool,
    inputs: list[tf.Tensor],
    state: Tensors,
    kernel: tf.Tensor,
    bias: tf.Tensor | None,
) -> tuple[Tensors, list[tf.Tensor]]:
    """A block's last state; then its outputs and, if asked, what `_backward_block` needs."""
    gates = _float(inputs[0])
    if len(inputs) > 1:
        gates += _float(inputs[1] @ inputs[2])
    records = []
    for step_gates in tf.split(gates, schedule.block_steps):
        h = tf.cast(state[0], kernel.dtype)
        hidden_gates = _float(h @ kernel)
        if bias is not None:
            hidden_gates = tf.nn.bias_add(hidden_gates, bias)
        state, saved = schedule.cell.step(step_gates, hidden_gates, state)
        kept = [h, *(tf.cast(value, kernel.dtype) for value in saved)] if save else []
        records.append([state[0], *kept])
    return state, [tf.concat(column, 0) for column in zip(*records, strict=True)]


def _backward(
    schedule: Schedule,
    operands: Operands,
    table_rows: tf.Tensor,
    packing: Packing,
    saved: list[tf.TensorArray],
    d_wanted: tf.Tensor,
) -> Operands:
    """The loop carries only the state's gradient. Each weight's is one product after it."""
    cell, steps = schedule.cell, schedule.block_steps
    dtype = operands["table"].dtype
    transposed = tf.transpose(tf.cast(operands["recurrent_kernel"], dtype))
    gate_dim, hidden_dim = transposed.shape
    blocks = tf.size(packing.block_rows)
    d_outputs = tf.math.unsorted_segment_sum(d_wanted, packing.reads, packing.block_starts[-1])
    run_block = _bind(_backward_block, schedule)

    def body(block: tf.Tensor, d_state: Tensors, stores: list[tf.TensorArray]) -> tuple[Any, ...]:
        rows, start = tf.gather(packing.block_rows, block), tf.gather(packing.block_starts, block)
        d_state, values = run_block(
            [store.read(block) for store in saved],
            tf.slice(d_outputs, [start, 0], [rows * steps, hidden_dim]),
            tuple(tf.pad(part, [[0, rows - tf.shape(part)[0]], [0, 0]]) for part in d_state),
            transposed,
        )
        stores = [store.write(block, value) for store, value in zip(stores, values, strict=True)]
        return block - 1, tuple(tf.ensure_shape(d, [None, hidden_dim]) for d in d_state), stores

    d_state = (tf.zeros([packing.block_rows[-1], hidden_dim]),) * cell.state_count
    widths = [gate_dim, hidden_dim] if cell.scales_last_gate else [gate_dim]
    _, d_state, stores = tf.while_loop(
        lambda block, *_: block >= 0,
        body,
        (blocks - 1, _any_rows(d_state), [_store(dtype, blocks, width) for width in widths]),
    )
    d_gates, *d_last_input = (store.concat() for store in stores)

    # A sorted segment sum is quicker than an unsorted one, and adds bfloat16 up in float32.
    read_rows = tf.gather(table_rows, packing.places)
    order = tf.argsort(read_rows, stable=True)
    sums = [
        tf.sparse.segment_sum(
            values, order, tf.gather(read_rows, order), num_segments=tf.shape(operands["table"])[0]
        )
        for values in (d_gates, *d_last_input)
    ]
    gradients = {
        "table": tf.concat([sums[0][:, :-hidden_dim], sums[1]], 1) if d_last_input else sums[0],
        "recurrent_kernel": tf.matmul(saved[0].concat(), d_gates, transpose_a=True),
    }
    if "recurrent_bias" in operands:
        gradients["recurrent_bias"] = tf.raw_ops.BiasAddGrad(out_backprop=sums[0])
    if "initial_state" in operands:
        count = tf.shape(operands["initial_state"])[0]
        gradients["initial_state"] = tf.math.unsorted_segment_sum(d_state[0], packing.order, count)
    if "extra" in operands:
        assert not cell.scales_last_gate
        extra, kernel = _extra(operands)
        d_read = _float(tf.matmul(d_gates, kernel, transpose_b=True))
        gradients["extra"] = tf.math.unsorted_segment_sum(
            d_read, packing.places, tf.shape(extra)[0]
        )
        read = tf.gather(extra, packing.places)
        gradients["extra_kernel"] = tf.matmul(read, d_gates, transpose_a=True)
    return gradients


def _backward_block(
    schedule: Schedule,
    saved: list[tf.Tensor],
    d_outputs: tf.Tensor,
    d_state: Tensors,
    transposed_kernel: tf.Tensor,
) -> tuple[Tensors, list[tf.Tensor]]:
    """Gradients of a block's first state, and of its gates as `Cell.gradient` gives them."""
    columns = [tf.split(value, schedule.block_steps) for value in [d_outputs, *saved]]
    records = []
    for step in reversed(list(zip(*columns, strict=True))):
        # Widened a step at a time, so that XLA fuses it with the arithmetic.
        d_output, h, *values = map(_float, step)
        d_state = (d_state[0] + d_output, *d_state[1:])
        d_gates, d_state = schedule.cell.gradient(tuple(values), h, d_state)
        records.append([tf.cast(part, transposed_kernel.dtype) for part in d_gates])
        d_state = (d_state[0] + _float(records[-1][0] @ transposed_kernel), *d_state[1:])
    return d_state, [tf.concat(column, 0) for column in zip(*reversed(records), strict=True)]


@functools.cache
def _bind(function: Callable[..., Any], schedule: Schedule, *options: bool) -> Callable[..., Any]:
    """Cached, so that both directions share what XLA has compiled."""

    def bound(*arguments: Any) -> Any:
        return function(schedule, *options, *arguments)

    return tf.function(bound, jit_compile=True, autograph=False) if schedule.compiled else bound


def _extra(operands: Operands) -> list[tf.Tensor]:
    names = ("extra", "extra_kernel") if "extra" in operands else ()
    return [tf.cast(operands[name], operands["table"].dtype) for name in names]


def _store(dtype: tf.DType, size: tf.Tensor, width: int) -> tf.TensorArray:
    return tf.TensorArray(
        dtype, size, clear_after_read=False, element_shape=[None, width], infer_shape=False
    )


def _any_rows(state: Tensors) -> Tensors:
    """Forgets the number of rows, which changes from block to block."""
    return tuple(
        tf.compat.v1.placeholder_with_default(part, [None, part.shape[1]]) for part in state
    )


def _float(value: tf.Tensor) -> tf.Tensor:
    return tf.cast(value, tf.float32)
