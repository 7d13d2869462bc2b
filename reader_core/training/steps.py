"""The `tf.data` pipelines of a training run, and the traced steps that consume them."""

import contextlib
from collections.abc import Iterator

import keras
import numpy as np
import tensorflow as tf

from reader_core.config import TrainingConfig
from reader_core.features.featurizer import WORD_EMBEDDING, Features, Featurizer
from reader_core.ops import run_model
from reader_core.reader import Reader
from reader_core.training.batching import BatchPlan
from reader_core.training.distribution import replica_share, total
from reader_core.training.examples import Examples
from reader_core.training.optimizer import Optimizer, learning_rate
from reader_core.weights import assign_all, named_weights, values_of

_EVALUATION_BATCH = 64


class Batches:
    """A data set as model inputs, with `correct` and each question's `units`."""

    def __init__(self, reader: Reader, featurizer: Featurizer, examples: Examples) -> None:
        self._featurizer = featurizer
        self._examples = examples
        self.digest = examples.digest
        self._units = examples.choice_counts if reader.reads_per_choice else np.ones(len(examples))

    def __len__(self) -> int:
        return len(self._examples)

    def plan(self, batch_size: int) -> BatchPlan:
        return BatchPlan(self._examples.passage_lengths, self._units.astype(int), batch_size)

    def for_training(self, config: TrainingConfig, first_step: int) -> tf.data.Dataset:
        def make(step: tf.Tensor, indices: tf.Tensor) -> Features:
            seed = tf.random.stateless_uniform(
                [], tf.stack([step, config.seed]), 0, 2**30, tf.int32, alg="philox"
            )
            return self._inputs(indices, seed)

        sampled = self.plan(config.batch_size).sampled(
            config.seed, config.length_jitter, first_step
        )
        return sampled.enumerate(first_step).map(make).prefetch(2)

    def for_evaluation(self) -> tf.data.Dataset:
        return (
            self.plan(_EVALUATION_BATCH).in_order().map(lambda indices: self._inputs(indices, None))
        )

    def _inputs(self, indices: tf.Tensor, seed: tf.Tensor | None) -> Features:
        features = self._examples.batch(indices)
        return {
            **self._featurizer.model_inputs(features, seed),
            "correct": features["correct"],
            "units": tf.gather(self._units.astype(np.float32), indices),
        }


class Steps:
    def __init__(
        self,
        reader: Reader,
        config: TrainingConfig,
        model: keras.Model,
        strategy: tf.distribute.Strategy,
        training: Batches,
    ) -> None:
        self._reader, self._config, self._model, self._strategy = reader, config, model, strategy
        self.per_epoch = len(training.plan(config.batch_size))
        self.weights = named_weights(model, trainable=True)
        self._without_vectors = {
            name: weight
            for name, weight in self.weights.items()
            if not (name.startswith(WORD_EMBEDDING) and name.endswith("table"))
        }
        with strategy.scope():
            self.optimizer = Optimizer(
                config, self.weights if config.embedding_steps else self._without_vectors
            )
        batch_spec = training.for_evaluation().element_spec
        scalar = tf.TensorSpec([], tf.float32)
        self._train = {
            vectors_learn: tf.function(
                self._training_step(self.weights if vectors_learn else self._without_vectors),
                input_signature=[batch_spec, tf.TensorSpec([], tf.int64), scalar, scalar],
                autograph=False,
            )
            for vectors_learn in (True, False)
        }
        self._count_correct = tf.function(
            self._correct, input_signature=[batch_spec], autograph=False
        )

    def train(self, batch: Features, step: int, stopping: bool = False) -> tuple[float, bool]:
        """Updates the weights. Returns the loss, and whether any worker is `stopping`."""
        config = self._config
        vectors_learn = config.embedding_steps < 0 or step < config.embedding_steps
        rate = learning_rate(config, step, self.per_epoch)
        loss, stops = self._train[vectors_learn](batch, step, rate, float(stopping)).numpy()
        return float(loss), bool(stops)

    def accuracy(self, batches: Batches) -> float:
        return sum(int(self._count_correct(batch)) for batch in batches.for_evaluation()) / len(
            batches
        )

    @contextlib.contextmanager
    def averaged(self) -> Iterator[None]:
        """Puts the weights' moving averages, if they are kept, into the model for a while."""
        swapped = {name: self.weights[name] for name in self.optimizer.averages}
        latest = values_of(swapped)
        assign_all(swapped, values_of(self.optimizer.averages), "the average")
        try:
            yield
        finally:
            assign_all(swapped, latest, "the model")

    def _training_step(self, weights: dict[str, keras.Variable]) -> object:
        def on_replica(
            batch: Features, step: tf.Tensor, rate: tf.Tensor, stop: tf.Tensor
        ) -> tf.Tensor:
            share, counts = replica_share(batch)
            with tf.GradientTape(watch_accessed_variables=False) as tape:
                variables = {name: weight.value for name, weight in weights.items()}
                tape.watch(variables)
                scores = run_model(self._model, share, training=True)["scores"]
                losses = self._reader.losses(self._config, share, scores)
                loss = counts * tf.reduce_sum(losses) / tf.reduce_sum(batch["units"])
            self.optimizer.apply(tape.gradient(loss, variables), step, rate)
            return tf.stack([loss, stop])

        def step(batch: Features, number: tf.Tensor, rate: tf.Tensor, stop: tf.Tensor) -> tf.Tensor:
            return total(
                self._strategy, self._strategy.run(on_replica, (batch, number, rate, stop))
            )

        return step

    def _correct(self, batch: Features) -> tf.Tensor:
        def on_replica(batch: Features) -> tf.Tensor:
            share, counts = replica_share(batch)
            answers = tf.argmax(run_model(self._model, share, training=False)["probabilities"], 1)
            right = tf.gather(share["correct"], answers, batch_dims=1)
            return counts * tf.cast(tf.reduce_sum(right), tf.float32)

        return total(self._strategy, self._strategy.run(on_replica, (batch,)))
