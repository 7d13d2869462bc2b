"""Chooses which parts of one question's passage, and which of its facts, fit into the prompt."""

import tensorflow as tf

from openbook_tf.pieces import Pieces
from reader_core.layers.control import branch
from reader_core.text.sentence_index import Query, SentenceSearch, relevance

HANDFUL = 12
"""An index of no more facts is read whole, since a fact can matter and share no word."""

_SENTENCE_END = r""".*[.!?…]["'’”)\]]*"""
_LONGEST_PART = 64
"""A sentence of more tokens is cut into parts."""
_NEIGHBOUR_SHARES = (0.5, 0.2)
"""How much of a part's score goes to the next ones on each side, which say what `it` is."""


def passage_tokens_to_read(
    words: tf.Tensor,
    pieces: Pieces,
    terms: tuple[tf.Tensor, tf.Tensor],
    query: Query,
    budget: int,
) -> tf.Tensor:
    """A mask over `pieces`: all of a short passage, or a long one's most relevant sentences."""

    def choose() -> tf.Tensor:
        ends = tf.cast(tf.strings.regex_full_match(words, _SENTENCE_END), tf.int32)
        sentences = tf.gather(tf.cumsum(ends, exclusive=True), pieces.sources)
        places = tf.range(tf.size(sentences))
        firsts = tf.math.unsorted_segment_min(places, sentences, tf.size(words))
        begins = (places - tf.gather(firsts, sentences)) % _LONGEST_PART == 0
        parts = tf.cumsum(tf.cast(begins, tf.int32)) - 1
        count = parts[-1] + 1

        found, sources = terms
        word_starts = tf.minimum(tf.cumsum(pieces.lengths, exclusive=True), places[-1])
        own = relevance(query, found, tf.gather(parts, tf.gather(word_starts, sources)), count)
        scores = own
        for distance, share in enumerate(_NEIGHBOUR_SHARES, 1):
            padded = tf.pad(own, [[distance, distance]])
            scores += share * tf.maximum(padded[:count], padded[2 * distance :])
        sizes = tf.math.unsorted_segment_sum(tf.ones_like(parts), parts, count)
        return tf.gather(best_that_fit(scores, sizes, budget), parts)

    return branch(tf.size(pieces.ids) > budget, choose, lambda: tf.ones_like(pieces.ids, tf.bool))


def facts_from_index(
    search: SentenceSearch, fact_count: int, query: Query, most: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """Numbers and scores: the `most` best facts, or a whole handful if any of it is relevant."""
    if not 0 < fact_count <= HANDFUL or not most:
        return search(query, most)
    found, scores = search(query, fact_count)
    numbers = tf.range(1, 1 + fact_count * tf.minimum(tf.size(found), 1))
    return numbers, tf.math.unsorted_segment_sum(scores, found - 1, tf.size(numbers))


def best_that_fit(scores: tf.Tensor, sizes: tf.Tensor, budget: int) -> tf.Tensor:
    """A mask of the best items whose sizes sum to `budget` at most. Ties go to the earlier."""
    order = tf.math.top_k(scores, tf.size(scores)).indices
    fits = tf.cumsum(tf.gather(sizes, order)) <= budget
    return tf.gather(fits, tf.math.invert_permutation(order))
