"""TriAN's layers. Shapes are as in `sequences.py`; a text's ids are 0 at padding."""

from typing import Any

import keras
import tensorflow as tf

from reader_core.features.tensors import pad_to_round_size, true_places
from reader_core.ops import MASKED, dropout, dropout_mask, masked_softmax, product_dtype, take_rows
from reader_core.recurrent.rnn import BidirectionalRNN
from trian_tf.featurizer import FIRST_WORD
from trian_tf.sequences import Attended, Vectors, Words, dense, leading_shape, pairwise, project

_register = keras.saving.register_keras_serializable("trian_tf")


def _small_normal() -> keras.initializers.Initializer:
    return keras.initializers.RandomNormal(stddev=0.1)


def _fan_in_uniform() -> keras.initializers.Initializer:
    """U(±1/√fan_in), as in the authors' program."""
    return keras.initializers.VarianceScaling(1 / 3, "fan_in", "uniform")


def shape_of(sequence: Any) -> tuple[Any, ...]:
    """The static shape of a sequence in any of its forms."""
    if not isinstance(sequence, dict):
        return tuple(sequence.shape)
    outer, inner = ("index", "rows") if "rows" in sequence else ("weights", "values")
    return (*sequence[outer].shape[:3], sequence[inner].shape[-1])


@_register
class WordEmbedding(keras.layers.Layer):
    """E_glove, with dropout. Only the first `tuned_words` words, the most frequent, learn."""

    def __init__(
        self, word_count: int, embedding_dim: int, tuned_words: int, rate: float, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.word_count = word_count
        self.embedding_dim = embedding_dim
        self.tuned_words = tuned_words
        self.rate = rate
        tuned = min(tuned_words, word_count - 1)
        self.tuned = self.add_weight((tuned, embedding_dim), _small_normal(), name="tuned_table")
        self.frozen = self.add_weight(
            (word_count - tuned, embedding_dim),
            _small_normal(),
            trainable=False,
            name="frozen_table",
        )
        self.built = True

    def call(self, ids: tf.Tensor, seed: tf.Tensor, text: str, training: bool = False) -> Words:
        words, index = tf.unique(tf.reshape(ids, [-1]) - FIRST_WORD)
        words = pad_to_round_size(words)
        tuned_count = self.tuned.shape[0]
        is_tuned = (words >= 0) & (words < tuned_count)
        frozen = tf.gather(self.frozen.value, tf.maximum(words - tuned_count, 0))
        # Rows of a small table: the tuned words, the zero vector, then this batch's words.
        zero = tf.zeros([1, self.embedding_dim])
        rows = tf.stop_gradient(tf.concat([self.tuned.value, zero, frozen], 0))
        own_rows = tf.where(words < 0, tuned_count, tuned_count + 1 + tf.range(tf.size(words)))
        index = tf.gather(tf.where(is_tuned, words, own_rows), index)
        places = true_places(index < tuned_count)
        learning = pad_to_round_size(places)
        # The padding copies the zero vector, so its gradient goes nowhere.
        tuned_rows = pad_to_round_size(tf.gather(index, places), filler=tuned_count)
        learned = take_rows(tf.concat([self.tuned.value, zero], 0), tuned_rows)
        if training:
            kept, scale = dropout_mask([tf.size(index), self.embedding_dim], self.rate, seed, text)
            rows = tf.where(kept, tf.gather(rows * scale, index), 0.0)
            learned *= tf.cast(tf.gather(kept, learning), tf.float32) * scale
            index = tf.range(tf.size(index))
        index = tf.reshape(index, leading_shape(ids))
        return {"rows": rows, "index": index, "learning": learning, "learned": learned}

    def compute_output_spec(self, ids: Any, *args: Any, **kwargs: Any) -> Words:
        return {
            "rows": keras.KerasTensor((None, self.embedding_dim)),
            "index": keras.KerasTensor(ids.shape, "int32"),
            "learning": keras.KerasTensor((None,), "int32"),
            "learned": keras.KerasTensor((None, self.embedding_dim)),
        }


@_register
class LabelEmbedding(keras.layers.Layer):
    """E_pos, E_ner or E_rel, with dropout."""

    def __init__(self, label_count: int, embedding_dim: int, rate: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.label_count = label_count
        self.embedding_dim = embedding_dim
        self.rate = rate
        self.table = self.add_weight((label_count, embedding_dim), _small_normal(), name="table")
        self.built = True

    def call(self, ids: tf.Tensor, seed: tf.Tensor, text: str, training: bool = False) -> tf.Tensor:
        vectors = take_rows(self.table.value, ids)
        return dropout(vectors, self.rate if training else 0, seed, self.name + text)

    def compute_output_spec(self, ids: Any, *args: Any, **kwargs: Any) -> Any:
        return keras.KerasTensor((*ids.shape, self.embedding_dim))


@_register
class SequenceAttention(keras.layers.Layer):
    """Att_seq(u, {v_i}) = Σ_i softmax_i(ReLU(W u + b) · ReLU(W v_i + b)) v_i, for each u."""

    def __init__(self, width: int, precision: str = "float32", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.precision = precision
        self.kernel = self.add_weight((width, width), _fan_in_uniform(), name="kernel")
        self.bias = self.add_weight((width,), "zeros", name="bias")
        self.built = True

    def call(self, u: Vectors, v: Vectors, v_ids: tf.Tensor, training: bool = False) -> Attended:
        dtype = product_dtype(self.precision, training)
        weights = tf.convert_to_tensor(self.kernel), tf.convert_to_tensor(self.bias)
        queries, keys = (project([side], *weights, dtype, training, tf.nn.relu) for side in (u, v))
        scores = pairwise(queries, keys, dtype, transpose=True)
        return {
            "weights": masked_softmax(scores, v_ids[:, :, None] > 0),
            "values": dense(v, training),
        }

    def compute_output_spec(self, u: Any, v: Any, *args: Any, **kwargs: Any) -> Attended:
        return {
            "weights": keras.KerasTensor((*shape_of(u)[:3], None)),
            "values": keras.KerasTensor(shape_of(v)),
        }


@_register
class BiLSTM(BidirectionalRNN):
    """h = BiLSTM([parts; per_choice]), with dropout on attended parts and on the output.

    `parts` are projected once for each of their versions. `per_choice` holds narrow inputs that
    differ by choice, so that a passage is projected once however many choices it is read for.
    """

    def __init__(
        self,
        input_dim: int,
        hidden_dim: int,
        attended_rate: float,
        output_rate: float,
        **kwargs: Any,
    ) -> None:
        super().__init__("lstm", input_dim, hidden_dim, **kwargs)
        self.attended_rate = attended_rate
        self.output_rate = output_rate

    def call(
        self,
        parts: list[Vectors | Attended],
        ids: tf.Tensor,
        seed: tf.Tensor,
        per_choice: list[tf.Tensor] | None = None,
        long: bool = False,
        training: bool = False,
    ) -> tf.Tensor:
        dtype = product_dtype(self.precision, training)
        stock = self.runs_stock_layers()
        if training or stock:
            rate = self.attended_rate if training else 0
            parts = [
                dropout(
                    pairwise(part["weights"], part["values"], dtype), rate, seed, f"{self.name}{n}"
                )
                if _is_attended(part)
                else part
                for n, part in enumerate(parts)
            ]
        first = parts[0]["index"] if isinstance(parts[0], dict) else parts[0]
        extra = tf.concat(per_choice, -1) if per_choice else None
        shape = leading_shape(first if extra is None else extra)
        sequences, time = shape[0] * shape[1], shape[2]
        lengths = tf.math.count_nonzero(ids, 2, dtype=tf.int32)
        lengths = tf.reshape(tf.broadcast_to(lengths, shape[:2]), [-1])
        places = tf.range(sequences * time)
        wanted = places // time, places % time
        if stock:
            inputs = [dense(part, training) for part in parts] + (per_choice or [])
            inputs = tf.concat([tf.broadcast_to(x, [*shape, x.shape[-1]]) for x in inputs], -1)
            outputs = self.run_stock(
                tf.reshape(inputs, [-1, time, self.input_dim]), lengths, wanted
            )
        else:
            shared_shape = leading_shape(first)
            rows = tf.reshape(tf.range(tf.reduce_prod(shared_shape)), shared_shape)
            rows = tf.reshape(tf.broadcast_to(rows, shape), [sequences, time])
            projections = self._projections(parts, extra, dtype, training)
            outputs = self.run_fast(
                projections, rows, lengths, wanted, long=long, training=training
            )
        outputs = tf.reshape(outputs, [*shape, 2 * self.hidden_dim])
        return dropout(outputs, self.output_rate if training else 0, seed, self.name)

    def compute_output_spec(
        self, parts: Any, *args: Any, per_choice: Any = None, **kwargs: Any
    ) -> Any:
        return keras.KerasTensor((*shape_of((per_choice or parts)[0])[:3], 2 * self.hidden_dim))

    def _projections(
        self, parts: list[Any], extra: tf.Tensor | None, dtype: tf.DType, training: bool
    ) -> list[dict[str, tf.Tensor]]:
        widths = [shape_of(part)[-1] for part in parts]
        projections = []
        for kernel, bias in self.input_weights():
            shared, extra_kernel = tf.split(kernel, [sum(widths), self.input_dim - sum(widths)])
            if training:
                gates = project(parts, shared, bias, dtype, training)
            else:
                gates = _project_factors(parts, tf.split(shared, widths), bias)
            projections.append({"table": tf.reshape(gates, [-1, 4 * self.hidden_dim])})
            if extra is not None:
                projections[-1]["extra"] = tf.reshape(extra, [-1, extra.shape[-1]])
                projections[-1]["extra_kernel"] = extra_kernel
        return projections


def _is_attended(part: Any) -> bool:
    return isinstance(part, dict) and "weights" in part


def _project_factors(parts: list[Any], kernels: list[tf.Tensor], bias: tf.Tensor) -> tf.Tensor:
    """`[parts] kernel + bias` with no dropout between: (weights values) W = weights (values W)."""
    gates = project(parts[:1], kernels[0], bias, tf.float32, training=False)
    lefts, rights = [], []
    for part, kernel in zip(parts[1:], kernels[1:], strict=True):
        if not _is_attended(part):
            lefts.append(part)
            rights.append(tf.broadcast_to(kernel, [tf.shape(part)[0], 1, *kernel.shape]))
        elif part["weights"].shape[1] == 1:
            lefts.append(part["weights"])
            rights.append(tf.tensordot(part["values"], kernel, 1))
        else:  # A choice is shorter than what it attends to, so it is cheaper to mix first.
            mixed = pairwise(part["weights"], part["values"], tf.float32)
            gates += tf.tensordot(mixed, kernel, 1)
    if lefts:
        gates += pairwise(tf.concat(lefts, -1), tf.concat(rights, -2), tf.float32)
    return gates


@_register
class AttentionPooling(keras.layers.Layer):
    """Σ_i softmax_i(h_i · w) h_i. Self-attention learns w; with a `query`, w = W query.

    Returns the summary, `[batch, versions, 1, width]`, and the weights, `[batch, versions, time]`.
    """

    def __init__(self, width: int, bilinear: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.bilinear = bilinear
        self.kernel = self.add_weight(
            (width, width if bilinear else 1), _fan_in_uniform(), name="kernel"
        )
        self.built = True

    def call(
        self, h: tf.Tensor, ids: tf.Tensor, query: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        kernel = tf.convert_to_tensor(self.kernel)
        if query is None:
            scores = tf.tensordot(h, kernel, 1)
        else:
            scores = pairwise(h, tf.tensordot(query, kernel, 1), tf.float32, transpose=True)
        weights = masked_softmax(scores[..., 0], ids > 0)
        return weights[:, :, None] @ h, weights

    def compute_output_spec(self, h: Any, *args: Any, **kwargs: Any) -> Any:
        return keras.KerasTensor((*h.shape[:2], 1, self.width)), keras.KerasTensor(h.shape[:3])


@_register
class BilinearOutput(keras.layers.Layer):
    """y = sigmoid(p' W3 a + q' W4 a), for each choice.

    Returns the logits, and probabilities that sum to 1: the y scaled, or a softmax of the logits.
    """

    def __init__(self, width: int, loss: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.loss = loss
        self.w3 = self.add_weight((width, width), _fan_in_uniform(), name="w3")
        self.w4 = self.add_weight((width, width), _fan_in_uniform(), name="w4")
        self.built = True

    def call(
        self, p: tf.Tensor, q: tf.Tensor, a: tf.Tensor, choice_mask: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        w3, w4 = tf.convert_to_tensor(self.w3), tf.convert_to_tensor(self.w4)
        logits = tf.reduce_sum((tf.tensordot(p, w3, 1) + tf.tensordot(q, w4, 1)) * a, [2, 3])
        scaled = tf.math.log_sigmoid(logits) if self.loss == "sigmoid" else logits
        return tf.where(choice_mask > 0, logits, MASKED), masked_softmax(scaled, choice_mask)

    def compute_output_spec(self, *args: Any) -> Any:
        return keras.KerasTensor((None, None)), keras.KerasTensor((None, None))
