"""Tokens with their tags, entity types and lemmas: spaCy's, or the built-in annotator's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from data_utils.records import Question
from data_utils.tagging import Tagged, tag_texts
from reader_core.layers.indexing import constant, id_table
from reader_core.text import tokenizer
from reader_core.text.tables import array_field, strings
from reader_core.text.texts import (
    FIRST_CHOICE,
    PASSAGE,
    Problem,
    Texts,
    first_problem,
    length_problems,
    screen,
    texts_of,
    texts_spec,
    token_counts,
)
from reader_core.text.tokenizer import Tokens
from reader_core.text.unicode import lower
from reader_core.text.vocabulary import Vocabulary

MAX_READINGS = 400_000
"""Passage tokens times choices, since the passage is read once for each choice."""
MAX_ALIGNMENTS = 40_000_000
"""That, times the longest choice's tokens, since each of them attends to the passage."""

_DIGIT_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
# What spaCy's tokenizer does beyond the shared rules.
_RULES: tokenizer.Rules = (
    (r"[$%]", r" \0 "),
    (r"([\pL\d])-(\pL)", r"\1 - \2"),
    (r"(\pL)-(\pL)", r"\1 - \2"),
    (r"(\d)-(\d)", r"\1 - \2"),
    (r"(?i)^(\d{1,2})([ap]m)\b", r"\1 \2"),
    (r"(?i)\b(do|does|did|ca|wo|is|was|could|would|should)(nt)\b", r"\1 \2"),
    *tokenizer.WORD_RULES,
)


@dataclass(frozen=True, eq=False)
class AnnotatedVocabulary(Vocabulary):
    word_counts: np.ndarray = array_field()
    tags: np.ndarray = array_field()
    entities: np.ndarray = array_field()
    # The annotations that each word most often had in training.
    usual_words: np.ndarray = array_field()
    usual_tags: np.ndarray = array_field()
    usual_entities: np.ndarray = array_field()
    usual_lemmas: np.ndarray = array_field()


class Annotated(NamedTuple):
    """Tokens, and for each of their types a tag, an entity type and a lemma, as strings."""

    tokens: Tokens
    tags: tf.Tensor
    entities: tf.Tensor
    lemmas: tf.Tensor


def tokenize(texts: tf.Tensor) -> Tokens:
    return _spell_digits(tokenizer.tokenize(texts, _RULES))


def format_annotations(tagged: Tagged) -> str:
    """Tokens joined by spaces; each is its text, tag, entity type and lemma joined by tabs."""
    return " ".join("\t".join(fields).replace(" ", "_") for fields in zip(*tagged, strict=True))


def read_annotations(texts: tf.Tensor) -> tuple[Annotated, tf.Tensor]:
    """Reads `format_annotations`'s text. Also says which texts are not in that form."""
    chunks = tokenizer.split_distinct(texts, " ")
    pattern = r"^([^\t]*)\t([^\t]*)\t([^\t]*)\t([^\t]*)$"
    words, tags, entities, lemmas = (
        tf.strings.regex_replace(chunks.types, pattern, rf"\{field}") for field in range(1, 5)
    )
    spaced = tf.strings.regex_replace(tokenizer.tidy(words), "/", " / ")
    tokens, parents = tokenizer.subdivide(chunks, spaced)
    tokens = _spell_digits(tokens)
    # The pieces of a token that was cut or respelled are their own lemmas.
    lemmas = tf.where(
        tokens.types == tf.gather(words, parents), tf.gather(lemmas, parents), tokens.types
    )
    annotated = Annotated(tokens, tf.gather(tags, parents), tf.gather(entities, parents), lemmas)
    malformed = tf.cast(~tf.strings.regex_full_match(chunks.types, pattern + "|"), tf.int32)
    faults = tf.math.unsorted_segment_sum(
        tf.gather(malformed, chunks.type_ids), chunks.text_ids, tf.size(texts)
    )
    return annotated, faults > 0


def size_problems(tokens: Tokens, texts: Texts) -> list[Problem]:
    lengths = token_counts(tokens, texts)
    readings = tf.cast(lengths[:, PASSAGE] * texts.choice_counts, tf.int64)
    alignments = readings * tf.cast(tf.reduce_max(lengths[:, FIRST_CHOICE:], 1), tf.int64)
    product = "the passage's tokens times the number of choices"
    return [
        *length_problems(lengths, texts),
        (readings > MAX_READINGS, f"{product} is over the limit of {MAX_READINGS:,}"),
        (
            alignments > MAX_ALIGNMENTS,
            f"{product} times the longest choice's tokens is over the limit of {MAX_ALIGNMENTS:,}",
        ),
    ]


def tidy_strings(questions: Sequence[Question]) -> tuple[np.ndarray, Texts]:
    """`Texts.strings` as spaCy should see it, where a bad question is empty and has its error."""
    texts = _checked_and_tidied(texts_of(questions))
    return strings(texts.strings.numpy().ravel()).reshape(texts.strings.shape), texts


def spacy_texts(questions: Sequence[Question], pipeline: str, cache: bool) -> Texts:
    table, texts = tidy_strings(questions)
    distinct = list(dict.fromkeys(table.ravel()))
    formatted = map(format_annotations, tag_texts(distinct, pipeline, cache=cache))
    annotations = dict(zip(distinct, formatted, strict=True))
    return texts._replace(
        strings=tf.constant([[annotations[text] for text in row] for row in table])
    )


class BuiltinAnnotator(tf.Module):
    """Gives each word the annotations that it most often had in training."""

    def __init__(self, vocabulary: AnnotatedVocabulary) -> None:
        super().__init__()
        self._words = id_table(vocabulary.usual_words, missing=0, first_id=1)
        self._tags = constant(np.append("", vocabulary.usual_tags))
        self._entities = constant(np.append("", vocabulary.usual_entities))
        self._lemmas = constant(np.append("", vocabulary.usual_lemmas))
        self._forms = id_table(vocabulary.lemma_forms, missing=0, first_id=1)
        self._form_lemmas = constant(np.append("", vocabulary.lemmas))

    def __call__(self, texts: tf.Tensor) -> Annotated:
        tokens = tokenize(texts)
        lowered = lower(tokens.types)
        rows = self._words.lookup(tokens.types)
        rows = tf.where(rows > 0, rows, self._words.lookup(lowered))
        forms = self._forms.lookup(lowered)
        guessed_lemmas = tf.where(forms > 0, tf.gather(self._form_lemmas, forms), lowered)
        guessed_tags = tf.where(tokenizer.is_capitalised(tokens.types), "NNP", "NN")
        for pattern, tag in ((".*s", "NNS"), (".*ed", "VBD"), (".*ing", "VBG"), (r"\d.*", "CD")):
            guessed_tags = tf.where(
                tf.strings.regex_full_match(lowered, pattern), tag, guessed_tags
            )
        return Annotated(
            tokens,
            tf.where(rows > 0, tf.gather(self._tags, rows), guessed_tags),
            tf.gather(self._entities, rows),
            tf.where(rows > 0, tf.gather(self._lemmas, rows), guessed_lemmas),
        )


@tf.function(input_signature=[texts_spec()], autograph=False)
def _checked_and_tidied(texts: Texts) -> Texts:
    texts, problems = screen(texts)
    tokens = tokenize(tf.reshape(texts.strings, [-1]))
    errors = first_problem([*problems, *size_problems(tokens, texts)])
    tidied = tokenizer.tidy(tf.where(errors[:, None] == "", texts.strings, ""))
    return texts._replace(strings=tidied, errors=errors)


def _spell_digits(tokens: Tokens) -> Tokens:
    digits = tf.strings.regex_full_match(tokens.types, "[0-9]")
    values = tf.strings.to_number(tf.where(digits, tokens.types, "0"), tf.int32)
    return tokens._replace(types=tf.where(digits, tf.gather(_DIGIT_WORDS, values), tokens.types))
