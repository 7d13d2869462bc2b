"""A bidirectional Keras GRU or LSTM: cuDNN on a GPU, the fast recurrence on a CPU."""

import contextlib
import contextvars
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import tensorflow as tf

from reader_core.recurrent import cells
from reader_core.recurrent.packing import Sequences
from reader_core.recurrent.recurrence import Operands, Schedule, recur

_KINDS = {"gru": (keras.layers.GRU, cells.GRU), "lstm": (keras.layers.LSTM, cells.LSTM)}
_ONE_QUESTION = contextvars.ContextVar("one_question", default=False)


@contextlib.contextmanager
def tracing_for_one_question() -> Iterator[None]:
    """Has XLA compile the loops. With a row or two, an op's overhead outweighs its work."""
    token = _ONE_QUESTION.set(True)
    try:
        yield
    finally:
        _ONE_QUESTION.reset(token)


class BidirectionalRNN(keras.layers.Layer):
    """Holds two stock Keras layers, and runs either them or the fast recurrence on their weights.

    A subclass says how its inputs are projected. Sequences are right-padded; an empty one is
    read as one step long, as cuDNN requires, and its outputs are for the caller to mask.
    """

    def __init__(
        self,
        kind: str,
        input_dim: int,
        hidden_dim: int,
        recurrence: str = "auto",
        precision: str = "float32",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.input_dim = input_dim
        self.hidden_dim = hidden_dim
        self.recurrence = recurrence
        self.precision = precision
        layer_type, self._cell = _KINDS[kind]
        self.directions = [
            layer_type(hidden_dim, return_sequences=True, name=name)
            for name in ("forward", "backward")
        ]
        for direction in self.directions:
            direction.build((None, None, input_dim))
        self.built = True

    def runs_stock_layers(self) -> bool:
        if self.recurrence == "auto":
            return bool(tf.config.list_logical_devices("GPU"))
        return self.recurrence == "keras"

    def input_weights(self) -> list[tuple[tf.Tensor, tf.Tensor]]:
        """Each direction's input kernel and bias."""
        weights = []
        for direction in self.directions:
            bias = tf.convert_to_tensor(direction.cell.bias)
            kernel = tf.convert_to_tensor(direction.cell.kernel)
            weights.append((kernel, bias[0] if bias.shape.rank == 2 else bias))
        return weights

    def run_stock(
        self,
        inputs: tf.Tensor,
        lengths: tf.Tensor,
        wanted: tuple[tf.Tensor, tf.Tensor] | None,
        initial_state: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """As `run_fast`, from `inputs` of `[sequences, time, input_dim]`."""
        lengths = tf.maximum(lengths, 1)
        mask = tf.sequence_mask(lengths, tf.shape(inputs)[1])
        outputs = []
        for reverse, direction in enumerate(self.directions):
            ordered = tf.reverse_sequence(inputs, lengths, 1, 0) if reverse else inputs
            state = None if initial_state is None else [tf.split(initial_state, 2, 1)[reverse]]
            with warnings.catch_warnings():
                # Keras honours the mask, and warns only that it does not pass it on.
                warnings.filterwarnings("ignore", "Layer .* was passed an input with a mask")
                states = direction(ordered, mask=mask, initial_state=state)
            outputs.append(tf.gather_nd(states, tf.stack(_steps(lengths, wanted, reverse), 1)))
        return tf.concat(outputs, -1)

    def run_fast(
        self,
        projections: Sequence[Operands],
        table_rows: tf.Tensor,
        lengths: tf.Tensor,
        wanted: tuple[tf.Tensor, tf.Tensor] | None,
        initial_state: tf.Tensor | None = None,
        *,
        long: bool,
        training: bool,
    ) -> tf.Tensor:
        """Both directions' outputs, `[wanted, 2 * hidden_dim]`.

        projections    each direction's projected inputs
        table_rows     [sequences, time] which row of the table each position reads
        wanted         sequence numbers and positions; None asks for each sequence's final states
        initial_state  [sequences, 2 * hidden_dim]
        """
        lengths = tf.maximum(lengths, 1)
        if _ONE_QUESTION.get() and wanted is not None:
            schedule = Schedule(self._cell, block_steps=48 if long else 16, compiled=True)
        elif long and projections[0]["table"].dtype == tf.bfloat16:
            # XLA fuses the casts to and from bfloat16, which TensorFlow makes a pass each.
            schedule = Schedule(self._cell, block_steps=16, compiled=True)
        else:
            schedule = Schedule(self._cell, block_steps=4 if long else 1)
        outputs = []
        for reverse, direction in enumerate(self.directions):
            operands = dict(projections[reverse])
            operands["recurrent_kernel"] = tf.convert_to_tensor(direction.cell.recurrent_kernel)
            if len(direction.cell.bias.shape) == 2:
                operands["recurrent_bias"] = tf.convert_to_tensor(direction.cell.bias)[1]
            if initial_state is not None:
                operands["initial_state"] = tf.split(initial_state, 2, 1)[reverse]
            steps = _steps(lengths, wanted, reverse)
            sequences = Sequences(table_rows, lengths, tf.constant(bool(reverse)), *steps)
            outputs.append(recur(schedule, operands, sequences, training))
        return tf.concat(outputs, -1)


def _steps(
    lengths: tf.Tensor, wanted: tuple[tf.Tensor, tf.Tensor] | None, reverse: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """The wanted outputs as sequence numbers, and steps in the direction of travel."""
    if wanted is None:
        return tf.range(tf.size(lengths)), lengths - 1
    sequences, positions = wanted
    last = tf.gather(lengths, sequences) - 1
    positions = tf.minimum(positions, last)
    return sequences, last - positions if reverse else positions
