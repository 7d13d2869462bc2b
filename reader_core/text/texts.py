"""Questions as string tensors, and the checks that every reader makes on them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from data_utils.records import MAX_CHOICES, MAX_OTHER_TOKENS, MAX_PASSAGE_TOKENS, Question
from reader_core.layers.indexing import count_by, pad_rows, true_places
from reader_core.text.facts import fact_lines
from reader_core.text.tokenizer import Tokens, split

MAX_BYTES_PER_TOKEN = 100
"""Text longer than this times its token limit is refused without being tokenised."""
MAX_OWN_FACT_BYTES = 100_000

PASSAGE, QUESTION, FIRST_CHOICE = 0, 1, 2
"""Columns of `Texts.strings`."""


class Texts(NamedTuple):
    strings: tf.Tensor  # [batch, 2 + most choices] passage, question, choices; padded with ""
    choice_counts: tf.Tensor  # [batch]
    facts: tf.Tensor  # [batch] each question's own facts, a sentence a line
    errors: tf.Tensor  # [batch] a fault that is already known, or ""

    def take(self, rows: tf.Tensor) -> Texts:
        """These examples, with no more columns than they need."""
        strings, counts, facts, errors = (tf.gather(part, rows) for part in self)
        width = FIRST_CHOICE + tf.maximum(tf.reduce_max(counts), 1)
        return Texts(strings[:, :width], counts, facts, errors)


def texts_spec(batch: int | None = None) -> Texts:
    lines = tf.TensorSpec([batch], tf.string)
    table = tf.TensorSpec([batch, None], tf.string)
    return Texts(table, tf.TensorSpec([batch], tf.int32), lines, lines)


Problem = tuple[tf.Tensor, str | tf.Tensor]
"""Which examples have a fault, and what to tell the user: one message, or one for each."""


def texts_of(questions: Sequence[Question]) -> Texts:
    def encoded(text: str) -> bytes:
        # A lone surrogate becomes invalid UTF-8, which `screen` reports.
        return text.encode("utf-8", "surrogatepass")

    counts = [len(question.choices) for question in questions]
    width = FIRST_CHOICE + min(max([1, *counts]), MAX_CHOICES)
    table = np.full((len(questions), width), b"", dtype=object)
    for row, question in zip(table, questions, strict=True):
        parts = (question.passage, question.question, *question.choices[:MAX_CHOICES])
        row[: len(parts)] = list(map(encoded, parts))
    return Texts(
        tf.constant(table, tf.string),
        tf.constant(counts, tf.int32),
        tf.constant([encoded(fact_lines(question)) for question in questions], tf.string),
        tf.constant([encoded(question.error) for question in questions], tf.string),
    )


def texts_of_request(
    passage: tf.Tensor, question: tf.Tensor, choices: tf.Tensor, facts: tf.Tensor | None = None
) -> Texts:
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
    table = pad_rows(pieces, rows, batch)[:, :MAX_CHOICES]
    nothing = tf.zeros_like(passage)
    strings = tf.concat([passage[:, None], question[:, None], table], 1)
    return Texts(strings, counts, nothing if facts is None else facts, nothing)


def own_facts(texts: Texts) -> tf.Tensor:
    """`[batch, most]`: each example's own facts, padded with ""."""
    lines, rows = split(tf.strings.regex_replace(texts.facts, r"[\t\r]", " "), "\n")
    lines = tf.strings.strip(lines)
    kept = true_places(lines != "")
    return pad_rows(tf.gather(lines, kept), tf.gather(rows, kept), tf.size(texts.facts))


def screen(texts: Texts) -> tuple[Texts, list[Problem]]:
    """Finds examples that cannot be read, and empties them, so that they cost nothing more."""
    strings, counts, facts, errors = texts
    everything = tf.concat([strings, facts[:, None]], 1)
    is_valid = tf.strings.unicode_transcode(everything, "UTF-8", "UTF-8", "ignore") == everything
    too_long = tf.strings.length(strings) > _token_limits(texts) * MAX_BYTES_PER_TOKEN
    too_many = tf.strings.length(facts) > MAX_OWN_FACT_BYTES
    errors = first_problem(
        [
            (errors != "", errors),
            (counts == 0, "there are no choices"),
            (counts > MAX_CHOICES, f"there are more choices than the limit of {MAX_CHOICES}"),
            *_over_limit(too_long, MAX_BYTES_PER_TOKEN, "bytes"),
            (too_many, f"its facts are over the limit of {MAX_OWN_FACT_BYTES:,} bytes"),
            (~tf.reduce_all(is_valid, 1), "the text is not valid UTF-8"),
        ]
    )
    bad = errors != ""
    strings, facts = tf.where(bad[:, None], "", strings), tf.where(bad, "", facts)
    return Texts(strings, tf.where(bad, 1, counts), facts, errors), [(bad, errors)]


def token_counts(tokens: Tokens, texts: Texts) -> tf.Tensor:
    """Each text's length, in the shape of `texts.strings`."""
    return tf.reshape(count_by(tokens.text_ids, tf.size(texts.strings)), tf.shape(texts.strings))


def length_problems(lengths: tf.Tensor, texts: Texts, needs_passage: bool = True) -> list[Problem]:
    """Texts with no tokens or too many. `lengths` is as `token_counts` gives it."""
    empty = lengths == 0
    return [
        *_over_limit(lengths > _token_limits(texts), 1, "tokens"),
        (empty[:, PASSAGE] & needs_passage, "the passage is empty, and this reader needs one"),
        (empty[:, QUESTION], "the question is empty"),
        (tf.reduce_any(empty[:, FIRST_CHOICE:] & choice_mask(texts), 1), "a choice is empty"),
    ]


def drop_tokens(tokens: Tokens, texts: Texts, errors: tf.Tensor) -> Tokens:
    """Without the tokens of examples that have an error, which the model then hardly reads."""
    kept = true_places(tf.gather(errors == "", tokens.text_ids // tf.shape(texts.strings)[1]))
    return Tokens(tokens.types, tf.gather(tokens.type_ids, kept), tf.gather(tokens.text_ids, kept))


def choice_mask(texts: Texts) -> tf.Tensor:
    return tf.range(tf.shape(texts.strings)[1] - FIRST_CHOICE) < texts.choice_counts[:, None]


def first_problem(problems: Sequence[Problem]) -> tf.Tensor:
    """Each example's first message, or ""."""
    first = tf.argmax(tf.stack([*(found for found, _ in problems), tf.ones_like(problems[0][0])]))
    errors = tf.gather(
        [*(text if isinstance(text, str) else "" for _, text in problems), ""], first
    )
    for number, (_, texts) in enumerate(problems):
        if not isinstance(texts, str):
            errors = tf.where(first == number, texts, errors)
    return errors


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
