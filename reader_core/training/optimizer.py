"""Adam, AdamW and Adamax through TensorFlow's one-pass kernels, with clipping and averaging.

Keras's optimizers clip before they sum over replicas, and make a dozen passes over each weight.
"""

from collections.abc import Mapping

import keras
import tensorflow as tf
from keras.optimizers import schedules

from reader_core.config import TrainingConfig

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8
_FINAL_RATE = 0.05


def learning_rate(config: TrainingConfig, step: tf.Tensor, steps_per_epoch: int) -> tf.Tensor:
    """The rate for a step, counted from 0."""
    rate = tf.constant(config.learning_rate, tf.float32)
    for epoch in config.halving_epochs():
        rate *= schedules.PiecewiseConstantDecay([epoch * steps_per_epoch - 1], [1.0, 0.5])(step)
    if config.warmup_steps:
        rate *= schedules.PolynomialDecay(0.0, config.warmup_steps, 1.0)(step + 1)
    if config.decay_steps:
        rate *= schedules.CosineDecay(1.0, config.decay_steps, _FINAL_RATE)(step)
    return rate


class Optimizer:
    def __init__(self, config: TrainingConfig, weights: Mapping[str, keras.Variable]) -> None:
        self._config = config
        self._weights = {name: weight.value for name, weight in weights.items()}
        self._first, self._second = self._zeros(), self._zeros()
        self.averages = self._zeros() if config.average_decay else {}

    def state(self) -> dict[str, tf.Variable]:
        kinds = {"first": self._first, "second": self._second, "average": self.averages}
        return {f"{kind}.{name}": slot for kind in kinds for name, slot in kinds[kind].items()}

    def apply(self, gradients: Mapping[str, tf.Tensor], step: tf.Tensor, rate: tf.Tensor) -> None:
        """Sums the replicas' gradients, clips, and makes the same update on every replica."""
        config = self._config
        # Making a sparse gradient dense merges the rows of a repeated word.
        values = [tf.convert_to_tensor(gradient) for gradient in gradients.values()]
        values = tf.distribute.get_replica_context().all_reduce("SUM", values)
        if config.clip_value:
            values = [
                tf.clip_by_value(value, -config.clip_value, config.clip_value) for value in values
            ]
        if config.clip_norm:
            values = tf.clip_by_global_norm(values, config.clip_norm)[0]
        count = tf.cast(step, tf.float32) + 1
        for name, gradient in zip(gradients, values, strict=True):
            shared = {
                "var": self._weights[name].handle,
                "m": self._first[name].handle,
                "v": self._second[name].handle,
                "beta1_power": _BETA_1**count,
                "lr": rate,
                "beta1": _BETA_1,
                "beta2": _BETA_2,
                "epsilon": _EPSILON,
                "grad": gradient,
            }
            if config.optimizer == "adamw" and self._weights[name].shape.rank > 1:
                tf.raw_ops.ResourceApplyGradientDescent(
                    var=shared["var"], alpha=rate * config.weight_decay, delta=self._weights[name]
                )
            if config.optimizer == "adamax":
                tf.raw_ops.ResourceApplyAdaMax(**shared)
            else:
                tf.raw_ops.ResourceApplyAdam(beta2_power=_BETA_2**count, **shared)
        # Early on, the average leans on the latest weights; its first value is a plain copy.
        share = tf.maximum(1 - config.average_decay, 9 / (count + 8))
        for name, average in self.averages.items():
            gap = average - self._weights[name]
            tf.raw_ops.ResourceApplyGradientDescent(var=average.handle, alpha=share, delta=gap)

    def _zeros(self) -> dict[str, tf.Variable]:
        return {name: tf.Variable(tf.zeros(weight.shape)) for name, weight in self._weights.items()}
