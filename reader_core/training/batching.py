"""Sorts examples by length, cuts them into batches, and samples the batches at random."""

from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from data_utils.records import Question

TOKENS_PER_UNIT = 1500
"""A batch is cut short where its passages, padded, would average more tokens than this."""

_CHUNK_QUESTIONS = 128
_CHARACTERS_PER_TOKEN = 4


def cut_batches(
    lengths: Sequence[int], units: Sequence[int], batch_size: int, tokens_per_unit: int
) -> list[int]:
    """The boundaries of batches of consecutive examples, from 0 to their number."""
    cuts = [0]
    total = longest = widest = 0
    for index, (length, unit) in enumerate(zip(lengths, units, strict=True)):
        total, longest, widest = total + unit, max(longest, length), max(widest, unit)
        count = index + 1 - cuts[-1]
        padded = count * longest * widest
        if count > 1 and (total > batch_size or padded > batch_size * tokens_per_unit):
            cuts.append(index)
            total, longest, widest = unit, length, unit
    return [*cuts, len(lengths)] if len(lengths) else cuts


def cut_questions(questions: Sequence[Question], most: int) -> Iterator[slice]:
    """Runs of at most `most` consecutive questions, and fewer where they are large."""
    sizes = [
        (len(question.passage) + len(question.question) + sum(map(len, question.choices)))
        * max(len(question.choices) // 8, 1)
        for question in questions
    ]
    cuts = cut_batches(sizes, [1] * len(sizes), most, TOKENS_PER_UNIT * _CHARACTERS_PER_TOKEN)
    return map(slice, cuts, cuts[1:])


def chunks_by_length(questions: Sequence[Question], label: str) -> Iterator[list[Question]]:
    """Questions of like length, longest first, with those on one passage side by side."""
    ordered = sorted(questions, key=lambda question: (-len(question.passage), question.passage))
    with tqdm(desc=label, total=len(ordered), unit="question", delay=2) as progress:
        for chunk in cut_questions(ordered, _CHUNK_QUESTIONS):
            yield ordered[chunk]
            progress.update(chunk.stop - chunk.start)


class BatchPlan:
    """Which examples make up each batch. A step's batch depends only on the seed and the step."""

    def __init__(self, lengths: np.ndarray, units: np.ndarray, batch_size: int) -> None:
        self._lengths = lengths.astype(np.float32)
        order = np.argsort(lengths, kind="stable")
        self._cuts = cut_batches(
            lengths[order].tolist(), units[order].tolist(), batch_size, TOKENS_PER_UNIT
        )

    def __len__(self) -> int:
        return len(self._cuts) - 1

    def in_order(self) -> tf.data.Dataset:
        return tf.data.Dataset.from_tensor_slices(self._cut(self._lengths))

    def sampled(self, seed: int, jitter: float, first_step: int) -> tf.data.Dataset:
        """Epoch after epoch, each with every batch once, in an order of its own."""

        def epoch_batches(epoch: tf.Tensor) -> tf.data.Dataset:
            noise_seed, order_seed = tf.unstack(tf.random.split(tf.stack([seed, epoch]), 2))
            noise = tf.random.stateless_uniform(self._lengths.shape, noise_seed, -1, 1)
            batches = self._cut(self._lengths * (1 + jitter * noise))
            order = tf.argsort(tf.random.stateless_uniform([len(self)], order_seed))
            return tf.data.Dataset.from_tensor_slices(tf.gather(batches, order))

        first_epoch, skipped = divmod(first_step, len(self))
        return tf.data.Dataset.counter(first_epoch).flat_map(epoch_batches).skip(skipped)

    def _cut(self, keys: tf.Tensor) -> tf.RaggedTensor:
        return tf.RaggedTensor.from_row_splits(tf.argsort(keys, stable=True), self._cuts)
