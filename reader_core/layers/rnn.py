"""A bidirectional Keras GRU or LSTM: cuDNN on a GPU, the fast recurrence on a CPU."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from reader_core.layers._recurrence import cells
from reader_core.layers._recurrence.packing import Sequences
from reader_core.layers._recurrence.recurrence import Schedule, recur
from reader_core.layers.base import Layer, call_encoder, register
from reader_core.layers.execution import execution
from reader_core.layers.ops import affine

Wanted = tuple[tf.Tensor, tf.Tensor] | None
"""Sequence numbers and positions; None asks for each sequence's final states."""

_KINDS = {"gru": (keras.layers.GRU, cells.GRU), "lstm": (keras.layers.LSTM, cells.LSTM)}


@register
class BiRNN(Layer):
    """h = [RNN(x); RNN(reversed x)], with a `kind` of "gru" or "lstm".

    inputs `[batch, time, width]` and a right-padded mask give `[batch, time, 2 * hidden_dim]`.
    Outputs at padding are for the caller to mask. On a CPU, there is a gradient in training only.

    It holds two stock Keras layers, and runs either them or the fast recurrence on their weights.
    `long` tells the latter to expect passages, not phrases. `options` are for the stock layers'
    initializers and regularizers.
    """

    def __init__(
        self,
        kind: str,
        hidden_dim: int,
        long: bool = True,
        options: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.kind = kind
        self.hidden_dim = hidden_dim
        self.long = long
        self.options = options
        self.directions = [
            _KINDS[kind][0](hidden_dim, return_sequences=True, name=name, **options or {})
            for name in ("forward", "backward")
        ]
        self.supports_masking = True

    def build(self, input_shape: Any) -> None:
        for direction in self.directions:
            direction.build(input_shape)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return (*input_shape[:2], 2 * self.hidden_dim)

    def call(
        self, inputs: tf.Tensor, mask: tf.Tensor | None = None, training: bool = False
    ) -> tf.Tensor:
        batch, time, _ = tf.unstack(tf.shape(inputs))
        places = tf.range(batch * time)
        lengths = tf.fill([batch], time) if mask is None else lengths_of(mask)
        states = self.read_rows(
            tf.reshape(inputs, [-1, inputs.shape[-1]]),
            tf.reshape(places, [batch, time]),
            lengths,
            (places // time, places % time),
            training=training,
        )
        return tf.reshape(states, [batch, time, 2 * self.hidden_dim])

    # The rest is for layers that hold a BiRNN, and know which of its inputs repeat.

    def runs_stock_layers(self) -> bool:
        if execution().recurrence == "auto":
            return bool(tf.config.list_logical_devices("GPU"))
        return execution().recurrence == "keras"

    def input_weights(self) -> list[tuple[tf.Tensor, tf.Tensor]]:
        """Each direction's input kernel and bias."""
        weights = []
        for direction in self.directions:
            bias = tf.convert_to_tensor(direction.cell.bias)
            kernel = tf.convert_to_tensor(direction.cell.kernel)
            weights.append((kernel, bias[0] if bias.shape.rank == 2 else bias))
        return weights

    def read_rows(
        self,
        vectors: tf.Tensor,
        rows: tf.Tensor,
        lengths: tf.Tensor,
        wanted: Wanted,
        initial_state: tf.Tensor | None = None,
        *,
        training: bool,
    ) -> tf.Tensor:
        """The wanted outputs, `[wanted, 2 * hidden_dim]`, for the inputs `vectors[rows]`.

        rows `[sequences, time]`; initial_state `[sequences, 2 * hidden_dim]`, for a GRU.
        """
        if not self.runs_stock_layers():
            tables = [{"table": affine(vectors, *weights)} for weights in self.input_weights()]
            return self.read_projected(tables, rows, lengths, wanted, initial_state, training)
        inputs = tf.gather(vectors, rows)
        mask = tf.sequence_mask(lengths, tf.shape(rows)[1])
        outputs = []
        for reverse, direction in enumerate(self.directions):
            ordered = tf.reverse_sequence(inputs, lengths, 1, 0) if reverse else inputs
            state = None if initial_state is None else [tf.split(initial_state, 2, 1)[reverse]]
            states = call_encoder(direction, ordered, mask, training, initial_state=state)
            outputs.append(tf.gather_nd(states, tf.stack(_steps(lengths, wanted, reverse), 1)))
        return tf.concat(outputs, -1)

    def read_projected(
        self,
        projections: Sequence[dict[str, tf.Tensor]],
        rows: tf.Tensor,
        lengths: tf.Tensor,
        wanted: Wanted,
        initial_state: tf.Tensor | None,
        training: bool,
    ) -> tf.Tensor:
        """As `read_rows`, on the CPU, from each direction's inputs times its `input_weights`."""
        cell, long = _KINDS[self.kind][1], self.long and wanted is not None
        if execution().one_question:
            block_steps = 1 if wanted is None else 48 if long else 16
            schedule = Schedule(cell, block_steps, compiled=wanted is not None, one_question=True)
        elif long and projections[0]["table"].dtype == tf.bfloat16:
            # XLA fuses the casts to and from bfloat16, which TensorFlow makes a pass each.
            schedule = Schedule(cell, block_steps=16, compiled=True)
        else:
            schedule = Schedule(cell, block_steps=4 if long else 1)
        outputs = []
        for reverse, direction in enumerate(self.directions):
            operands = dict(projections[reverse])
            operands["recurrent_kernel"] = tf.convert_to_tensor(direction.cell.recurrent_kernel)
            if len(direction.cell.bias.shape) == 2:
                operands["recurrent_bias"] = tf.convert_to_tensor(direction.cell.bias)[1]
            if initial_state is not None:
                operands["initial_state"] = tf.split(initial_state, 2, 1)[reverse]
            steps = _steps(lengths, wanted, reverse)
            sequences = Sequences(rows, lengths, tf.constant(bool(reverse)), *steps)
            outputs.append(recur(schedule, operands, sequences, training))
        return tf.concat(outputs, -1)


def lengths_of(mask: tf.Tensor) -> tf.Tensor:
    """An empty sequence is read as one step long, as cuDNN requires."""
    return tf.maximum(tf.math.count_nonzero(mask, -1, dtype=tf.int32), 1)


def _steps(lengths: tf.Tensor, wanted: Wanted, reverse: int) -> tuple[tf.Tensor, tf.Tensor]:
    """The wanted outputs as sequence numbers, and steps in the direction of travel."""
    if wanted is None:
        return tf.range(tf.size(lengths)), lengths - 1
    sequences, positions = wanted
    last = tf.gather(lengths, sequences) - 1
    positions = tf.minimum(positions, last)
    return sequences, last - positions if reverse else positions
