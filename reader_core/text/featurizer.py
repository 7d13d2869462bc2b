"""What a reader's featurizer provides. Training, prediction and exports all use the same one."""

import abc
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import tensorflow as tf

from data_utils.records import Question
from data_utils.vectors import Vectors
from reader_core.layers.indexing import constant, random_uniform
from reader_core.text.facts import NO_FACT, FactIndex
from reader_core.text.texts import Texts, own_facts, texts_of
from reader_core.text.vocabulary import NO_VECTORS, Vocabulary

Features = dict[str, tf.Tensor]

UNKNOWN_WORDS = "the model knows none of these words"


class Encoded(NamedTuple):
    features: Features
    """Whole numbers of 0 or more, padded with 0, with the batch as first axis."""
    sizes: Features
    """For each axis in `Featurizer.axes`, every example's own size. `passage`, which batches are
    sorted by, and `choices` are always among them."""
    errors: tf.Tensor
    """[batch] why an example cannot be read, or ""; its features are harmless then."""
    tokens: Features
    """The texts' tokens as strings, padded with "", for showing evidence."""
    refusals: tf.Tensor | str = ""
    """[batch] why an answer would mislead, or "". Training can still learn from the example."""

    def faults(self) -> tf.Tensor:
        """Why each example gets no answer, or ""."""
        return tf.where(self.errors == "", self.refusals, self.errors)


class Featurizer(tf.Module, metaclass=abc.ABCMeta):
    """Strings to model inputs, in TensorFlow ops. Everything up to `encode` is cached."""

    axes: dict[str, tuple[str, ...]]
    """Each feature's axes after the batch. The feature `choice_mask` is 1 for a possible answer."""
    rounded_axes: ClassVar[tuple[str, ...]] = ()
    """Axes that size matrix products, and so are padded to a `round_size`."""
    vocabulary_type: ClassVar[type[Vocabulary]] = Vocabulary
    fact_index_type: ClassVar[type[FactIndex]] = FactIndex
    """Left as it is, the reader takes no facts."""

    def __init__(self, config: Any, vocabulary: Any, facts: Any) -> None:
        super().__init__()
        self.config = config
        self.fact_count = len(facts)
        self._nodes = constant(np.append("", facts.nodes))
        self._relations = constant(np.append("", facts.relations))
        self._triples = constant(np.pad(facts.triples + 1, [[1, 0], [0, 0]]))

    @classmethod
    def build_vocabulary(
        cls, config: Any, questions: Sequence[Question], facts: Any, inherited: Any
    ) -> tuple[Vocabulary, Vectors]:
        """`inherited`, which is English or `--init_from`'s, extended; and the words' vectors."""
        return inherited, NO_VECTORS

    @classmethod
    def outside_inputs(cls, config: Any) -> dict[str, str]:
        """By flag, digests of what preparation reads besides the questions and the facts."""
        return {}

    @classmethod
    def select_training(cls, config: Any, questions: list[Question]) -> list[Question]:
        return questions

    @property
    def annotates(self) -> bool:
        """Whether `texts` gives annotated text, which is more than a graph can do."""
        return False

    def texts(self, questions: Sequence[Question], cache: bool = False) -> Texts:
        """The strings to encode. Only with `cache` may anything of them be kept on disk."""
        return texts_of(questions)

    @abc.abstractmethod
    def encode(self, texts: Texts, left_out: tf.Tensor, annotated: bool) -> Encoded:
        """`left_out` is `[batch]`: a fact's number, `NO_FACT` or `ALL_FACTS`.

        The index's facts are numbered from 1, and a question's `own_facts` after them.
        """

    def model_inputs(self, features: Features, seed: tf.Tensor | None = None) -> Features:
        """With a `seed`, makes training's random draws; without one, is repeatable."""
        return features

    def fact_texts(self, facts: tf.Tensor, texts: Texts | None = None) -> tf.Tensor:
        """For `[batch, any]` numbers: a sentence, or a triple joined by tabs; "" for `NO_FACT`.

        `texts` is needed where questions may have facts of their own.
        """
        is_own = facts > self.fact_count
        triples = tf.gather(self._triples, tf.where(is_own, NO_FACT, facts))
        relation = tf.gather(self._relations, triples[..., 0])
        subject, object_ = tf.unstack(tf.gather(self._nodes, triples[..., 1:]), 2, axis=-1)
        found = tf.where(
            relation == "", subject, tf.strings.join([relation, subject, object_], "\t")
        )
        if texts is None:
            return found
        lines = tf.where(is_own, facts - self.fact_count - 1, 0)
        return tf.where(is_own, tf.gather(own_facts(texts), lines, batch_dims=1), found)

    def link_inputs(self, features: Features, seed: tf.Tensor | None) -> Features:
        """What `FactLinks` takes, if the features have links."""
        if "links" not in features:
            return {}
        links = self.drop_facts(features["links"], seed, stream=4)
        return {"links": links, "link_features": features["link_features"]}

    def drop_facts(self, facts: tf.Tensor, seed: tf.Tensor | None, stream: int) -> tf.Tensor:
        """Zeroes entries of `[batch, ...]` at random, and all of some examples'."""
        rate = self.config.fact_dropout
        if seed is None or not rate:
            return facts
        shape = tf.shape(facts)
        examples = random_uniform(shape[:1], seed, 0) >= rate
        kept = tf.reshape(examples, [-1] + [1] * (facts.shape.rank - 1))
        return tf.where(kept & (random_uniform(shape, seed, stream) >= rate), facts, 0)
