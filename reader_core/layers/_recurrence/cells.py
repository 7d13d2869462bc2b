"""One step of Keras's GRU and LSTM between the matrix products, and its derivative."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

Tensors = tuple[tf.Tensor, ...]


class Cell(NamedTuple):
    """A recurrent cell whose state starts with its output `h`."""

    state_count: int
    saved_count: int
    scales_last_gate: bool
    step: Callable[[tf.Tensor, tf.Tensor, Tensors], tuple[Tensors, Tensors]]
    """(input gates, hidden gates, state) -> (next state, values saved for `gradient`)."""
    gradient: Callable[[Tensors, tf.Tensor, Tensors], tuple[Tensors, Tensors]]
    """(saved, previous h, d next state) -> (d gates, d state). The first of `d gates` is for the
    hidden gates. The input gates' is the same, but for a scaled last gate, which follows."""


def _gru_step(inputs: tf.Tensor, hidden: tf.Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
    input_z, input_r, input_n = tf.split(inputs, 3, axis=1)
    hidden_z, hidden_r, hidden_n = tf.split(hidden, 3, axis=1)
    z = tf.sigmoid(input_z + hidden_z)
    r = tf.sigmoid(input_r + hidden_r)
    n = tf.tanh(input_n + r * hidden_n)
    return (n + z * (state[0] - n),), (z, r, n, hidden_n)


def _gru_gradient(saved: Tensors, h: tf.Tensor, d_state: Tensors) -> tuple[Tensors, Tensors]:
    z, r, n, hidden_n = saved
    d_kept = d_state[0] * z
    d_n = tf.raw_ops.TanhGrad(y=n, dy=d_state[0] - d_kept)
    d_z = tf.raw_ops.SigmoidGrad(y=z, dy=d_state[0] * (h - n))
    d_r = tf.raw_ops.SigmoidGrad(y=r, dy=d_n * hidden_n)
    return (tf.concat([d_z, d_r, d_n * r], 1), d_n), (d_kept,)


def _lstm_step(inputs: tf.Tensor, hidden: tf.Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
    i, f, g, o = tf.split(inputs + hidden, 4, axis=1)
    i, f, g, o = tf.sigmoid(i), tf.sigmoid(f), tf.tanh(g), tf.sigmoid(o)
    c = f * state[1] + i * g
    squashed = tf.tanh(c)
    return (o * squashed, c), (i, f, g, o, squashed, state[1])


def _lstm_gradient(saved: Tensors, h: tf.Tensor, d_state: Tensors) -> tuple[Tensors, Tensors]:
    i, f, g, o, squashed, previous_c = saved
    d_c = d_state[1] + tf.raw_ops.TanhGrad(y=squashed, dy=d_state[0] * o)
    d_gates = tf.concat(
        [
            tf.raw_ops.SigmoidGrad(y=i, dy=d_c * g),
            tf.raw_ops.SigmoidGrad(y=f, dy=d_c * previous_c),
            tf.raw_ops.TanhGrad(y=g, dy=d_c * i),
            tf.raw_ops.SigmoidGrad(y=o, dy=d_state[0] * squashed),
        ],
        axis=1,
    )
    return (d_gates,), (tf.zeros_like(h), d_c * f)


GRU = Cell(1, 4, True, _gru_step, _gru_gradient)
LSTM = Cell(2, 6, False, _lstm_step, _lstm_gradient)
