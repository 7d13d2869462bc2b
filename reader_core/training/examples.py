"""A featurized data set, stored without padding, and padded again a batch at a time."""

import collections
import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from data_utils.records import MAX_CHOICES, UNLABELLED, Question, question_error
from reader_core.layers.indexing import constant, round_size
from reader_core.text.chunks import chunks_by_length
from reader_core.text.facts import NO_FACT
from reader_core.text.featurizer import Features, Featurizer
from reader_core.text.tables import Arrays
from reader_core.text.texts import Texts, texts_spec

_SIZE = "size."


def encode_examples(
    featurizer: Featurizer, questions: Sequence[Question], cache: bool = True
) -> tuple[Arrays, list[str]]:
    """Each feature's values end to end, and each example's size along each axis.

    Also says what is wrong with each question that is left out.
    """
    axes = _axes(featurizer)

    @tf.function(
        input_signature=[texts_spec(), tf.TensorSpec([None, None], tf.int32)], autograph=False
    )
    def encode(texts: Texts, correct: tf.Tensor) -> tuple[Features, tf.Tensor]:
        left_out = tf.fill(tf.shape(texts.choice_counts), NO_FACT)
        features, sizes, errors, *_ = featurizer.encode(texts, left_out, featurizer.annotates)
        possible = features["choice_mask"]
        features = {**features, "correct": correct[:, : tf.shape(possible)[1]]}
        for found, message in (
            (correct, UNLABELLED),
            (features["correct"] * possible, "its answer does not occur in the passage"),
        ):
            errors = tf.where((errors == "") & (tf.reduce_max(found, 1) == 0), message, errors)
        kept = errors == ""
        stored = {_SIZE + axis: size[kept] for axis, size in sizes.items()}
        for name, names in axes.items():
            values, lengths = features[name][kept], _row_lengths([sizes[a][kept] for a in names])
            if lengths:
                # `from_tensor` misreads a tensor that is wider than its longest row.
                widest = [tf.maximum(tf.reduce_max(length), 0) for length in lengths]
                values = values[:, *map(slice, widest)]
                values = tf.RaggedTensor.from_tensor(values, lengths).flat_values
            stored[name] = values
        return stored, errors

    parts = collections.defaultdict(list)
    faults = []
    for chunk in chunks_by_length(questions, "Encoding"):
        correct = np.zeros((len(chunk), MAX_CHOICES), np.int32)
        for row, question in zip(correct, chunk, strict=True):
            if question.answer is not None:
                count = min(len(question.choices), MAX_CHOICES)
                row[:count] = list(map(question.is_answer, range(count)))
        stored, errors = encode(featurizer.texts(chunk, cache), correct)
        pairs = zip(chunk, errors.numpy(), strict=True)
        faults += [str(question_error(question, text.decode())) for question, text in pairs if text]
        for name, values in stored.items():
            parts[name].append(values.numpy().astype(np.min_scalar_type(np.max(values, initial=0))))
    return {name: np.concatenate(values) for name, values in parts.items()}, faults


class Examples:
    def __init__(self, featurizer: Featurizer, stored: Arrays) -> None:
        self._axes = _axes(featurizer)
        self._rounded_axes = featurizer.rounded_axes
        sizes = {
            name.removeprefix(_SIZE): values.astype(np.int32)
            for name, values in stored.items()
            if name.startswith(_SIZE)
        }
        self.passage_lengths, self.choice_counts = sizes["passage"], sizes["choices"]
        self._sizes = {axis: constant(size) for axis, size in sizes.items()}
        self._values = {name: constant(stored[name]) for name in self._axes}
        self._starts = {}
        for names in set(self._axes.values()):
            counts = math.prod((sizes[axis] for axis in names), start=np.ones(len(self), np.int64))
            self._starts[names] = constant(np.append(0, np.cumsum(counts)))

    def __len__(self) -> int:
        return len(self.passage_lengths)

    def batch(self, indices: tf.Tensor) -> Features:
        """These examples' features as `Featurizer.encode` gave them, and `correct`."""
        sizes = {axis: tf.gather(size, indices) for axis, size in self._sizes.items()}
        widths = {axis: tf.reduce_max(size) for axis, size in sizes.items()}
        widths |= {axis: round_size(widths[axis]) for axis in self._rounded_axes}
        features = {}
        for names, starts in self._starts.items():
            places = tf.ragged.range(tf.gather(starts, indices), tf.gather(starts, indices + 1))
            lengths = _row_lengths([sizes[axis] for axis in names])
            shape = tf.stack([tf.size(indices), *(widths[axis] for axis in names)])
            for name in (name for name in self._axes if self._axes[name] == names):
                values = tf.cast(tf.gather(self._values[name], places.values), tf.int32)
                ragged = tf.RaggedTensor.from_nested_row_lengths(values, lengths, validate=False)
                padded = ragged.to_tensor(shape=shape) if names else values
                features[name] = tf.ensure_shape(padded, [None] * (1 + len(names)))
        return features


def _axes(featurizer: Featurizer) -> dict[str, tuple[str, ...]]:
    return {**featurizer.axes, "correct": ("choices",)}


def _row_lengths(sizes: list[tf.Tensor]) -> list[tf.Tensor]:
    """The nested row lengths of examples that have these sizes along their axes."""
    return [
        tf.repeat(size, math.prod(sizes[:axis])) if axis else size
        for axis, size in enumerate(sizes)
    ]
