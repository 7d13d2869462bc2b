"""The fast CPU recurrence: one direction of a GRU or LSTM, with its own backward pass.

Input projections are made before the loop and looked up by row, so that a word, or a passage
that several choices share, is projected once.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from reader_core.layers._recurrence import loops
from reader_core.layers._recurrence.cells import Cell, Tensors
from reader_core.layers._recurrence.packing import Packing, Sequences, pack
from reader_core.layers.control import loop

Operands = dict[str, tf.Tensor]
"""Everything that the recurrence is differentiable in.

table             [rows, gates]        projected inputs, bias included, in the products' dtype
recurrent_kernel  [hidden, gates]
recurrent_bias    [gates]              optional, like the rest
initial_state     [sequences, hidden]
extra             [sequences * time, width]   narrow inputs that are projected in the loop ...
extra_kernel      [width, gates]              ... by this
"""


class Schedule(NamedTuple):
    """How the loop is run. None of it changes the function computed."""

    cell: Cell
    block_steps: int
    compiled: bool = False
    """Whether XLA compiles the blocks, once for each number of rows."""
    one_question: bool = False

    @property
    def loop(self) -> Callable[..., Any]:
        return loop if self.compiled or self.one_question else tf.while_loop


def recur(
    schedule: Schedule, operands: Operands, sequences: Sequences, training: bool
) -> tf.Tensor:
    """The wanted outputs, `[wanted, hidden]`. They have a gradient in training only."""
    names = list(operands)

    @tf.custom_gradient
    def differentiable(*values: tf.Tensor) -> tuple[tf.Tensor, Callable[..., list[tf.Tensor]]]:
        fixed = dict(zip(names, map(tf.stop_gradient, values), strict=True))
        outputs, *kept = _traced(_forward, schedule, True)(fixed, sequences)

        def gradient(d_outputs: tf.Tensor) -> list[tf.Tensor]:
            gradients = _traced(_backward, schedule)(fixed, *kept, tf.convert_to_tensor(d_outputs))
            return [gradients[name] for name in names]

        return outputs, gradient

    if training:
        return differentiable(*operands.values())
    return _traced(_forward, schedule, False)(operands, sequences)[0]


def _forward(
    schedule: Schedule, save: bool, operands: Operands, sequences: Sequences
) -> tuple[Any, ...]:
    """The wanted outputs and, if asked, what `_backward` needs."""
    cell, steps = schedule.cell, schedule.block_steps
    packing = pack(sequences, steps, few_shapes=schedule.compiled and not save)
    dtype = operands["table"].dtype
    kernel = tf.cast(operands["recurrent_kernel"], dtype)
    hidden_dim = kernel.shape[0]
    blocks = tf.size(packing.block_rows)
    if extra := _read_extra(operands, packing):
        kernel = tf.concat([kernel, extra[1]], 0)
    run_block = _block(_forward_block, schedule, save)

    def body(block: tf.Tensor, state: Tensors, stores: list[tf.Tensor]) -> tuple[Any, ...]:
        rows, start = tf.gather(packing.block_rows, block), tf.gather(packing.block_starts, block)
        size = rows * steps
        inputs = [tf.gather(operands["table"], tf.slice(packing.table_rows, [start], [size]))]
        if extra:
            inputs.append(tf.slice(extra[0], [start, 0], [size, extra[1].shape[0]]))
        state = tuple(tf.slice(part, [0, 0], [rows, hidden_dim]) for part in state)
        state, values = run_block(inputs, state, kernel, operands.get("recurrent_bias"))
        return block + 1, state, loops.write(stores, block, values)

    state = (tf.zeros([tf.size(packing.order), hidden_dim]),) * cell.state_count
    if "initial_state" in operands:
        state = (tf.gather(operands["initial_state"], packing.order), *state[1:])
    dtypes = [tf.float32] + [dtype] * (cell.saved_count + 1 if save else 0)
    _, _, (outputs, *saved) = schedule.loop(
        lambda block, *_: block < blocks,
        body,
        (0, loops.any_rows(state), [loops.new_store(kind, blocks, hidden_dim) for kind in dtypes]),
    )
    wanted = tf.gather(loops.join(outputs, tf.float32, hidden_dim), packing.reads)
    return (wanted, packing, saved) if save else (wanted,)


def _forward_block(
    schedule: Schedule,
    save: bool,
    inputs: list[tf.Tensor],
    state: Tensors,
    kernel: tf.Tensor,
    bias: tf.Tensor | None,
) -> tuple[Tensors, list[tf.Tensor]]:
    """A block's last state; then its outputs and, if asked, what `_backward_block` needs."""

    def step(
        state: Tensors, gates: tf.Tensor, *extra: tf.Tensor
    ) -> tuple[Tensors, list[tf.Tensor]]:
        h = tf.cast(state[0], kernel.dtype)
        hidden_gates = _float((tf.concat([h, *extra], 1) if extra else h) @ kernel)
        if bias is not None:
            hidden_gates = tf.nn.bias_add(hidden_gates, bias)
        state, saved = schedule.cell.step(_float(gates), hidden_gates, state)
        kept = [h, *(tf.cast(value, kernel.dtype) for value in saved)] if save else []
        return state, [state[0], *kept]

    return loops.scan(
        step,
        state,
        inputs,
        schedule.block_steps,
        schedule.compiled,
        read_ahead=not save,
        stay_on_thread=not schedule.one_question,
    )


def _backward(
    schedule: Schedule,
    operands: Operands,
    packing: Packing,
    saved: list[tf.Tensor],
    d_wanted: tf.Tensor,
) -> Operands:
    """The loop carries only the state's gradient. Each weight's is one product after it."""
    cell, steps = schedule.cell, schedule.block_steps
    dtype = operands["table"].dtype
    transposed = tf.transpose(tf.cast(operands["recurrent_kernel"], dtype))
    gate_dim, hidden_dim = transposed.shape
    blocks = tf.size(packing.block_rows)
    d_outputs = tf.math.unsorted_segment_sum(d_wanted, packing.reads, packing.block_starts[-1])
    run_block = _block(_backward_block, schedule)
    # Going backward, a sequence joins at the block in which it ended.
    joining = packing.block_rows - tf.pad(packing.block_rows[1:], [[0, 1]])

    def body(block: tf.Tensor, d_state: Tensors, stores: list[tf.Tensor]) -> tuple[Any, ...]:
        rows, start = tf.gather(packing.block_rows, block), tf.gather(packing.block_starts, block)
        d_state, values = run_block(
            [loops.read(store, block, dtype, hidden_dim) for store in saved],
            tf.slice(d_outputs, [start, 0], [rows * steps, hidden_dim]),
            tuple(tf.pad(part, [[0, tf.gather(joining, block)], [0, 0]]) for part in d_state),
            transposed,
        )
        d_state = tuple(tf.ensure_shape(part, [None, hidden_dim]) for part in d_state)
        return block - 1, d_state, loops.write(stores, block, values)

    d_state = (tf.zeros([0, hidden_dim]),) * cell.state_count
    widths = [gate_dim, hidden_dim] if cell.scales_last_gate else [gate_dim]
    _, d_state, stores = schedule.loop(
        lambda block, *_: block >= 0,
        body,
        (
            blocks - 1,
            loops.any_rows(d_state),
            [loops.new_store(dtype, blocks, width) for width in widths],
        ),
    )
    d_gates = [loops.join(store, dtype, width) for store, width in zip(stores, widths, strict=True)]

    # A sorted segment sum is quicker than an unsorted one, and adds bfloat16 up in float32.
    order = tf.argsort(packing.table_rows, stable=True)
    rows, row_count = tf.gather(packing.table_rows, order), tf.shape(operands["table"])[0]
    sums = [tf.sparse.segment_sum(part, order, rows, num_segments=row_count) for part in d_gates]
    previous = loops.join(saved[0], dtype, hidden_dim)
    gradients = {
        "table": tf.concat([sums[0][:, :-hidden_dim], sums[1]], 1) if sums[1:] else sums[0],
        "recurrent_kernel": tf.matmul(previous, d_gates[0], transpose_a=True),
    }
    if "recurrent_bias" in operands:
        gradients["recurrent_bias"] = tf.raw_ops.BiasAddGrad(out_backprop=sums[0])
    if "initial_state" in operands:
        count = tf.shape(operands["initial_state"])[0]
        gradients["initial_state"] = tf.math.unsorted_segment_sum(d_state[0], packing.order, count)
    if extra := _read_extra(operands, packing):
        assert not cell.scales_last_gate
        d_read = _float(tf.matmul(d_gates[0], extra[1], transpose_b=True))
        count = tf.shape(operands["extra"])[0]
        gradients["extra"] = tf.math.unsorted_segment_sum(d_read, packing.places, count)
        gradients["extra_kernel"] = tf.matmul(extra[0], d_gates[0], transpose_a=True)
    return {name: tf.cast(gradients[name], operands[name].dtype) for name in operands}


def _backward_block(
    schedule: Schedule,
    saved: list[tf.Tensor],
    d_outputs: tf.Tensor,
    d_state: Tensors,
    transposed_kernel: tf.Tensor,
) -> tuple[Tensors, list[tf.Tensor]]:
    """Gradients of a block's first state, and of its gates as `Cell.gradient` gives them."""

    def step(d_state: Tensors, *inputs: tf.Tensor) -> tuple[Tensors, list[tf.Tensor]]:
        # Widened a step at a time, so that XLA fuses it with the arithmetic.
        d_output, h, *values = map(_float, inputs)
        d_state = (d_state[0] + d_output, *d_state[1:])
        d_gates, d_state = schedule.cell.gradient(tuple(values), h, d_state)
        rounded = [tf.cast(part, transposed_kernel.dtype) for part in d_gates]
        return (d_state[0] + _float(rounded[0] @ transposed_kernel), *d_state[1:]), rounded

    return loops.scan(
        step, d_state, [d_outputs, *saved], schedule.block_steps, schedule.compiled, reverse=True
    )


@functools.cache
def _traced(function: Callable[..., Any], *options: Any) -> Callable[..., Any]:
    """Cached, so that passes of one kind are traced once."""
    return tf.function(lambda *arguments: function(*options, *arguments), autograph=False)


@functools.cache
def _block(function: Callable[..., Any], schedule: Schedule, *options: bool) -> Callable[..., Any]:
    def bound(*arguments: Any) -> Any:
        return function(schedule, *options, *arguments)

    return tf.function(bound, jit_compile=True, autograph=False) if schedule.compiled else bound


def _read_extra(operands: Operands, packing: Packing) -> list[tf.Tensor]:
    if "extra" not in operands:
        return []
    parts = tf.gather(operands["extra"], packing.places), operands["extra_kernel"]
    return [tf.cast(part, operands["table"].dtype) for part in parts]


def _float(value: tf.Tensor) -> tf.Tensor:
    return tf.cast(value, tf.float32)
