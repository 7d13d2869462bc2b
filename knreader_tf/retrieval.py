"""Fills the memory, in TensorFlow ops over an inverted index."""

import tensorflow as tf

from data_utils.records import MAX_CHOICES
from knreader_tf.config import CBT_CANDIDATES, Config
from knreader_tf.parsing import Parsed
from knreader_tf.words import tokenize
from reader_core.layers.indexing import count_by, pad_rows, true_places
from reader_core.text.facts import FactIndex
from reader_core.text.featurizer import Features
from reader_core.text.lemma_index import LemmaIndex, LemmaTables, lemma_arrays
from reader_core.text.links import LinkFinder
from reader_core.text.tables import Arrays
from reader_core.text.vocabulary import Vocabulary

STORY_WEIGHT, QUESTION_WEIGHT, CANDIDATE_WEIGHT = 2, 3, 4


class ClozeIndex(LemmaIndex):
    @staticmethod
    def search_arrays(facts: FactIndex, lexicon: Vocabulary) -> Arrays:
        return lemma_arrays(facts, tokenize(tf.constant(facts.nodes, tf.string)), lexicon)


class Retriever(tf.Module):
    def __init__(self, config: Config, facts: LemmaIndex) -> None:
        super().__init__()
        self._quota = config.num_facts // CBT_CANDIDATES
        self._by_links = config.retrieval == "links"
        self._tables = LemmaTables(facts)
        self.finds_links = self._by_links or config.fact_links
        if self.finds_links:
            self._find_links = LinkFinder(facts, self._tables, max(self._quota, 1))

    def __call__(self, parsed: Parsed, left_out: tf.Tensor) -> tuple[Features, Features]:
        """`facts`, the memory's fact numbers, and any links; and the sizes of the links' axes."""
        texts = parsed.lowered, parsed.story, parsed.question
        features: Features = {}
        sizes: Features = {}
        if self.finds_links:
            features, sizes = self._find_links(*texts, parsed.choices[..., None], left_out)
        if self._by_links:
            found = features["links"][..., : self._quota]
        else:
            found = by_the_papers_rule(self._tables, self._quota, *texts, parsed.choices)
        batch, filled = tf.size(left_out), true_places(found > 0)
        rows = filled // tf.maximum(tf.size(found) // batch, 1)
        facts = pad_rows(tf.gather(tf.reshape(found, [-1]), filled), rows, batch)
        return {**features, "facts": facts}, sizes


def by_the_papers_rule(
    tables: LemmaTables,
    quota: int,
    words: tf.Tensor,
    story: tf.Tensor,
    question: tf.Tensor,
    candidates: tf.Tensor,
) -> tf.Tensor:
    """The best `quota` facts of each candidate: their numbers, `[batch, any]`, with 0 in gaps.

    A node weighs 4 if it holds a lemma of a candidate, else 3 for one of the question, else 2 for
    one of the story. A fact scores its two nodes' weights, and ties keep the order of the file. It
    belongs to the first candidate that it fits, in sorted order.

    `words` are lower-case; the texts are `[batch, any]` indices into them.
    """
    batch, width = tf.unstack(tf.shape(candidates))
    forms = tables.forms.lookup(words)
    lemmas = tf.gather(tables.form_lemmas, forms)
    candidate_lemmas = tf.gather(tables.form_lemmas, tf.sort(tf.gather(forms, candidates), axis=1))

    # Mark each lemma with its weight. An earlier candidate's mark is higher, so a node's highest
    # mark tells both its weight and the first candidate that it fits.
    candidate_marks = CANDIDATE_WEIGHT + MAX_CHOICES - tf.range(width)
    marks = _highest_marks(
        tables.lemma_count,
        (tf.gather(lemmas, story), STORY_WEIGHT),
        (tf.gather(lemmas, question), QUESTION_WEIGHT),
        (candidate_lemmas, candidate_marks),
    )

    # List each candidate's facts, and weigh their nodes.
    is_first = (
        tf.cast(tf.gather(marks, candidate_lemmas, batch_dims=1), tf.int32) == candidate_marks
    )
    facts, lists = tables.facts_of(tf.reshape(tf.where(is_first, candidate_lemmas, 0), [-1]))
    fact_lemmas, nodes = tables.lemmas_of(facts)
    offsets = tf.gather(lists // width * tables.lemma_count, tf.bitwise.right_shift(nodes, 1))
    word_marks = tf.gather(tf.reshape(marks, [-1]), offsets + fact_lemmas)
    node_marks = tf.math.unsorted_segment_max(word_marks, nodes, 2 * tf.size(facts))
    node_marks = tf.reshape(tf.maximum(tf.cast(node_marks, tf.int32), 0), [-1, 2])
    subject, object_ = tf.unstack(node_marks, 2, axis=1)

    # One node holds the candidate, so the other's weight decides the score.
    owned = tf.maximum(subject, object_) == tf.gather(candidate_marks, lists % width)
    other = tf.minimum(tf.minimum(subject, object_), CANDIDATE_WEIGHT)
    best = _best_of_each_list(facts + 1, lists, tf.where(owned, other, -1), batch * width, quota)
    return tf.reshape(best, [batch, width * quota])


def _highest_marks(lemma_count: int, *groups: tuple[tf.Tensor, tf.Tensor | int]) -> tf.Tensor:
    """`[batch, lemmas]`: each lemma's highest mark in each example, or a negative number."""
    lemmas = tf.concat([group for group, _ in groups], 1)
    marks = tf.concat([tf.zeros_like(group) + mark for group, mark in groups], 1)
    batch = tf.shape(lemmas)[0]
    places = tf.where(lemmas > 0, lemmas + tf.range(batch)[:, None] * lemma_count, -1)
    table = tf.math.unsorted_segment_max(tf.cast(marks, tf.int8), places, batch * lemma_count)
    return tf.reshape(table, [batch, lemma_count])


def _best_of_each_list(
    facts: tf.Tensor, lists: tf.Tensor, weights: tf.Tensor, list_count: tf.Tensor, quota: int
) -> tf.Tensor:
    """`[lists * quota]`, padded with 0. With four possible weights, a counting sort does."""
    levels = tf.constant([CANDIDATE_WEIGHT, QUESTION_WEIGHT, STORY_WEIGHT, 0])
    found = true_places(levels[:, None] == weights)
    total = tf.maximum(tf.size(facts), 1)
    facts, lists = tf.gather(facts, found % total), tf.gather(lists, found % total)
    groups = found // total * list_count + lists
    sizes = count_by(groups, 4 * list_count)
    better = tf.reshape(tf.cumsum(tf.reshape(sizes, [4, -1]), exclusive=True), [-1])
    ranks = tf.range(tf.size(groups)) + tf.gather(better - tf.cumsum(sizes, exclusive=True), groups)
    slots = tf.where(ranks < quota, lists * quota + ranks, -1)
    return tf.math.unsorted_segment_sum(facts, slots, list_count * quota)
