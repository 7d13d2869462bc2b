"""What a reader's featurizer provides. Training, prediction and exports all use the same one."""

import abc
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import tensorflow as tf

from data_utils.records import Question
from reader_core.arrays import Arrays
from reader_core.features.tensors import constant, random_uniform
from reader_core.features.texts import Texts, texts_of

Features = dict[str, tf.Tensor]

NO_FACT = 0
"""Facts are numbered from 1, so 0 pads a list of them, and as `left_out` leaves out nothing."""
ALL_FACTS = -1
"""As `left_out`, leaves out every fact."""

WORD_EMBEDDING = "word_embedding"
"""The name of the layer that pretrained vectors go into."""


class Encoded(NamedTuple):
    features: Features
    """Whole numbers, padded with 0, with the batch as first axis."""
    sizes: Features
    """For each axis in `Featurizer.axes`, every example's own size. `passage` and `choices` are
    always among them."""
    errors: tf.Tensor
    """[batch] why an example cannot be answered, or ""; its features are harmless then."""
    tokens: Features
    """The texts' tokens as strings, padded with "", for showing evidence."""


class Featurizer(tf.Module, metaclass=abc.ABCMeta):
    """Strings to model inputs, in TensorFlow ops. Everything up to `encode` can be cached."""

    axes: ClassVar[dict[str, tuple[str, ...]]]
    """Each feature's axes after the batch. The feature `choice_mask` is 1 for a possible answer."""
    rounded_axes: ClassVar[tuple[str, ...]] = ()
    """Axes that size matrix products, and so are padded to a `round_size`."""

    def __init__(self, config: Any, assets: Arrays, knowledge: Arrays) -> None:
        super().__init__()
        self.config = config
        self._nodes = constant(np.append("", knowledge["nodes"]))
        self._relations = constant(np.append("", knowledge["relations"]))
        self._triples = constant(np.pad(knowledge["triples"] + 1, [[1, 0], [0, 0]]))

    @property
    def annotates(self) -> bool:
        """Whether `texts` gives annotated text, which is more than a graph can do."""
        return False

    def texts(self, questions: Sequence[Question], cache: bool = False) -> Texts:
        """The strings to encode. Only with `cache` may anything of them be kept on disk."""
        return texts_of(questions)

    @abc.abstractmethod
    def encode(self, texts: Texts, left_out: tf.Tensor, annotated: bool) -> Encoded:
        """`left_out` is `[batch]`: a fact's number, `NO_FACT` or `ALL_FACTS`."""

    @abc.abstractmethod
    def model_inputs(self, features: Features, seed: tf.Tensor | None = None) -> Features:
        """With a `seed`, makes training's random draws; without one, is repeatable."""

    @abc.abstractmethod
    def row_labels(self) -> dict[str, np.ndarray]:
        """For each embedding layer, what its rows stand for."""

    def fact_texts(self, facts: tf.Tensor) -> tf.Tensor:
        """Relation, subject and object, joined by tabs; "" for `NO_FACT`."""
        relation, subject, object_ = tf.unstack(tf.gather(self._triples, facts), 3, axis=-1)
        nodes = [tf.gather(self._nodes, node) for node in (subject, object_)]
        joined = tf.strings.join([tf.gather(self._relations, relation), *nodes], "\t")
        return tf.where(facts == NO_FACT, "", joined)

    def drop_facts(self, facts: tf.Tensor, seed: tf.Tensor | None, stream: int) -> tf.Tensor:
        """Zeroes entries of `[batch, ...]` at random, and all of some examples'."""
        rate = self.config.fact_dropout
        if seed is None or not rate:
            return facts
        shape = tf.shape(facts)
        examples = random_uniform(shape[:1], seed, 0) >= rate
        kept = tf.reshape(examples, [-1] + [1] * (facts.shape.rank - 1))
        return tf.where(kept & (random_uniform(shape, seed, stream) >= rate), facts, 0)


def seed_input(features: Features, seed: tf.Tensor | None) -> tf.Tensor:
    """The model input that dropout masks are drawn from."""
    return tf.fill(tf.shape(features["choice_mask"])[:1], 0 if seed is None else seed)
