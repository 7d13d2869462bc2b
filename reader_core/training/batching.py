"""Sorts examples by length, cuts them into batches, and samples the batches at random."""

import numpy as np
import tensorflow as tf

from reader_core.config import TrainingConfig
from reader_core.reader import Reader
from reader_core.text.chunks import TOKENS_PER_UNIT, cut_batches
from reader_core.text.featurizer import Features, Featurizer
from reader_core.training.examples import Examples

_EVALUATION_BATCH = 64


class BatchPlan:
    """Which examples make up each batch. A step's batch depends only on the seed and the step."""

    def __init__(
        self, lengths: np.ndarray, units: np.ndarray, batch_size: int, tokens: int = TOKENS_PER_UNIT
    ) -> None:
        self._lengths = lengths.astype(np.float32)
        order = np.argsort(lengths, kind="stable")
        self._cuts = cut_batches(lengths[order].tolist(), units[order].tolist(), batch_size, tokens)

    def __len__(self) -> int:
        return len(self._cuts) - 1

    def in_order(self) -> tf.data.Dataset:
        return tf.data.Dataset.from_tensor_slices(self._cut(self._lengths))

    def sampled(self, seed: int, jitter: float, first_step: int) -> tf.data.Dataset:
        """Epoch after epoch, each with every batch once, in an order of its own."""

        def epoch_batches(epoch: tf.Tensor) -> tf.data.Dataset:
            noise_seed, order_seed = tf.unstack(tf.random.split(tf.stack([seed, epoch]), 2))
            noise = tf.random.stateless_uniform(self._lengths.shape, noise_seed, -1, 1)
            batches = self._cut(self._lengths * (1 + jitter * noise))
            order = tf.argsort(tf.random.stateless_uniform([len(self)], order_seed))
            return tf.data.Dataset.from_tensor_slices(tf.gather(batches, order))

        first_epoch, skipped = divmod(first_step, len(self))
        return tf.data.Dataset.counter(first_epoch).flat_map(epoch_batches).skip(skipped)

    def _cut(self, keys: tf.Tensor) -> tf.RaggedTensor:
        return tf.RaggedTensor.from_row_splits(tf.argsort(keys, stable=True), self._cuts)


class Batches:
    """A data set as model inputs, with `correct` and each question's `units`."""

    def __init__(self, reader: Reader, featurizer: Featurizer, examples: Examples) -> None:
        self._featurizer = featurizer
        self._examples = examples
        self._tokens = reader.tokens_per_unit or TOKENS_PER_UNIT
        self._units = examples.choice_counts if reader.reads_per_choice else np.ones(len(examples))

    def __len__(self) -> int:
        return len(self._examples)

    def plan(self, batch_size: int) -> BatchPlan:
        lengths = self._examples.passage_lengths
        return BatchPlan(lengths, self._units.astype(int), batch_size, self._tokens)

    def for_training(self, config: TrainingConfig, first_step: int) -> tf.data.Dataset:
        def make(step: tf.Tensor, indices: tf.Tensor) -> Features:
            seed = tf.random.stateless_uniform(
                [], tf.stack([step, config.seed]), 0, 2**30, tf.int32, alg="philox"
            )
            return self.inputs(indices, seed)

        plan = self.plan(config.batch_size)
        sampled = plan.sampled(config.seed, config.length_jitter, first_step)
        return sampled.enumerate(first_step).map(make).prefetch(2)

    def for_evaluation(self) -> tf.data.Dataset:
        return self.plan(_EVALUATION_BATCH).in_order().map(lambda indices: self.inputs(indices))

    def inputs(self, indices: tf.Tensor, seed: tf.Tensor | None = None) -> Features:
        features = self._examples.batch(indices)
        return {
            **self._featurizer.model_inputs(features, seed),
            "correct": features["correct"],
            "units": tf.gather(self._units.astype(np.float32), indices),
        }
