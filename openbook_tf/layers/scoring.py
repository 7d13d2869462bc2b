"""From the decoder's token log-probabilities to a probability for each choice."""

from typing import Any

import keras
import tensorflow as tf

from reader_core.layers.base import Layer, register
from reader_core.layers.ops import MASKED, masked_softmax


@register
class ChoiceScores(Layer):
    """score(choice) = Σ log P(token) / length^`length_exponent`, over its tokens and its end.

    log_probabilities, target_choices: `[batch, targets]`, where choices count from 1.
    choice_mask and the result: `[batch, choices]`.
    """

    def __init__(self, length_exponent: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.length_exponent = length_exponent

    def call(
        self, log_probabilities: tf.Tensor, target_choices: tf.Tensor, choice_mask: tf.Tensor
    ) -> tf.Tensor:
        belongs = tf.one_hot(target_choices - 1, tf.shape(choice_mask)[1])
        lengths = tf.maximum(tf.reduce_sum(belongs, 1), 1.0)
        sums = tf.reduce_sum(belongs * log_probabilities[:, :, None], 1)
        return sums / lengths**self.length_exponent

    def compute_output_spec(self, *_: Any) -> keras.KerasTensor:
        return keras.KerasTensor((None, None))


@register
class CalibratedSoftmax(Layer):
    """P = softmax(scores / temperature) over the choices; all are `[batch, choices]`.

    Returns the masked scores as they came, so that the temperature has no part in training, and P.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.temperature = self.add_weight((), "ones", trainable=False, name="temperature")

    def call(self, scores: tf.Tensor, choice_mask: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        probabilities = masked_softmax(scores / self.temperature, choice_mask)
        return tf.where(choice_mask > 0, scores, MASKED), probabilities

    def compute_output_spec(self, *_: Any) -> tuple[keras.KerasTensor, keras.KerasTensor]:
        return keras.KerasTensor((None, None)), keras.KerasTensor((None, None))
