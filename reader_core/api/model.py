"""A model loaded from run folders: it answers, and it opens up to Keras."""

from collections.abc import Iterable
from pathlib import Path

import keras
import tensorflow as tf

from command_line.errors import UserError
from data_utils.records import Fact
from reader_core.inference.predictor import QuestionLike
from reader_core.inference.run_predictor import RunPredictor
from reader_core.runs.folder import RunFolder
from reader_core.runs.knowledge import index_facts
from reader_core.runs.opening import Trained, unfixed
from reader_core.runs.weights import stored_weights, values_of
from reader_core.text.featurizer import Features
from reader_core.training.batching import Batches
from reader_core.training.examples import Examples, encode_examples


class Model(RunPredictor):
    @property
    def keras_model(self) -> keras.Model:
        """The Functional model. `predict` and `save` follow changes to its weights."""
        if self._only_run.is_fixed:
            self.use_runs([unfixed(self.reader, self._only_run, self.precision)])
        return self._only_run.model

    def dataset(
        self, questions: Iterable[QuestionLike], batch_size: int = 32, shuffle: bool = True
    ) -> tf.data.Dataset:
        """`(inputs, answer index)` batches of `batch_size` labelled questions, for `fit`.

        Batches are of like length. With `shuffle`, each pass takes them in a new order.
        """
        run, records = self._only_run, list(self.screened(questions))
        stored, faults = encode_examples(run.featurizer, records, cache=False)
        if faults or not records:
            raise UserError(faults[0] if faults else "there are no questions")
        examples = Examples(run.featurizer, stored)
        batches = Batches(self.reader, run.featurizer, examples)

        def labelled(indices: tf.Tensor) -> tuple[Features, tf.Tensor]:
            batch = batches.inputs(indices)
            inputs = {name: batch[name] for name in run.model.input}
            return inputs, tf.argmax(batch["correct"], 1, output_type=tf.int32)

        order = examples.passage_lengths.argsort(kind="stable")
        plan = tf.data.Dataset.from_tensor_slices(order).batch(batch_size)
        return (plan.shuffle(len(order), run.config.seed) if shuffle else plan).map(labelled)

    def save(self, folder: str | Path) -> None:
        """Writes the model as it is now, with the facts in use, to a new or empty run folder."""
        run = self._only_run
        weights = values_of(stored_weights(self.reader, run.model))
        target = RunFolder(self.reader, folder)
        target.create(run.config, run.vocabulary, run.facts, frozen={}, inputs={}, best=weights)

    def with_facts(self, facts: Iterable[Fact], keep_own: bool = False) -> Model:
        """A model with the same weights and these facts: alone, or ahead of its own."""
        given = list(facts)
        if not self.reader.takes_sentences and any(fact.is_sentence for fact in given):
            raise UserError(f"{self.reader.name} takes facts as triples, not as sentences")
        featurizer_type, runs, shared = self.reader.featurizer_type(), [], {}
        for run in self.runs:
            if (key := id(run.featurizer)) not in shared:
                own = run.facts if keep_own else None
                index = index_facts(self.reader, run.vocabulary, [given], own)
                shared[key] = index, featurizer_type(run.config, run.vocabulary, index)
            index, featurizer = shared[key]
            runs.append(run._replace(facts=index, featurizer=featurizer))
        return Model(self.reader, runs, self.precision)

    @property
    def _only_run(self) -> Trained:
        if len(self.runs) > 1:
            raise UserError("this needs a single run folder, not an ensemble")
        return self.runs[0]
