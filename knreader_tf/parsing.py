"""Cloze questions as tokens, and where in the story each choice occurs."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from data_utils.records import BLANK, BLANK_PATTERN, LOOSE_BLANK_PATTERN
from knreader_tf.words import tokenize
from reader_core.layers.control import branch
from reader_core.layers.indexing import constant, id_table, pad_rows, true_places
from reader_core.text import tokenizer
from reader_core.text.texts import (
    FIRST_CHOICE,
    PASSAGE,
    QUESTION,
    Texts,
    choice_mask,
    drop_tokens,
    first_problem,
    length_problems,
    screen,
    token_counts,
)
from reader_core.text.unicode import lower, strip_accents
from reader_core.text.vocabulary import Vocabulary

_SEVERAL_WORDS = "a choice has several words; the Knowledgeable Reader fills a blank with one word"


class Parsed(NamedTuple):
    """Questions as indices into `spellings` and `lowered`, where 0 is padding."""

    spellings: tf.Tensor
    lowered: tf.Tensor
    story: tf.Tensor  # [batch, story]
    question: tf.Tensor  # [batch, question]
    choices: tf.Tensor  # [batch, choices]
    errors: tf.Tensor


def parse(texts: Texts) -> Parsed:
    texts, problems = screen(texts)
    tokens = tokenize(tf.reshape(_with_plain_blanks(texts.strings), [-1]))
    errors = first_problem([*problems, *length_problems(token_counts(tokens, texts), texts)])
    tokens = drop_tokens(tokens, texts, errors)
    spellings, renumbered = tf.unique(tf.concat([[""], tokens.types], 0))
    ids = tf.gather(renumbered, tokens.type_ids + 1)
    batch, columns = tf.unstack(tf.shape(texts.strings))

    def column(number: int) -> tf.Tensor:
        places = true_places(tokens.text_ids % columns == number)
        rows = tf.gather(tokens.text_ids, places) // columns
        return pad_rows(tf.gather(ids, places), rows, batch)

    def by_choice(reduce: tf.Operation, values: tf.Tensor) -> tf.Tensor:
        reduced = reduce(values, tokens.text_ids, batch * columns)
        return tf.maximum(tf.reshape(reduced, [batch, columns])[:, FIRST_CHOICE:], 0)

    # A choice is its one word, whatever punctuation touches it; with no word, its last token.
    is_word = tf.cast(tf.gather(tokenizer.is_word(spellings), ids), tf.int32)
    several = by_choice(tf.math.unsorted_segment_sum, is_word) > 1
    numbers = tf.range(tf.size(ids)) + 1
    last_word = by_choice(tf.math.unsorted_segment_max, numbers * is_word)
    last_token = by_choice(tf.math.unsorted_segment_max, numbers)
    choices = tf.gather(tf.pad(ids, [[1, 0]]), tf.where(last_word > 0, last_word, last_token))
    question = column(QUESTION)
    blanks = tf.math.count_nonzero(tf.gather(spellings == BLANK, question), 1)
    errors = first_problem(
        [
            (errors != "", errors),
            (blanks == 0, f"the question has no blank; write {BLANK} or ____ for the missing word"),
            (blanks > 1, "the question has more than one blank"),
            (tf.reduce_any(several, 1), _SEVERAL_WORDS),
        ]
    )
    choices = tf.where(choice_mask(texts), choices, 0)
    return Parsed(spellings, lower(spellings), column(PASSAGE), question, choices, errors)


class MentionFinder(tf.Module):
    """Matches a choice without regard to case, unless another choice differs from it only so.

    A choice that this does not find is matched by lemma and without accents, among the words that
    no other choice claims.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self._forms = id_table(vocabulary.lemma_forms, missing=0, first_id=1)
        self._lemmas = constant(np.append("", vocabulary.lemmas))

    def __call__(self, parsed: Parsed) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Each story token's choice, from 1; whether each choice has one; and which lack one."""
        story, choices = parsed.story, parsed.choices
        word_of = tf.unique(parsed.lowered).idx
        words = tf.gather(word_of, choices)
        same_spelling = choices[:, None] == choices[..., None]
        has_twin = tf.reduce_any((words[:, None] == words[..., None]) & ~same_spelling, 2)
        # A repeated choice's mentions go to its first listing.
        numbers = tf.range(tf.shape(choices)[1])
        sought = (choices > 0) & ~tf.reduce_any(same_spelling & (numbers < numbers[:, None]), 2)
        by_word = tf.where(sought & ~has_twin, words, -1)[..., None]
        by_spelling = tf.where(sought & has_twin, choices, -1)[..., None]
        own = (by_word == tf.gather(word_of, story)[:, None]) | (by_spelling == story[:, None])
        absent = sought & ~tf.reduce_any(own, 2)

        def with_loose_matches() -> tf.Tensor:
            # A footnote's number or a symbol may cling to a word of the story.
            bare = tf.strings.regex_replace(parsed.lowered, r"^[^\pL\pN]*(\pL.*?)\PL*$", r"\1")
            keys = tf.unique(self._stems(tf.concat([parsed.lowered, bare], 0))).idx
            choice_keys, story_keys = tf.split(keys, 2)
            loose = (
                tf.gather(choice_keys, choices)[..., None] == tf.gather(story_keys, story)[:, None]
            )
            loose &= absent[..., None] & ~tf.reduce_any(own, 1, keepdims=True)
            return own | (loose & (tf.math.count_nonzero(loose, 1, keepdims=True) == 1))

        found = branch(tf.reduce_any(absent), with_loose_matches, lambda: own)
        story_choices = tf.reduce_max(tf.cast(found, tf.int32) * (numbers[:, None] + 1), 1)
        present = tf.reduce_any(found, 2)
        return story_choices, present, sought & ~present

    def _stems(self, words: tf.Tensor) -> tf.Tensor:
        words = strip_accents(words)
        forms = self._forms.lookup(words)
        lemmas = tf.where(forms > 0, tf.gather(self._lemmas, forms), words)
        return tf.strings.regex_replace(lemmas, r"(\pL{3}[^s])s$", r"\1")  # An unlisted plural.


def _with_plain_blanks(strings: tf.Tensor) -> tf.Tensor:
    question = strings[:, QUESTION, None]
    clear = tf.strings.regex_replace(question, BLANK_PATTERN, f" {BLANK} ")
    loose = tf.strings.regex_replace(question, LOOSE_BLANK_PATTERN, f" {BLANK} ")
    question = tf.where(clear == question, loose, clear)
    return tf.concat([strings[:, :QUESTION], question, strings[:, FIRST_CHOICE:]], 1)
