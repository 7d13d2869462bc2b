"""Ranks sentences against a multiple-choice question, by BM25, in TensorFlow ops."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from data_utils.fact_wording import fact_sentence
from reader_core.layers.indexing import constant, count_by, id_table, read_rows, row_starts
from reader_core.text.facts import FactIndex
from reader_core.text.tables import Arrays, strings
from reader_core.text.tokenizer import split
from reader_core.text.unicode import lower
from reader_core.text.vocabulary import Vocabulary

# Not the lexicon's stop words, which hold numbers and such words as `front`, `first` and `empty`.
_FUNCTION_WORDS = (
    "a an the of to in on at by for from with as is be are was were been am do does did have has "
    "had it its this that these those and or but if then than so what which who whom whose when "
    "where why how i you he she we they me him her us them my your his our their will would can "
    "could might should s t there some something"
)
_STEM_LETTERS = 6
"""A term is the start of a lemma, so that `evaporate` finds `evaporation`."""

_K1, _B = 1.2, 0.5
_PASSAGE_WEIGHT, _CHOICE_WEIGHT, _LINK_WEIGHT = 0.3, 0.8, 0.3
_TRUSTED_WEIGHT = 2
"""Keeps a user's own facts from being crowded out by those of a general collection."""
_CHUNK_SENTENCES = 50_000


class Query(NamedTuple):
    terms: tf.Tensor  # [terms] distinct
    weights: tf.Tensor  # [terms, 1 + choices] in the question and its passage; in each choice


class Terms(tf.Module):
    """Texts to the terms that they are matched by."""

    def __init__(self, lexicon: Vocabulary) -> None:
        super().__init__()
        self._forms = id_table(lexicon.lemma_forms, missing=0, first_id=1)
        self._lemmas = constant(np.append("", lexicon.lemmas))
        self._function_words = id_table(strings(_FUNCTION_WORDS.split()))

    def __call__(self, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The terms of all texts, and which text each is from."""
        words, sources = split(tf.strings.regex_replace(texts, r"[^\pL\pM\pN]+", " "))
        spellings, which = tf.unique(words)
        spellings = lower(spellings)
        forms = self._forms.lookup(spellings)
        lemmas = tf.where(forms > 0, tf.gather(self._lemmas, forms), spellings)
        stems = tf.strings.regex_replace(lemmas, rf"^(\pL{{{_STEM_LETTERS}}})\pL+$", r"\1")
        kept = tf.where(tf.gather(self._function_words.lookup(spellings) < 0, which))[:, 0]
        return tf.gather(stems, tf.gather(which, kept)), tf.gather(sources, kept)

    def query(self, question: tf.Tensor, choices: tf.Tensor) -> Query:
        """A term that the question holds says nothing about any one choice."""
        found, sources = self(tf.concat([[question], choices], 0))
        terms, which = tf.unique(found)
        shape = [tf.size(terms), 1 + tf.size(choices)]
        counts = tf.scatter_nd(tf.stack([which, sources], 1), tf.ones(tf.shape(which)), shape)
        asked, chosen = tf.minimum(counts[:, :1], 1), tf.minimum(counts[:, 1:], 1)
        return Query(terms, tf.concat([asked, chosen * (1 - asked)], 1))


def with_passage(query: Query, passage_terms: tf.Tensor) -> Query:
    """Adds the passage's other terms, at a low weight."""
    terms, _ = tf.unique(tf.concat([query.terms, passage_terms], 0))
    row = _PASSAGE_WEIGHT * tf.one_hot([0], tf.shape(query.weights)[1])
    added = tf.tile(row, [tf.size(terms) - tf.size(query.terms), 1])
    return Query(terms, tf.concat([query.weights, added], 0))


def relevance(query: Query, terms: tf.Tensor, sentences: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Scores `count` sentences that are in no index, from their terms and each term's sentence."""
    # The query's terms come first, so a term's number is its row in the query, if it has one.
    asked = tf.size(query.terms)
    known, which = tf.unique(tf.concat([query.terms, terms], 0))
    which, sentences, weights = _postings(which[asked:], sentences, tf.size(known), count)
    matches = tf.where(which < asked)[:, 0]
    which, sentences, weights = (tf.gather(x, matches) for x in (which, sentences, weights))
    return _scores(query, which, sentences, weights, count)


@dataclass(frozen=True, eq=False)
class SentenceIndex(FactIndex):
    """Facts in words, and for each term the facts that hold it."""

    sentences: np.ndarray
    terms: np.ndarray
    term_starts: np.ndarray
    """Where each term's postings begin."""
    posting_facts: np.ndarray
    posting_weights: np.ndarray

    @staticmethod
    def search_arrays(facts: FactIndex, lexicon: Vocabulary) -> Arrays:
        sentences = strings(map(fact_sentence, facts))
        terms_of = Terms(lexicon)
        found, sources = [], []
        for start in range(0, max(len(sentences), 1), _CHUNK_SENTENCES):
            chunk = terms_of(tf.constant(sentences[start : start + _CHUNK_SENTENCES], tf.string))
            found.append(chunk[0])
            sources.append(chunk[1] + start)
        terms, which = tf.unique(tf.concat(found, 0))
        postings = _postings(which, tf.concat(sources, 0), tf.size(terms), len(sentences))
        which, holders, weights = (part.numpy() for part in postings)
        if not (is_trusted := facts.trust()).all():
            weights = np.where(is_trusted[holders], _TRUSTED_WEIGHT * weights, weights)
        order = np.argsort(which, kind="stable")
        return {
            "sentences": sentences,
            "terms": strings(terms.numpy()),
            "term_starts": row_starts(which, len(terms)),
            "posting_facts": holders[order],
            "posting_weights": weights[order],
        }


class SentenceSearch(tf.Module):
    def __init__(self, index: SentenceIndex) -> None:
        super().__init__()
        self._sentences = constant(np.append("", index.sentences))
        # Terms are numbered from 1, so that an unknown one reads an empty row.
        self._terms = id_table(index.terms, missing=0, first_id=1)
        self._starts = constant(np.append(np.int32(0), index.term_starts))
        self._facts = constant(index.posting_facts + 1)
        self._weights = constant(index.posting_weights)

    def __call__(self, query: Query, most: int) -> tuple[tf.Tensor, tf.Tensor]:
        """The numbers and scores of the best facts that share a term with the query."""
        postings, which = read_rows(self._starts, self._terms.lookup(query.terms))
        facts, holders = tf.unique(tf.gather(self._facts, postings))
        weights = tf.gather(self._weights, postings)
        scores = _scores(query, which, holders, weights, tf.size(facts))
        # Ties go to the earlier fact, whatever the order of the query's terms.
        keys = tf.cast(scores * 1024, tf.int64) * 2**32 - tf.cast(facts, tf.int64)
        best = tf.math.top_k(keys, tf.minimum(most, tf.size(facts))).indices
        return tf.gather(facts, best), tf.gather(scores, best)

    def sentences(self, facts: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._sentences, facts)


def _postings(
    terms: tf.Tensor, sentences: tf.Tensor, term_count: tf.Tensor, count: tf.Tensor | int
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Each distinct pair of a term and a sentence, and its BM25 weight."""
    base = tf.cast(term_count, tf.int64)
    pairs, _ = tf.unique(tf.cast(sentences, tf.int64) * base + tf.cast(terms, tf.int64))
    terms, sentences = tf.cast(pairs % base, tf.int32), tf.cast(pairs // base, tf.int32)
    holders = tf.cast(tf.gather(count_by(terms, term_count), terms), tf.float32)
    rarity = tf.math.log1p((tf.cast(count, tf.float32) - holders + 0.5) / (holders + 0.5))
    lengths = tf.cast(count_by(sentences, count), tf.float32)
    relative = tf.gather(lengths, sentences) / tf.reduce_mean(lengths)
    return terms, sentences, rarity * (_K1 + 1) / (1 + _K1 * (1 - _B + _B * relative))


def _scores(
    query: Query, terms: tf.Tensor, sentences: tf.Tensor, weights: tf.Tensor, count: tf.Tensor
) -> tf.Tensor:
    """BM25 against the question, and against the best choice, with more for linking the two."""
    matches = weights[:, None] * tf.gather(query.weights, terms)
    sums = tf.math.unsorted_segment_sum(matches, sentences, count)
    question, choice = sums[:, 0], tf.reduce_max(sums[:, 1:], 1)
    return question + _CHOICE_WEIGHT * choice + _LINK_WEIGHT * tf.sqrt(question * choice)
