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
    extra = [
        tf.cast(operands[name], dtype) for name in ("extra", "extra_kernel") if name in operands
    ]
    run_block = _bind(_forward_block, schedule, save)

    def body(block: tf.Tensor, state: Tensors, stores: list[tf.TensorArray]) -> tuple[Any, ...]:
        places, rows = _block_places(packing, block, steps)
        inputs = [tf.gather(operands["table"], tf.gather(table_rows, places))]
        if extra:
            inputs += [tf.gather(extra[0], places), extra[1]]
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
    steps = schedule.block_steps
    dtype = operands["table"].dtype
    transposed = tf.transpose(tf.cast(operands["recurrent_kernel"], dtype))
    hidden_dim = transposed.shape[1]
    d_outputs = tf.math.unsorted_segment_sum(d_wanted, packing.reads, packing.block_starts[-1])
    extra = [
        tf.cast(operands[name], dtype) for name in ("extra", "extra_kernel") if name in operands
    ]
    run_block = _bind(_backward_block, schedule, "recurrent_bias" in operands)

    def body(block: tf.Tensor, d_state: Tensors, sums: Operands) -> tuple[Any, ...]:
        places, rows = _block_places(packing, block, steps)
        start = tf.gather(packing.block_starts, block)
        d_state, d_gates, parts = run_block(
            [store.read(block) for store in saved],
            tf.slice(d_outputs, [start, 0], [rows * steps, hidden_dim]),
            tuple(tf.pad(part, [[0, rows - tf.shape(part)[0]], [0, 0]]) for part in d_state),
            transposed,
            [tf.gather(extra[0], places), extra[1]] if extra else [],
        )
        sums = dict(sums)
        read_rows = tf.gather(table_rows, places)[:, None]
        sums["table"] = tf.tensor_scatter_nd_add(sums["table"], read_rows, d_gates)
        if extra:
            d_extra = parts.pop("extra")
            sums["extra"] = tf.tensor_scatter_nd_add(sums["extra"], places[:, None], d_extra)
        for name, part in parts.items():
            sums[name] += part
        return block - 1, tuple(tf.ensure_shape(d, [None, hidden_dim]) for d in d_state), sums

    sums = {
        name: tf.zeros(tf.shape(value))
        for name, value in operands.items()
        if name != "initial_state"
    }
    d_state = (tf.zeros([packing.block_rows[-1], hidden_dim]),) * schedule.cell.state_count
    _, d_state, sums = tf.while_loop(
        lambda block, *_: block >= 0,
        body,
        (tf.size(packing.block_rows) - 1, _any_rows(d_state), sums),
    )
    if "initial_state" in operands:
        sequences = tf.shape(operands["initial_state"])[0]
        sums["initial_state"] = tf.math.unsorted_segment_sum(d_state[0], packing.order, sequences)
    return sums


def _backward_block(
    schedule: Schedule,
    has_bias: bool,
    saved: list[tf.Tensor],
    d_outputs: tf.Tensor,
    d_state: Tensors,
    transposed_kernel: tf.Tensor,
    extra: list[tf.Tensor],
) -> tuple[Tensors, tf.Tensor, Operands]:
    """Gradients of a block's first state, of its input gates, and of the other operands."""
    dtype = transposed_kernel.dtype
    columns = [tf.split(_float(value), schedule.block_steps) for value in [d_outputs, *saved]]
    input_parts: list[tf.Tensor] = []
    hidden_parts: list[tf.Tensor] = []
    for d_output, h, *values in reversed(list(zip(*columns, strict=True))):
        d_state = (d_state[0] + d_output, *d_state[1:])
        d_inputs, d_hidden, d_state = schedule.cell.gradient(tuple(values), h, d_state)
        d_hidden = tf.cast(d_hidden, dtype)
        d_state = (d_state[0] + _float(d_hidden @ transposed_kernel), *d_state[1:])
        input_parts.insert(0, d_inputs)
        hidden_parts.insert(0, d_hidden)
    d_inputs, d_hidden = tf.concat(input_parts, 0), tf.concat(hidden_parts, 0)
    parts = {"recurrent_kernel": tf.matmul(saved[0], d_hidden, transpose_a=True)}
    if has_bias:
        parts["recurrent_bias"] = tf.reduce_sum(_float(d_hidden), 0)
    if extra:
        rounded = tf.cast(d_inputs, dtype)
        parts["extra"] = tf.matmul(rounded, extra[1], transpose_b=True)
        parts["extra_kernel"] = tf.matmul(extra[0], rounded, transpose_a=True)
    return d_state, d_inputs, {name: _float(part) for name, part in parts.items()}


@functools.cache
def _bind(function: Callable[..., Any], schedule: Schedule, option: bool) -> Callable[..., Any]:
    """Cached, so that both directions share what XLA has compiled."""

    def bound(*arguments: Any) -> Any:
        return function(schedule, option, *arguments)

    return tf.function(bound, jit_compile=True, autograph=False) if schedule.compiled else bound


def _block_places(packing: Packing, block: tf.Tensor, steps: int) -> tuple[tf.Tensor, tf.Tensor]:
    rows = tf.gather(packing.block_rows, block)
    return tf.reshape(tf.slice(packing.places, [block * steps, 0], [steps, rows]), [-1]), rows


def _store(dtype: tf.DType, size: tf.Tensor, width: int) -> tf.TensorArray:
    return tf.TensorArray(dtype, size, element_shape=[None, width], infer_shape=False)


def _any_rows(state: Tensors) -> Tensors:
    """Forgets the number of rows, which changes from block to block."""
    return tuple(
        tf.compat.v1.placeholder_with_default(part, [None, part.shape[1]]) for part in state
    )


def _float(value: tf.Tensor) -> tf.Tensor:
    return tf.cast(value, tf.float32)
