"""Tokens with their tags, entity types and lemmas: spaCy's, or the built-in annotator's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from data_utils.records import Question
from data_utils.tagging import Tagged, tag_texts
from reader_core.arrays import Arrays, strings
from reader_core.features import tokenizer
from reader_core.features.tensors import constant, id_table
from reader_core.features.texts import (
    TEXTS_SPEC,
    Texts,
    first_problem,
    limit_tokens,
    raise_first_error,
    screen,
    texts_of,
)
from reader_core.features.tokenizer import Tokens

_DIGIT_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
# What spaCy's tokenizer does beyond the shared rules.
_RULES: tokenizer.Rules = (
    (r"[/$%]", r" \0 "),
    (r"([\pL\d])-(\pL)", r"\1 - \2"),
    (r"(\pL)-(\pL)", r"\1 - \2"),
    (r"(\d)-(\d)", r"\1 - \2"),
    (r"(?i)^(\d{1,2})([ap]m)\b", r"\1 \2"),
    (r"(?i)\b(do|does|did|ca|wo|is|was|could|would|should)(nt)\b", r"\1 \2"),
    *tokenizer.WORD_RULES,
)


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


def tidy_strings(questions: Sequence[Question]) -> np.ndarray:
    """The table of `Texts.strings` as spaCy should see it. A bad question is refused untagged."""
    table, errors = _checked_and_tidied(texts_of(questions))
    raise_first_error(questions, errors.numpy())
    return strings(text.decode() for text in table.numpy().ravel()).reshape(table.shape)


def spacy_texts(questions: Sequence[Question], pipeline: str, cache: bool) -> Texts:
    table = tidy_strings(questions)
    distinct = list(dict.fromkeys(table.ravel()))
    formatted = map(format_annotations, tag_texts(distinct, pipeline, cache=cache))
    annotations = dict(zip(distinct, formatted, strict=True))
    return Texts(
        tf.constant([[annotations[text] for text in row] for row in table]),
        tf.constant([len(question.choices) for question in questions]),
    )


class BuiltinAnnotator(tf.Module):
    """Gives each word the annotations that it most often had in training."""

    def __init__(self, assets: Arrays) -> None:
        super().__init__()
        self._words = id_table(assets["usual_words"], missing=0, first_id=1)
        self._tags, self._entities, self._lemmas = (
            constant(np.append("", assets[name]))
            for name in ("usual_tags", "usual_entities", "usual_lemmas")
        )
        self._forms = id_table(assets["lemma_forms"], missing=0, first_id=1)
        self._form_lemmas = constant(np.append("", assets["lemmas"]))

    def __call__(self, texts: tf.Tensor) -> Annotated:
        tokens = tokenize(texts)
        lowered = tokenizer.lower(tokens.types)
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


@tf.function(input_signature=[TEXTS_SPEC], autograph=False)
def _checked_and_tidied(texts: Texts) -> tuple[tf.Tensor, tf.Tensor]:
    texts, problems = screen(texts)
    _, token_problems = limit_tokens(tokenize(tf.reshape(texts.strings, [-1])), texts)
    return tokenizer.tidy(texts.strings), first_problem([*problems, *token_problems])


def _spell_digits(tokens: Tokens) -> Tokens:
    digits = tf.strings.regex_full_match(tokens.types, "[0-9]")
    values = tf.strings.to_number(tf.where(digits, tokens.types, "0"), tf.int32)
    return tokens._replace(types=tf.where(digits, tf.gather(_DIGIT_WORDS, values), tokens.types))
