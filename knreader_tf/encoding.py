"""Token ids to contextual vectors. An id of 0 is padding."""

from typing import Any

import keras
import tensorflow as tf

from reader_core.layers.base import Layer, call_encoder, encoder_width, register
from reader_core.layers.indexing import distinct, pad_to_round_size
from reader_core.layers.ops import shape_of
from reader_core.layers.rnn import BiRNN, lengths_of

MARK_COUNT = 3


@register
class TokenEmbedding(Layer):
    """Emb(w) and, if `marked`, a learned vector for each bit of the token's marks, added up."""

    def __init__(
        self, vocabulary_size: int, embedding_dim: int, marked: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size = vocabulary_size
        self.embedding_dim = embedding_dim
        self.marked = marked
        uniform = keras.initializers.RandomUniform
        self.table = self.add_weight(
            (vocabulary_size, embedding_dim), uniform(-0.1, 0.1), name="table"
        )
        if marked:
            self.marks = self.add_weight(
                (MARK_COUNT, embedding_dim), uniform(-0.3, 0.3), name="marks"
            )
        self.built = True

    def call(self, token_ids: tf.Tensor, marks: tf.Tensor | None = None) -> tf.Tensor:
        vectors = tf.gather(self.table.value, token_ids)
        if marks is None:
            return vectors
        bits = marks[..., None] // 2 ** tf.range(MARK_COUNT) % 2
        return vectors + tf.cast(bits, tf.float32) @ self.marks

    def compute_output_spec(self, token_ids: Any, marks: Any = None) -> Any:
        return keras.KerasTensor((*token_ids.shape, self.embedding_dim))


@register
class TokenEncoder(Layer):
    """encoder(word_layers(embedding(token_ids))), for any `encoder` of `[batch, time, width]`.

    Gives the states at the positions `at`, `[batch, wanted]`, of `[batch, time]` ids.

    It is one layer so that each distinct word is embedded and projected once, and each distinct
    story encoded once. `word_layers` therefore see words, and not their places.
    """

    def __init__(
        self,
        embedding: keras.Layer,
        word_layers: list[keras.Layer],
        encoder: keras.Layer,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.embedding = embedding
        self.word_layers = word_layers
        self.encoder = encoder

    def build(self, token_ids_shape: Any) -> None:
        words = self._embed(keras.KerasTensor((None, None), "int32"), None, training=False)
        self.width = encoder_width(self.encoder, words.shape[-1])

    def call(
        self,
        token_ids: tf.Tensor,
        at: tf.Tensor,
        marks: tf.Tensor | None = None,
        training: bool = False,
    ) -> tf.Tensor:
        words, rows = self.distinct_words(token_ids, marks, training)
        if not isinstance(self.encoder, BiRNN):
            states = call_encoder(self.encoder, tf.gather(words, rows), token_ids > 0, training)
            return tf.gather(states, at, batch_dims=1)
        firsts, which = distinct(rows)
        wanted = tf.reshape(which[:, None] + tf.zeros_like(at), [-1]), tf.reshape(at, [-1])
        rows, lengths = (tf.gather(part, firsts) for part in (rows, lengths_of(token_ids)))
        states = self.encoder.read_rows(words, rows, lengths, wanted, training=training)
        return tf.reshape(states, [*shape_of(at), self.width])

    def compute_output_spec(self, *_: Any, **__: Any) -> Any:
        return keras.KerasTensor((None, None, self.width))

    def _embed(self, token_ids: Any, marks: Any, training: bool) -> Any:
        vectors = self.embedding(token_ids) if marks is None else self.embedding(token_ids, marks)
        for layer in self.word_layers:
            vectors = layer(vectors, training=training)
        return vectors

    def distinct_words(
        self, token_ids: tf.Tensor, marks: tf.Tensor | None, training: bool
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """A vector for each distinct word, and each token's row among them."""
        codes = token_ids * 2**MARK_COUNT + (0 if marks is None else marks)
        codes, rows = tf.unique(tf.reshape(codes, [-1]))
        codes = pad_to_round_size(codes)[None]
        word_marks = None if marks is None else codes % 2**MARK_COUNT
        vectors = self._embed(codes // 2**MARK_COUNT, word_marks, training)
        return tf.squeeze(vectors, 0), tf.reshape(rows, tf.shape(token_ids))


@register
class FactEncoder(Layer):
    """A vector for each of a fact's `parts`, which are `[batch, facts, time]` ids.

    It shares the layers of `tokens`. A GRU gives its final states, and carries them on to the next
    part. Another encoder reads the parts as one sequence, and gives each part's mean.
    """

    def __init__(self, tokens: TokenEncoder, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.tokens = tokens
        self.built = True

    def call(self, parts: list[tf.Tensor], training: bool = False) -> list[tf.Tensor]:
        rows = [tf.reshape(part, [-1, tf.shape(part)[-1]]) for part in parts]
        is_gru = isinstance(self.tokens.encoder, BiRNN) and self.tokens.encoder.kind == "gru"
        vectors = self._final_states(rows, training) if is_gru else self._means(rows, training)
        return [tf.reshape(each, [*shape_of(parts[0])[:2], self.tokens.width]) for each in vectors]

    def compute_output_spec(self, parts: Any, **_: Any) -> Any:
        return [keras.KerasTensor((None, None, self.tokens.width)) for _ in parts]

    def _final_states(self, parts: list[tf.Tensor], training: bool) -> list[tf.Tensor]:
        results, which = [], tf.zeros_like(parts[0][:, 0])
        states: tf.Tensor | None = None
        for token_ids in parts:
            words, rows = self.tokens.distinct_words(token_ids, None, training)
            firsts, next_which = distinct(tf.concat([rows, which[:, None]], 1))
            rows, lengths, before = (
                tf.gather(x, firsts) for x in (rows, lengths_of(token_ids), which)
            )
            start = None if states is None else tf.gather(states, before)
            states = self.tokens.encoder.read_rows(
                words, rows, lengths, None, start, training=training
            )
            which = next_which
            results.append(tf.gather(states, which))
        return results

    def _means(self, parts: list[tf.Tensor], training: bool) -> list[tf.Tensor]:
        token_ids = tf.concat(parts, 1)
        owners = tf.concat([tf.sign(part) * number for number, part in enumerate(parts, 1)], 1)
        padding_last = tf.argsort(tf.cast(owners == 0, tf.int32), stable=True)
        token_ids, owners = (tf.gather(x, padding_last, batch_dims=1) for x in (token_ids, owners))
        inputs = tf.gather(*self.tokens.distinct_words(token_ids, None, training))
        states = call_encoder(self.tokens.encoder, inputs, token_ids > 0, training)
        members = tf.one_hot(owners - 1, len(parts))
        shares = tf.math.divide_no_nan(members, tf.reduce_sum(members, 1, keepdims=True))
        return tf.unstack(tf.matmul(shares, states, transpose_a=True), len(parts), axis=1)
