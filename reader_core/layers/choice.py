"""A model's last layer."""

from typing import Any

import keras
import tensorflow as tf

from reader_core.layers.base import Layer, register
from reader_core.layers.ops import MASKED, masked_softmax


@register
class ChoiceSoftmax(Layer):
    """P = softmax(logits) over the choices that `choice_mask` holds; all are `[batch, choices]`.

    Returns a model's `scores`, which are the masked logits, and its `probabilities`. With
    `sigmoid`, those are each choice's own sigmoid, scaled to sum to 1.
    """

    def __init__(self, sigmoid: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sigmoid = sigmoid

    def call(self, logits: tf.Tensor, choice_mask: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        scaled = tf.math.log_sigmoid(logits) if self.sigmoid else logits
        return tf.where(choice_mask > 0, logits, MASKED), masked_softmax(scaled, choice_mask)

    def compute_output_spec(self, *_: Any) -> Any:
        return keras.KerasTensor((None, None)), keras.KerasTensor((None, None))
