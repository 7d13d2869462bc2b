"""TriAN's equation 3, as one layer so that its inputs need not be put together."""

import functools
from typing import Any

import keras
import tensorflow as tf

from reader_core.layers.base import Layer, call_encoder, encoder_width, register
from reader_core.layers.execution import product_dtype
from reader_core.layers.ops import affine, shape_of
from reader_core.layers.rnn import BiRNN, lengths_of
from trian_tf.layers import once_for_each_word


@register
class AttentiveEncoder(Layer):
    """h = encoder([u; dropout(Att_1(u, v_1)); dropout(Att_2(u, v_2)); ...; features]).

    texts, padding_masks: u, and then a v for each attention. An attention returns `weights @ v`
    and the weights. The encoder is any layer of `[sequences, time, width]`. Returns h and the
    attentions' weights.

    For an LSTM on a CPU, inputs that the choices share are projected once. In prediction each
    distinct word is too, and (weights v) W is worked out as weights (v W).
    """

    def __init__(
        self,
        attentions: list[keras.Layer],
        dropout: keras.Layer,
        encoder: keras.Layer,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.attentions = attentions
        self.dropout = dropout
        self.encoder = encoder

    def build(self, texts_shape: Any, features_shape: Any = ()) -> None:
        self.input_dim = sum(shape[-1] for shape in [*texts_shape, *(features_shape or ())])
        self._width = encoder_width(self.encoder, self.input_dim)

    def call(
        self,
        texts: list[tf.Tensor],
        padding_masks: list[tf.Tensor],
        features: list[tf.Tensor],
        training: bool = False,
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        u, *others = texts
        attended = [
            attention(u, v, mask, training=training)
            for attention, v, mask in zip(self.attentions, others, padding_masks[1:], strict=True)
        ]
        weights = [each for _, each in attended]
        parts = [u, *(self.dropout(sums, training=training) for sums, _ in attended), *features]
        shape = shape_of(next((part for part in parts if part.shape[1] != 1), u))[:3]
        mask = tf.reshape(tf.broadcast_to(padding_masks[0], shape), [-1, shape[2]])

        # The leading parts that have u's versions, and the rest.
        shared = next((n for n, x in enumerate(parts) if x.shape[1] != u.shape[1]), len(parts))
        is_lstm = isinstance(self.encoder, BiRNN) and self.encoder.kind == "lstm"
        if is_lstm and not self.encoder.runs_stock_layers() and shared >= len(texts):
            factors = None if training else list(zip(weights, others, strict=True))
            states = self._read_quickly(parts[:shared], parts[shared:], factors, shape, mask)
        else:
            states = call_encoder(self.encoder, _joined(parts, shape), mask, training)
        return tf.reshape(states, [*shape, self._width]), weights

    def compute_output_spec(self, texts: Any, padding_masks: Any, features: Any, **_: Any) -> Any:
        versions = 1 if all(part.shape[1] == 1 for part in [*texts, *features]) else None
        pairs = zip(self.attentions, texts[1:], padding_masks[1:], strict=True)
        weights = [attention(texts[0], v, mask)[1] for attention, v, mask in pairs]
        return keras.KerasTensor((None, versions, None, self._width)), weights

    def _read_quickly(
        self,
        shared: list[tf.Tensor],
        per_choice: list[tf.Tensor],
        factors: list[tuple[tf.Tensor, tf.Tensor]] | None,
        shape: list[Any],
        mask: tf.Tensor,
    ) -> tf.Tensor:
        """`factors` are each attention's weights and v; there are none in training."""
        widths = [part.shape[-1] for part in shared]
        joined = tf.concat([tf.cast(part, product_dtype()) for part in shared], -1)
        extra = _joined(per_choice, shape) if per_choice else None
        projections = []
        for kernel, bias in self.encoder.input_weights():
            kernel, extra_kernel = tf.split(kernel, [sum(widths), self.input_dim - sum(widths)])
            if factors is None:
                gates = affine(joined, kernel, bias)
            else:
                gates = _factored_affine(shared, factors, tf.split(kernel, widths), bias)
            projections.append({"table": tf.reshape(gates, [-1, kernel.shape[1]])})
            if extra is not None:
                projections[-1]["extra"] = tf.reshape(extra, [-1, extra.shape[-1]])
                projections[-1]["extra_kernel"] = extra_kernel
        table_shape = shape_of(shared[0])[:3]
        rows = tf.reshape(tf.range(tf.reduce_prod(table_shape)), table_shape)
        rows = tf.reshape(tf.broadcast_to(rows, shape), tf.shape(mask))
        places = tf.range(tf.size(mask))
        wanted = places // shape[2], places % shape[2]
        return self.encoder.read_projected(
            projections, rows, lengths_of(mask), wanted, None, training=factors is None
        )


def _joined(parts: list[tf.Tensor], shape: list[Any]) -> tf.Tensor:
    """`[batch * versions, time, all the widths]`."""
    joined = tf.concat([tf.broadcast_to(part, [*shape, part.shape[-1]]) for part in parts], -1)
    return tf.reshape(joined, [-1, shape[2], sum(part.shape[-1] for part in parts)])


def _factored_affine(
    parts: list[tf.Tensor],
    factors: list[tuple[tf.Tensor, tf.Tensor]],
    kernels: list[tf.Tensor],
    bias: tf.Tensor,
) -> tf.Tensor:
    """`[parts] kernel + bias`, where the parts after the first are `factors`, and then features."""
    gates = once_for_each_word(functools.partial(affine, kernel=kernels[0], bias=bias), parts[0])
    lefts, rights = [], []
    for number, (part, kernel) in enumerate(zip(parts[1:], kernels[1:], strict=True)):
        if number >= len(factors):
            lefts.append(part)
            copies = tf.broadcast_to(kernel, [tf.shape(part)[0], 1, *kernel.shape])
            rights.append(tf.cast(copies, gates.dtype))
        elif part.shape[1] == 1:
            lefts.append(factors[number][0])
            rights.append(affine(factors[number][1], kernel))
        else:  # A choice is shorter than what it attends to, so it is cheaper to mix first.
            gates += affine(part, kernel)
    if lefts:
        gates += tf.cast(tf.concat(lefts, -1), gates.dtype) @ tf.concat(rights, -2)
    return gates
