"""Lays out one question's tokens: `PASSAGE Facts: F1. F2. Question: Q Options: - A - B`."""

from typing import NamedTuple

import tensorflow as tf

from openbook_tf.pieces import Pieces
from openbook_tf.segments import END_ID, FIRST_CHOICE, PASSAGE, SHARED

FACTS_LABEL, QUESTION_LABEL, OPTIONS_LABEL, BULLET = "Facts:", "Question:", "Options:", "-"
BLANK = "____"

_LONG_PASSAGE = 100
"""A passage of fewer tokens sees its question in every layer: reading it once would save little."""


class Tokens(NamedTuple):
    ids: tf.Tensor
    sources: tf.Tensor
    """For each token, the number of its word, fact or choice, from 1; or 0."""


class Prompt(NamedTuple):
    token_ids: tf.Tensor
    positions: tf.Tensor
    segments: tf.Tensor
    token_words: tf.Tensor
    token_facts: tf.Tensor


def lay_out(passage: Tokens, facts: Tokens, question: tf.Tensor, options: Pieces) -> Prompt:
    """Every option starts at the same position, so none comes before another."""
    shared = tf.concat([facts.ids, question], 0)
    token_ids = tf.concat([passage.ids, shared, options.ids, [END_ID]], 0)
    start = tf.size(passage.ids) + tf.size(shared)
    option_starts = tf.gather(tf.cumsum(options.lengths, exclusive=True), options.sources)
    positions = [
        tf.range(start),
        start + tf.range(tf.size(options.ids)) - option_starts,
        [start + tf.reduce_max(options.lengths)],
    ]
    segments = [
        tf.fill(
            tf.shape(passage.ids), tf.where(tf.size(passage.ids) < _LONG_PASSAGE, SHARED, PASSAGE)
        ),
        tf.fill(tf.shape(shared), SHARED),
        FIRST_CHOICE + options.sources,
        [SHARED],
    ]

    def placed(values: tf.Tensor, first: tf.Tensor | int) -> tf.Tensor:
        return tf.pad(values, [[first, tf.size(token_ids) - first - tf.size(values)]])

    return Prompt(
        token_ids,
        tf.concat(positions, 0),
        tf.concat(segments, 0),
        placed(passage.sources, 0),
        placed(facts.sources, tf.size(passage.ids)),
    )


def targets_of(choices: Pieces) -> Tokens:
    """What the decoder scores: each choice's tokens, and then the end token."""
    numbers = tf.range(tf.size(choices.lengths))
    sources = tf.concat([choices.sources, numbers], 0)
    ids = tf.concat([choices.ids, tf.fill(tf.shape(numbers), END_ID)], 0)
    order = tf.math.top_k(-sources, tf.size(sources)).indices
    return Tokens(tf.gather(ids, order), tf.gather(sources, order) + 1)
