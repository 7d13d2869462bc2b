"""The traced steps of training and evaluation."""

import contextlib
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from command_line.errors import UserError
from data_utils.records import MAX_CHOICES
from reader_core.layers.base import run_model
from reader_core.layers.execution import executing
from reader_core.layers.ops import MASKED
from reader_core.reader import Reader
from reader_core.runs.opening import Trained
from reader_core.runs.weights import assign_all, stored_weights, values_of, variable_ids
from reader_core.runtime import resolve_precision
from reader_core.text.featurizer import Features
from reader_core.training.batching import Batches
from reader_core.training.distribution import choose_strategy, replica_share
from reader_core.training.optimizer import Optimizer, learning_rate


class Steps:
    def __init__(self, reader: Reader, start: Trained, training: Batches) -> None:
        config, model, strategy = start.config, start.model, choose_strategy()
        self._reader, self._config, self._model, self._strategy = reader, config, model, strategy
        self._embeddings = reader.embeddings(config, start.vocabulary, model)
        self.per_epoch = len(training.plan(config.batch_size))
        stored = stored_weights(reader, model)
        self.weights = {name: weight for name, weight in stored.items() if weight.trainable}
        self.frozen = {name: weight for name, weight in stored.items() if not weight.trainable}
        chosen = set(config.train_only.replace(",", " ").split())
        layers = {name: name.partition(".")[0] for name in self.weights}
        if chosen - (known := set(layers.values())):
            raise UserError(f"--train_only must name some of: {', '.join(sorted(known))}")
        self._chosen = [name for name, layer in layers.items() if layer in chosen or not chosen]
        with strategy.scope():
            self.optimizer = Optimizer(config, {n: self.weights[n] for n in self._learning(0)})
        self._batch_spec = training.for_evaluation().element_spec
        self._train: dict[tuple[str, ...], tf.types.experimental.PolymorphicFunction] = {}
        self._score = tf.function(self._scores, input_signature=[self._batch_spec], autograph=False)

    def train(self, batch: Features, step: int, stopping: bool = False) -> tuple[float, bool]:
        """Updates the weights. Returns the loss, and whether any worker is `stopping`."""
        names = self._learning(step)
        if names not in self._train:
            self._train[names] = self._training_step(names)
        loss, stops = self._train[names](batch, step, float(stopping)).numpy()
        return float(loss), bool(stops)

    def count_right(self, batches: Batches, calibrate: bool = False) -> int:
        parts = [self._score(batch) for batch in batches.for_evaluation()]
        scores, correct, counts = map(np.concatenate, zip(*parts, strict=True))
        scores, correct = scores[counts > 0], correct[counts > 0]
        if calibrate:
            self._reader.calibrate(self._model, scores, correct)
        return int(np.take_along_axis(correct, scores.argmax(1)[:, None], 1).sum())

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

    def _learning(self, step: int) -> tuple[str, ...]:
        done = variable_ids(rows for rows in self._embeddings if 0 <= rows.learning_steps <= step)
        return tuple(name for name in self._chosen if id(self.weights[name]) not in done)

    def _training_step(self, names: tuple[str, ...]) -> tf.types.experimental.PolymorphicFunction:
        config, model = self._config, self._model
        precision = resolve_precision(config.precision)

        def on_replica(batch: Features, step: tf.Tensor, stop: tf.Tensor) -> tf.Tensor:
            share, counts = replica_share(batch)
            self._seed_layers(step)
            variables = {name: self.weights[name].value for name in names}
            with (
                executing(precision=precision, recurrence=config.recurrence),
                tf.GradientTape(watch_accessed_variables=False) as tape,
            ):
                tape.watch(variables)
                scores = run_model(model, share, training=True)["scores"]
                losses = self._reader.losses(config, share, scores)
                loss = counts * tf.reduce_sum(losses) / tf.reduce_sum(batch["units"])
                loss += sum(model.losses) / self._strategy.num_replicas_in_sync
            gradients = tape.gradient(loss, variables, unconnected_gradients="zero")
            self.optimizer.apply(gradients, step, learning_rate(config, step, self.per_epoch))
            return tf.stack([loss, stop])

        def step(*arguments: tf.Tensor) -> tf.Tensor:
            return self._strategy.reduce("SUM", self._strategy.run(on_replica, arguments), None)

        signature = [self._batch_spec, tf.TensorSpec([], tf.int32), tf.TensorSpec([], tf.float32)]
        return tf.function(step, input_signature=signature, autograph=False)

    def _seed_layers(self, step: tf.Tensor) -> None:
        """Makes layers' draws depend on the seed and the step alone, so that resuming is exact."""
        states = [v.value for v in self._model.variables if v.name == "seed_generator_state"]
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        key = tf.stack([step, tf.bitwise.bitwise_xor(replica * 2**20, self._config.seed)])
        seeds = tf.random.stateless_uniform([len(states), 2], key, 0, 2**30, tf.int32, alg="philox")
        for row, state in enumerate(states):
            seed = tf.cast(seeds[row], state.dtype)
            tf.raw_ops.AssignVariableOp(resource=state.handle, value=seed)

    def _scores(self, batch: Features) -> list[tf.Tensor]:
        """Scores and labels, `[rows, MAX_CHOICES]`, and whether each row counts."""
        precision = resolve_precision(self._reader.precision)

        def on_replica(batch: Features) -> list[tf.Tensor]:
            share, counts = replica_share(batch)
            with executing(precision=precision, recurrence=self._config.recurrence):
                scores = run_model(self._model, share)["scores"]
            padding = [[0, 0], [0, MAX_CHOICES - tf.shape(scores)[1]]]
            scores = tf.pad(scores, padding, constant_values=MASKED)
            correct = tf.pad(share["correct"], padding)
            return [scores, correct, tf.fill(tf.shape(scores)[:1], counts)]

        parts = self._strategy.run(on_replica, (batch,))
        return [self._strategy.gather(part, axis=0) for part in parts]
