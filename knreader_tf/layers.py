"""The Knowledgeable Reader's layers.

Repeated vectors travel as a `Lookup`: the distinct ones, and an index into them. That is how a
word is projected once in a batch, and a story, a fact or a subject is encoded once.
"""

from typing import Any

import keras
import tensorflow as tf

from reader_core.features.tensors import pad_to_round_size
from reader_core.ops import (
    MASKED,
    distinct,
    dropout,
    masked_softmax,
    product,
    product_dtype,
    take_rows,
)
from reader_core.recurrent.rnn import BidirectionalRNN

Lookup = dict[str, tf.Tensor]
"""`rows` is `[distinct, width]`; `index` has any shape, and is -1 at padding."""

MARK_COUNT = 3

_register = keras.saving.register_keras_serializable("knreader_tf")


def _lookup_spec(index_shape: tuple[Any, ...], width: int) -> Lookup:
    return {
        "rows": keras.KerasTensor((None, width)),
        "index": keras.KerasTensor(index_shape, "int32"),
    }


def _vectors(lookup: Lookup) -> tf.Tensor:
    return take_rows(lookup["rows"], tf.maximum(lookup["index"], 0))


@_register
class TokenEmbedding(keras.layers.Layer):
    """Emb(w), plus a learned vector for each of a token's marks if `marked`.

    token_ids, marks: `[..., time]`, with 0 for padding. Dropout hides the same features of a word
    throughout a text's batch.
    """

    def __init__(
        self, vocabulary_size: int, embedding_dim: int, marked: bool, rate: float, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size = vocabulary_size
        self.embedding_dim = embedding_dim
        self.marked = marked
        self.rate = rate
        self.table = self.add_weight(
            (vocabulary_size, embedding_dim),
            keras.initializers.RandomUniform(-0.1, 0.1),
            name="table",
        )
        if marked:
            initializer = keras.initializers.RandomUniform(-0.3, 0.3)
            self.marks = self.add_weight((MARK_COUNT, embedding_dim), initializer, name="marks")
        self.built = True

    def call(
        self,
        token_ids: tf.Tensor,
        seed: tf.Tensor,
        marks: tf.Tensor | None = None,
        training: bool = False,
    ) -> Lookup:
        codes = token_ids * 2**MARK_COUNT + (0 if marks is None else marks)
        codes, index = tf.unique(tf.reshape(codes, [-1]))
        codes = pad_to_round_size(codes)
        rows = tf.gather(self.table.value, codes // 2**MARK_COUNT)
        if training:
            rows = dropout(rows, self.rate, seed + tf.size(index), self.name)
        if marks is not None:
            bits = codes[:, None] // 2 ** tf.range(MARK_COUNT) % 2
            rows += tf.cast(bits, tf.float32) @ self.marks
        index = tf.where(token_ids > 0, tf.reshape(index, tf.shape(token_ids)), -1)
        return {"rows": rows, "index": index}

    def compute_output_spec(self, token_ids: Any, *args: Any, **kwargs: Any) -> Lookup:
        return _lookup_spec(token_ids.shape, self.embedding_dim)


@_register
class BiGRU(BidirectionalRNN):
    """The one encoder of story, question and facts.

    With `at`, `[batch, wanted]`: the outputs at those positions of `[batch, time]` tokens.
    Without: the final states of `[batch, facts, time]` tokens. Each direction starts from its own
    half of `initial_state`.
    """

    def __init__(self, input_dim: int, hidden_dim: int, **kwargs: Any) -> None:
        super().__init__("gru", input_dim, hidden_dim, **kwargs)

    def call(
        self,
        tokens: Lookup,
        at: tf.Tensor | None = None,
        initial_state: Lookup | None = None,
        training: bool = False,
    ) -> Lookup:
        shape = tf.shape(tokens["index"])
        index = keys = tf.reshape(tokens["index"], [-1, shape[-1]])
        if initial_state is not None:
            keys = tf.concat([index, tf.reshape(initial_state["index"], [-1, 1])], 1)
        firsts, which = distinct(keys)
        index = tf.gather(index, firsts)
        lengths = tf.math.count_nonzero(index >= 0, 1, dtype=tf.int32)
        index = tf.maximum(index, 0)
        state = wanted = None
        if initial_state is not None:
            state = take_rows(initial_state["rows"], tf.gather(keys[:, -1], firsts))
        if at is not None:
            wanted = tf.reshape(which[:, None] + tf.zeros_like(at), [-1]), tf.reshape(at, [-1])

        if self.runs_stock_layers():
            outputs = self.run_stock(take_rows(tokens["rows"], index), lengths, wanted, state)
        else:
            dtype = product_dtype(self.precision, training)
            rows = tf.cast(tokens["rows"], dtype)
            tables = [
                {"table": tf.nn.bias_add(rows @ tf.cast(kernel, dtype), tf.cast(bias, dtype))}
                for kernel, bias in self.input_weights()
            ]
            outputs = self.run_fast(
                tables, index, lengths, wanted, state, long=at is not None, training=training
            )
        rows = which if at is None else tf.range(tf.size(at))
        return {"rows": outputs, "index": tf.reshape(rows, [shape[0], -1])}

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Lookup:
        return _lookup_spec((None, None), 2 * self.hidden_dim)


@_register
class Context(keras.layers.Layer):
    """Encoder outputs as `[batch, any, width]`, with dropout."""

    def __init__(self, rate: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate = rate
        self.built = True

    def call(self, outputs: Lookup, seed: tf.Tensor, training: bool = False) -> tf.Tensor:
        return dropout(_vectors(outputs), self.rate if training else 0, seed, self.name)

    def compute_output_spec(self, outputs: Any, *args: Any, **kwargs: Any) -> Any:
        return keras.KerasTensor((None, None, outputs["rows"].shape[-1]))


@_register
class KeyValueMemory(keras.layers.Layer):
    """x⁺ = gamma x + (1 - gamma) Σ_p softmax_p(x · key_p) value_p, for each x in `queries`.

    queries: each `[batch, any, width]`; keys, values, mask: `[batch, facts]`. Returns each x⁺ and
    each attention, `[batch, any, facts]`. An empty memory adds nothing.
    """

    def __init__(self, gamma: float, precision: str = "float32", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.gamma = gamma
        self.precision = precision
        self.built = True

    def call(
        self,
        queries: list[tf.Tensor],
        keys: Lookup,
        values: Lookup,
        fact_mask: tf.Tensor,
        training: bool = False,
    ) -> tuple[list[tf.Tensor], list[tf.Tensor]]:
        dtype = product_dtype(self.precision, training)
        x = tf.concat(queries, 1)
        attention = masked_softmax(
            product(x, _vectors(keys), dtype, transpose_b=True), fact_mask[:, None]
        )
        enriched = self.gamma * x + product((1 - self.gamma) * attention, _vectors(values), dtype)
        sizes = tf.stack([tf.shape(query)[1] for query in queries])
        parts = [
            tf.ensure_shape(part, (None, None, x.shape[-1]))
            for part in tf.split(enriched, sizes, 1, num=len(queries))
        ]
        return parts, tf.split(attention, sizes, 1, num=len(queries))

    def compute_output_spec(self, queries: Any, *args: Any, **kwargs: Any) -> Any:
        return (
            [keras.KerasTensor(query.shape) for query in queries],
            [keras.KerasTensor((None, None, None)) for _ in queries],
        )


@_register
class Interactions(keras.layers.Layer):
    """alpha_j = Σ_i w_i (question_i · story_i,j), with learned scalars w that start at 1.

    pairs: `count` of (`[batch, mentions, width]`, `[batch, 1, width]`). Returns alpha,
    `[batch, mentions]`, and its terms, `[batch, mentions, count]`.
    """

    def __init__(self, count: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.count = count
        self.w = self.add_weight((count,), "ones", name="w")
        self.built = True

    def call(self, pairs: list[list[tf.Tensor]]) -> tuple[tf.Tensor, tf.Tensor]:
        dots = [tf.matmul(story, question, transpose_b=True) for story, question in pairs]
        terms = tf.concat(dots, -1) * self.w
        return tf.reduce_sum(terms, -1), terms

    def compute_output_spec(self, pairs: Any) -> Any:
        return keras.KerasTensor((None, None)), keras.KerasTensor((None, None, self.count))


@_register
class AttentionSum(keras.layers.Layer):
    """Each candidate's score, from alpha at the positions where it occurs.

    softmax="candidates":  P(a) = softmax_a(Σ_{j in a} alpha_j)
    softmax="positions":   P(a) = Σ_{j in a} softmax_j(alpha_j)

    alpha, mention_choices: `[batch, mentions]`, with choices numbered from 1. Returns log P, up
    to a constant, and P, `[batch, choices]`; and softmax_j(alpha_j).
    """

    def __init__(self, softmax: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.softmax = softmax
        self.built = True

    def call(
        self, alpha: tf.Tensor, mention_choices: tf.Tensor, choice_mask: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        is_of = mention_choices[:, None] == tf.range(tf.shape(choice_mask)[1])[:, None] + 1
        if self.softmax == "candidates":
            scores = tf.reduce_sum(tf.where(is_of, alpha[:, None], 0.0), -1)
        else:
            scores = tf.reduce_logsumexp(tf.where(is_of, alpha[:, None], MASKED), -1)
        scores = tf.where(choice_mask > 0, scores, MASKED)
        return (
            scores,
            masked_softmax(scores, choice_mask),
            masked_softmax(alpha, mention_choices > 0),
        )

    def compute_output_spec(self, *args: Any) -> Any:
        return tuple(keras.KerasTensor((None, None)) for _ in range(3))
