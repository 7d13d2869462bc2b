"""TriAN's embeddings: ids of any shape to vectors."""

from typing import Any

import keras
import tensorflow as tf

from reader_core.layers.base import Layer, register
from reader_core.layers.execution import execution
from reader_core.layers.ops import shape_of
from trian_tf.featurizer import FIRST_WORD


def _small_normal() -> keras.initializers.Initializer:
    return keras.initializers.RandomNormal(stddev=0.1)


@register
class WordEmbedding(Layer):
    """E_glove. Only the first `tuned_words` words, the most frequent, learn.

    Ids below `FIRST_WORD`, for padding and unknown words, have the zero vector.
    """

    def __init__(
        self, word_count: int, embedding_dim: int, tuned_words: int, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.word_count = word_count
        self.embedding_dim = embedding_dim
        self.tuned_words = tuned_words
        tuned = min(tuned_words, word_count - 1)
        self.tuned = self.add_weight((tuned, embedding_dim), _small_normal(), name="tuned_table")
        shape = (word_count - tuned, embedding_dim)
        start = "zeros" if execution().loading else _small_normal()
        self.frozen = self.add_weight(shape, start, trainable=False, name="frozen_table")
        self.built = True

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        # Through a small table: the zero vectors, the tuned words, and then this batch's words.
        first_frozen = FIRST_WORD + self.tuned.shape[0]
        words, rows = tf.unique(tf.concat([tf.range(first_frozen), tf.reshape(ids, [-1])], 0))
        frozen = tf.gather(self.frozen.value, words[first_frozen:] - first_frozen)
        zeros = tf.zeros([FIRST_WORD, self.embedding_dim])
        table = tf.concat([zeros, self.tuned.value, tf.stop_gradient(frozen)], 0)
        return tf.gather(table, tf.reshape(rows[first_frozen:], shape_of(ids)))

    def compute_output_spec(self, ids: Any) -> Any:
        return keras.KerasTensor((*ids.shape, self.embedding_dim))


@register
class LabelEmbedding(Layer):
    """E_pos, E_ner or E_rel."""

    def __init__(self, label_count: int, embedding_dim: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.label_count = label_count
        self.embedding_dim = embedding_dim

    def build(self, ids_shape: Any) -> None:
        shape = (self.label_count, self.embedding_dim)
        self.table = self.add_weight(shape, _small_normal(), name="table")

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.table.value, ids)

    def compute_output_spec(self, ids: Any) -> Any:
        return keras.KerasTensor((*ids.shape, self.embedding_dim))
