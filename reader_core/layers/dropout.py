"""Dropout that is quick on a CPU."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from reader_core.layers.base import register

_LEAST_WIDTH = 64
"""Narrower tensors gain less than it costs to compile for their sizes."""


@register
class FastDropout(keras.layers.Dropout):
    """Draws its mask from a hash of each value's place, in one compiled pass, and stores none."""

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        is_narrow = inputs.shape[-1] < _LEAST_WIDTH
        if not training or not self.rate or is_narrow or tf.config.list_logical_devices("GPU"):
            return super().call(inputs, training)
        seed = tf.cast(self.seed_generator.next(), tf.uint32)

        def drop(values: Any) -> tf.Tensor:
            values = tf.convert_to_tensor(values)
            return tf.reshape(_drop(tf.reshape(values, [-1]), seed, self.rate), tf.shape(values))

        return tf.custom_gradient(lambda values: (drop(tf.stop_gradient(values)), drop))(inputs)


@tf.function(jit_compile=True, autograph=False, reduce_retracing=True)
def _drop(values: tf.Tensor, seed: tf.Tensor, rate: float) -> tf.Tensor:
    bits = (tf.cast(tf.range(tf.size(values)), tf.uint32) + seed[0]) * np.uint32(0x9E3779B1)
    for multiplier in (0x7FEB352D, 0x846CA68B):
        mixed = tf.bitwise.bitwise_xor(bits, tf.bitwise.right_shift(bits, 16))
        bits = (mixed + seed[1]) * np.uint32(multiplier)
    return tf.where(bits >= np.uint32(rate * 2**32), values * (1 / (1 - rate)), 0.0)
