"""A featurized data set, stored without padding, and padded again a batch at a time."""

import collections
import logging
import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from command_line.errors import UserError
from data_utils.records import Question, question_error, require_answers
from reader_core.arrays import Arrays
from reader_core.features.featurizer import NO_FACT, Features, Featurizer
from reader_core.features.tensors import constant, round_size
from reader_core.features.texts import TEXTS_SPEC, Texts, raise_first_error
from reader_core.training.batching import chunks_by_length

_log = logging.getLogger(__name__)

_SIZE = "size."


def encode_examples(
    featurizer: Featurizer, questions: Sequence[Question], training: bool
) -> Arrays:
    """Each feature's values end to end, and each example's size along each axis."""
    require_answers(questions)
    axes = _axes(featurizer)

    @tf.function(
        input_signature=[TEXTS_SPEC, tf.TensorSpec([None, None], tf.int32)], autograph=False
    )
    def encode(texts: Texts, correct: tf.Tensor) -> tuple[Features, tf.Tensor, tf.Tensor]:
        left_out = tf.fill(tf.shape(texts.choice_counts), NO_FACT)
        features, sizes, errors, _ = featurizer.encode(texts, left_out, featurizer.annotates)
        features = {**features, "correct": correct}
        kept = (tf.reduce_max(correct * features["choice_mask"], 1) > 0) | (not training)
        stored = {_SIZE + axis: size[kept] for axis, size in sizes.items()}
        for name, names in axes.items():
            inside = _inside([sizes[axis] for axis in names], tf.shape(features[name]))
            stored[name] = features[name][inside & tf.reshape(kept, [-1] + [1] * len(names))]
        return stored, errors, kept

    parts = collections.defaultdict(list)
    unanswerable = []
    for chunk in chunks_by_length(questions, "Encoding"):
        texts = featurizer.texts(chunk, cache=True)
        correct = np.zeros((len(chunk), texts.strings.shape[1] - 2), np.int32)
        for row, question in zip(correct, chunk, strict=True):
            count = min(len(question.choices), len(row))
            row[:count] = list(map(question.is_answer, range(count)))
        stored, errors, kept = encode(texts, correct)
        raise_first_error(chunk, errors.numpy())
        unanswerable += [chunk[index] for index in np.flatnonzero(~kept.numpy())]
        for name, values in stored.items():
            parts[name].append(values.numpy().astype(np.min_scalar_type(np.max(values, initial=0))))
    if unanswerable:
        first = question_error(unanswerable[0], "its answer does not occur in the passage")
        if len(unanswerable) == len(questions):
            raise UserError(f"no question can be learned from. The first is {first}")
        _log.warning("Not training on %d questions, such as %s", len(unanswerable), first)
    return {name: np.concatenate(values) for name, values in parts.items()}


class Examples:
    def __init__(self, featurizer: Featurizer, stored: Arrays, digest: str) -> None:
        self.digest = digest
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
        layouts = {}
        for names, starts in self._starts.items():
            shape = tf.stack([tf.size(indices), *(widths[axis] for axis in names)])
            _, sources = tf.raw_ops.RaggedRange(
                starts=tf.gather(starts, indices),
                limits=tf.gather(starts, indices + 1),
                deltas=tf.constant(1, tf.int64),
            )
            inside = _inside([sizes[axis] for axis in names], shape)
            layouts[names] = sources, tf.where(tf.reshape(inside, [-1]))[:, 0], shape
        features = {}
        for name, names in self._axes.items():
            sources, places, shape = layouts[names]
            values = tf.cast(tf.gather(self._values[name], sources), tf.int32)
            padded = tf.math.unsorted_segment_sum(values, places, tf.reduce_prod(shape))
            features[name] = tf.reshape(padded, shape)
        return features


def _axes(featurizer: Featurizer) -> dict[str, tuple[str, ...]]:
    return {**featurizer.axes, "correct": ("choices",)}


def _inside(sizes: list[tf.Tensor], shape: tf.Tensor) -> tf.Tensor:
    """True where a tensor of `shape` is not padding."""
    inside = tf.ones(shape[:1], tf.bool)
    for axis, size in enumerate(sizes, 1):
        inside = inside[..., None] & (tf.range(shape[axis]) < tf.reshape(size, [-1] + [1] * axis))
    return inside
