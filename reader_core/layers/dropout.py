"""Dropout that is quick on a CPU."""

from typing import Any

import keras
import tensorflow as tf

from reader_core.layers.base import Layer, register


@register
class ByteDropout(Layer):
    """As `keras.layers.Dropout`, from one random byte a value, which rounds `rate` to 1/256."""

    def __init__(self, rate: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate = rate
        self.seed_generator = keras.random.SeedGenerator()
        self.supports_masking = self.built = True

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        threshold = min(round(self.rate * 256), 255)
        if not training or not threshold:
            return inputs
        size = tf.size(inputs)
        words = tf.random.stateless_uniform(
            [(size + 3) // 4], self.seed_generator.next(), None, None, tf.int32, alg="philox"
        )
        noise = tf.reshape(tf.bitcast(words, tf.uint8), [-1])[:size]
        kept = tf.reshape(noise >= threshold, tf.shape(inputs))
        return inputs * (tf.cast(kept, inputs.dtype) * (256 / (256 - threshold)))

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape
