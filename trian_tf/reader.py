"""TriAN, as the core sees it."""

from pathlib import Path

import keras
import tensorflow as tf

from command_line.errors import UserError
from data_utils.files import digest
from data_utils.records import Question
from data_utils.spacy_pipeline import pipeline_digest
from reader_core.arrays import Arrays
from reader_core.features.featurizer import Features
from reader_core.ops import softmax_losses
from reader_core.reader import Reader
from trian_tf import assets, relations
from trian_tf.config import PACKAGE, Config, Options
from trian_tf.evidence import gather_evidence
from trian_tf.featurizer import ChoiceFeaturizer, embedding_labels
from trian_tf.model import build_model
from trian_tf.race_filter import filter_race


class TriAN(Reader):
    package = PACKAGE
    featurizer_type = ChoiceFeaturizer
    preparation_settings = ("annotator", "spacy_pipeline", "race_filter")
    reads_per_choice = True
    votes = False
    takes_annotations = True
    example = Question("I made some tea.", "What did they need?", ("a kettle", "a ladder"))

    index_facts = staticmethod(relations.index_facts)  # type: ignore[assignment]
    build_assets = staticmethod(assets.build_assets)  # type: ignore[assignment]
    evidence = staticmethod(gather_evidence)  # type: ignore[assignment]

    def outside_inputs(self, config: Config) -> dict[str, str]:
        digests = {"spacy_pipeline": pipeline_digest, "race_filter": digest}
        return {name: digests[name](path) for name in digests if (path := getattr(config, name))}  # type: ignore[operator]

    def select_training(self, config: Config, questions: list[Question]) -> list[Question]:
        return filter_race(questions, config.race_filter) if config.race_filter else questions

    def check_stored_config(self, config: Config, folder: Path, options: Options) -> None:
        # A pipeline can name functions to call, so one that came with the folder is not trusted.
        pipeline = Path(config.spacy_pipeline).expanduser().resolve()
        inside = pipeline.exists() and pipeline.is_relative_to(folder.resolve())
        if config.spacy_pipeline and inside and not options.spacy_pipeline:
            raise UserError(
                f"{folder} names a spaCy pipeline inside itself. If you trust it, pass it as "
                "--spacy_pipeline"
            )

    def build_model(self, config: Config, assets: Arrays) -> keras.Model:
        return build_model(
            config, {name: len(rows) for name, rows in embedding_labels(assets).items()}
        )

    def losses(self, config: Config, features: Features, scores: tf.Tensor) -> tf.Tensor:
        """Binary cross-entropy for each choice."""
        present = tf.cast(features["choice_mask"], tf.float32)
        if config.loss == "softmax":
            return softmax_losses(scores, features["correct"]) * tf.reduce_sum(present, 1)
        labels = tf.cast(features["correct"], tf.float32)
        return tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(labels, scores) * present, 1)

    def weigh_facts(
        self, config: Config, inputs: Features, outputs: Features, answers: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Edges to the question and to the answer, by the attention on their passage words."""
        to_question = inputs["question_facts"]
        if not config.use_relations:
            return tf.zeros_like(to_question), tf.zeros_like(to_question, tf.float32)
        to_answer = tf.gather(inputs["choice_facts"], answers, batch_dims=1)
        attention = tf.gather(outputs["passage_attention"], answers, batch_dims=1)
        facts = [to_question, tf.where(to_answer == to_question, 0, to_answer)]
        return tf.concat(facts, 1), tf.tile(attention, [1, 2])


READER = TriAN()
