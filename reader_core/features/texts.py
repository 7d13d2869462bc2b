"""Questions as string tensors, and the checks that every reader makes on them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from data_utils.records import (
    MAX_CHOICES,
    MAX_OTHER_TOKENS,
    MAX_PASSAGE_TOKENS,
    Question,
    question_error,
)
from reader_core.features.tensors import count_by, pad_rows, true_places
from reader_core.features.tokenizer import Tokens, split

MAX_BYTES_PER_TOKEN = 100
"""Text longer than this times its token limit is refused without being tokenised."""

PASSAGE, QUESTION, FIRST_CHOICE = 0, 1, 2
"""Columns of `Texts.strings`."""


class Texts(NamedTuple):
    strings: tf.Tensor  # [batch, 2 + most choices] passage, question, choices; padded with ""
    choice_counts: tf.Tensor  # [batch]


TEXTS_SPEC = Texts(tf.TensorSpec([None, None], tf.string), tf.TensorSpec([None], tf.int32))

Problem = tuple[tf.Tensor, str]
"""Which examples have a fault, and what to tell the user."""


def texts_of(questions: Sequence[Question]) -> Texts:
    counts = [len(question.choices) for question in questions]
    width = FIRST_CHOICE + min(max([1, *counts]), MAX_CHOICES)
    table = np.full((len(questions), width), b"", dtype=object)
    for row, question in zip(table, questions, strict=True):
        parts = (question.passage, question.question, *question.choices[:MAX_CHOICES])
        # A lone surrogate becomes invalid UTF-8, which `screen` reports.
        row[: len(parts)] = [part.encode("utf-8", "surrogatepass") for part in parts]
    return Texts(tf.constant(table, tf.string), tf.constant(counts, tf.int32))


def texts_of_request(passage: tf.Tensor, question: tf.Tensor, choices: tf.Tensor) -> Texts:
    r"""From a server request, where choices are joined by `|`, and `\|` and `\\` are escapes."""
    batch = tf.size(passage)
    # Escapes hide as control characters, which count as spaces in any case.
    hidden = tf.strings.regex_replace(choices, r"[\x01\x02]", " ")
    hidden = tf.strings.regex_replace(
        tf.strings.regex_replace(hidden, r"\\\\", "\1"), r"\\\|", "\2"
    )
    pieces, rows = split(hidden, "|", most=MAX_CHOICES)
    pieces = tf.strings.regex_replace(
        tf.strings.regex_replace(pieces, r"\x02", "|"), r"\x01", r"\\"
    )
    counts = tf.where(choices == "", 0, count_by(rows, batch))
    numbers = pad_rows(tf.range(tf.size(pieces)) + 1, rows, batch)[:, :MAX_CHOICES]
    table = tf.gather(tf.concat([[""], pieces], 0), numbers)
    return Texts(tf.concat([passage[:, None], question[:, None], table], 1), counts)


def screen(texts: Texts) -> tuple[Texts, list[Problem]]:
    """Finds what cannot be tokenised, and blanks it so that the rest of the batch goes on."""
    strings, counts = texts
    too_long = tf.strings.length(strings) > _token_limits(texts) * MAX_BYTES_PER_TOKEN
    strings = tf.where(too_long, "", strings)
    invalid = tf.strings.unicode_transcode(strings, "UTF-8", "UTF-8", errors="ignore") != strings
    problems = [
        (counts == 0, "there are no choices"),
        (counts > MAX_CHOICES, f"there are more choices than the limit of {MAX_CHOICES}"),
        *_over_limit(too_long, MAX_BYTES_PER_TOKEN, "bytes"),
        (tf.reduce_any(invalid, 1), "the text is not valid UTF-8"),
    ]
    return Texts(tf.where(invalid, "", strings), tf.clip_by_value(counts, 1, MAX_CHOICES)), problems


def limit_tokens(tokens: Tokens, texts: Texts) -> tuple[Tokens, list[Problem]]:
    """Finds texts with no tokens or too many, and drops the tokens of the latter."""
    lengths = tf.reshape(count_by(tokens.text_ids, tf.size(texts.strings)), tf.shape(texts.strings))
    too_long = lengths > _token_limits(texts)
    empty = lengths == 0
    problems = [
        *_over_limit(too_long, 1, "tokens"),
        (empty[:, PASSAGE], "the passage is empty"),
        (empty[:, QUESTION], "the question is empty"),
        (tf.reduce_any(empty[:, FIRST_CHOICE:] & choice_mask(texts), 1), "a choice is empty"),
    ]
    kept = true_places(~tf.gather(tf.reshape(too_long, [-1]), tokens.text_ids))
    type_ids, text_ids = (tf.gather(ids, kept) for ids in (tokens.type_ids, tokens.text_ids))
    return Tokens(tokens.types, type_ids, text_ids), problems


def choice_mask(texts: Texts) -> tf.Tensor:
    return tf.range(tf.shape(texts.strings)[1] - FIRST_CHOICE) < texts.choice_counts[:, None]


def first_problem(problems: Sequence[Problem]) -> tf.Tensor:
    """Each example's first message, or ""."""
    found = tf.stack([*(mask for mask, _ in problems), tf.ones_like(problems[0][0])], 1)
    numbers = tf.where(found, tf.range(len(problems) + 1), len(problems))
    return tf.gather([*(message for _, message in problems), ""], tf.reduce_min(numbers, 1))


def raise_first_error(questions: Sequence[Question], errors: np.ndarray) -> None:
    for question, error in zip(questions, errors, strict=True):
        if error:
            raise question_error(question, error.decode())


def _token_limits(texts: Texts) -> tf.Tensor:
    columns = tf.range(tf.shape(texts.strings)[1])
    return tf.where(columns == PASSAGE, MAX_PASSAGE_TOKENS, MAX_OTHER_TOKENS)


def _over_limit(too_long: tf.Tensor, scale: int, unit: str) -> list[Problem]:
    parts = (
        (too_long[:, PASSAGE], "the passage", MAX_PASSAGE_TOKENS),
        (too_long[:, QUESTION], "the question", MAX_OTHER_TOKENS),
        (tf.reduce_any(too_long[:, FIRST_CHOICE:], 1), "a choice", MAX_OTHER_TOKENS),
    )
    return [
        (mask, f"{name} is over the limit of {limit * scale:,} {unit}")
        for mask, name, limit in parts
    ]
