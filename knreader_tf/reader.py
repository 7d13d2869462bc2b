"""The Knowledgeable Reader, as the core sees it."""

import keras
import tensorflow as tf

from data_utils.records import Question
from knreader_tf import assets, retrieval
from knreader_tf.config import PACKAGE, Config
from knreader_tf.evidence import gather_evidence
from knreader_tf.featurizer import ClozeFeaturizer
from knreader_tf.model import build_model
from reader_core.arrays import Arrays
from reader_core.features.featurizer import Features
from reader_core.ops import masked_softmax, softmax_losses
from reader_core.reader import Reader


class KnowledgeableReader(Reader):
    package = PACKAGE
    featurizer_type = ClozeFeaturizer
    preparation_settings = ("num_facts", "min_word_count")
    reads_per_choice = False
    votes = True
    example = Question("The bird hid its head under a wing.", "It has a XXXXX.", ("head", "wing"))

    index_facts = staticmethod(retrieval.index_facts)  # type: ignore[assignment]
    build_assets = staticmethod(assets.build_assets)  # type: ignore[assignment]
    evidence = staticmethod(gather_evidence)  # type: ignore[assignment]

    def build_model(self, config: Config, assets: Arrays) -> keras.Model:
        return build_model(config, len(assets["vocabulary"]))

    def losses(self, config: Config, features: Features, scores: tf.Tensor) -> tf.Tensor:
        """Cross-entropy."""
        return softmax_losses(scores, features["correct"])

    def weigh_facts(
        self, config: Config, inputs: Features, outputs: Features, answers: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The attention of the blank and of the answer's mentions, averaged over those in use."""
        facts = inputs["facts"]
        sides = []
        if config.d_qplus or config.dplus_qplus:
            sides.append(outputs["question_fact_attention"][:, 0])
        if config.dplus_q or config.dplus_qplus:
            alpha = tf.reduce_sum(outputs["interaction_terms"], -1)
            shares = masked_softmax(alpha, inputs["mention_choices"] == answers[:, None] + 1)
            sides.append((shares[:, None] @ outputs["mention_fact_attention"])[:, 0])
        if not sides:
            return tf.zeros_like(facts), tf.zeros_like(facts, tf.float32)
        return facts, tf.add_n(sides) / len(sides)


READER = KnowledgeableReader()
