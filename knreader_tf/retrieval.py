"""The paper's fact retrieval, in TensorFlow ops over an inverted index."""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from data_utils.records import MAX_CHOICES
from knreader_tf.words import tokenize
from reader_core.layers.indexing import (
    constant,
    count_by,
    id_table,
    pad_rows,
    read_rows,
    row_starts,
    true_places,
)
from reader_core.text import tokenizer
from reader_core.text.facts import FactIndex
from reader_core.text.tables import Arrays, strings
from reader_core.text.unicode import lower
from reader_core.text.vocabulary import Vocabulary

STORY_WEIGHT, QUESTION_WEIGHT, CANDIDATE_WEIGHT = 2, 3, 4


@dataclass(frozen=True, eq=False)
class LemmaIndex(FactIndex):
    """Each node's words and lemmas, and each lemma's facts. Lemma 0 stands for none."""

    node_vocabulary: np.ndarray
    node_starts: np.ndarray
    node_words: np.ndarray
    node_lemmas: np.ndarray
    forms: np.ndarray
    form_lemmas: np.ndarray
    posting_starts: np.ndarray
    postings: np.ndarray

    @staticmethod
    def search_arrays(facts: FactIndex, lexicon: Vocabulary) -> Arrays:
        tokens = tokenize(tf.constant(facts.nodes, tf.string))
        types, type_ids = tf.unique(lower(tokens.types))
        words = strings(types.numpy())
        node_words, word_nodes = (
            tf.gather(type_ids, tokens.type_ids).numpy(),
            tokens.text_ids.numpy(),
        )

        lemma_of: dict[str, str] = dict(zip(lexicon.lemma_forms, lexicon.lemmas, strict=True))
        ignored = {*lexicon.stop_words, *words[~tokenizer.is_word(types).numpy()]}
        lemmas = sorted({lemma_of.get(word) or str(word) for word in words if word not in ignored})
        lemma_ids = {lemma: number for number, lemma in enumerate(lemmas, 1)}
        form_lemmas = {
            form: lemma_ids[lemma]
            for form in sorted({*words, *lemma_of, *lemmas} - ignored)
            if (lemma := lemma_of.get(form, form)) in lemma_ids
        }
        node_lemmas = np.array([form_lemmas.get(word, 0) for word in words], np.int32)[node_words]
        node_starts = row_starts(word_nodes, len(facts.nodes))

        # A fact is listed once under each lemma that either of its nodes holds, in file order.
        fact_count = len(facts.triples)
        places, sides = (
            part.numpy() for part in read_rows(node_starts, facts.triples[:, 1:].ravel())
        )
        pairs = np.unique(node_lemmas[places].astype(np.int64) * fact_count + sides // 2)
        posting_lemmas, postings = np.divmod(pairs[pairs >= fact_count], max(fact_count, 1))
        return {
            "node_vocabulary": words,
            "node_starts": node_starts,
            "node_words": node_words,
            "node_lemmas": node_lemmas,
            "forms": strings(form_lemmas),
            "form_lemmas": np.array([0, *form_lemmas.values()], np.int32),
            "posting_starts": row_starts(posting_lemmas, len(lemmas) + 1),
            "postings": postings.astype(np.int32),
        }


class Retriever(tf.Module):
    """Finds the best `quota` facts for each candidate."""

    def __init__(self, facts: LemmaIndex, quota: int) -> None:
        super().__init__()
        self._quota = quota
        self._lemma_count = len(facts.posting_starts) - 1
        # Forms are numbered in sorted order, which also ranks the candidates.
        self._forms = id_table(facts.forms, missing=0, first_id=1)
        self._form_lemmas = constant(facts.form_lemmas)
        self._posting_starts = constant(facts.posting_starts)
        self._postings = constant(facts.postings)
        self._fact_nodes = constant(facts.triples[:, 1:])
        self._node_starts = constant(facts.node_starts)
        self._node_lemmas = constant(facts.node_lemmas)

    def __call__(
        self, words: tf.Tensor, story: tf.Tensor, question: tf.Tensor, candidates: tf.Tensor
    ) -> tf.Tensor:
        """Fact numbers `[batch, facts]`, by sorted candidate, then score, then file order.

        `words` are lower-case; the other arguments are `[batch, any]` indices into them.
        """
        forms = self._forms.lookup(words)
        lemmas = tf.gather(self._form_lemmas, forms)
        batch, width = tf.unstack(tf.shape(candidates))
        candidate_forms = tf.sort(tf.gather(forms, candidates), axis=1)
        candidate_lemmas = tf.gather(self._form_lemmas, candidate_forms)

        # An earlier candidate gets a higher mark, so a node's highest mark tells both its weight
        # and the first candidate that it fits.
        candidate_marks = CANDIDATE_WEIGHT + MAX_CHOICES - tf.range(width)
        marks = self._mark_lemmas(
            (tf.gather(lemmas, story), STORY_WEIGHT),
            (tf.gather(lemmas, question), QUESTION_WEIGHT),
            (candidate_lemmas, candidate_marks),
        )
        is_first = (
            tf.cast(tf.gather(marks, candidate_lemmas, batch_dims=1), tf.int32) == candidate_marks
        )
        searched = tf.reshape(tf.where(is_first, candidate_lemmas, 0), [-1])
        places, lists = read_rows(self._posting_starts, searched)
        facts = tf.gather(self._postings, places)

        node_marks = self._node_marks(marks, facts, lists // width)
        owned = tf.maximum(*node_marks) == tf.gather(candidate_marks, lists % width)
        # One node holds the candidate, so the other's weight decides the score.
        other = tf.minimum(tf.minimum(*node_marks), CANDIDATE_WEIGHT)
        best = self._best_of_each_list(facts + 1, lists, tf.where(owned, other, -1), batch * width)
        filled = true_places(best > 0)
        return pad_rows(
            tf.gather(best, filled), filled // tf.maximum(width * self._quota, 1), batch
        )

    def _mark_lemmas(self, *groups: tuple[tf.Tensor, tf.Tensor | int]) -> tf.Tensor:
        """`[batch, lemmas]`: each lemma's highest mark in each example, or a negative number."""
        lemmas = tf.concat([group for group, _ in groups], 1)
        marks = tf.concat([tf.zeros_like(group) + mark for group, mark in groups], 1)
        batch = tf.shape(lemmas)[0]
        places = tf.where(lemmas > 0, lemmas + tf.range(batch)[:, None] * self._lemma_count, -1)
        table = tf.math.unsorted_segment_max(
            tf.cast(marks, tf.int8), places, batch * self._lemma_count
        )
        return tf.reshape(table, [batch, self._lemma_count])

    def _node_marks(
        self, marks: tf.Tensor, facts: tf.Tensor, examples: tf.Tensor
    ) -> list[tf.Tensor]:
        """The highest mark in each fact's subject, and in its object."""
        result = []
        for nodes in tf.unstack(tf.gather(self._fact_nodes, facts), 2, axis=1):
            places, owners = read_rows(self._node_starts, nodes)
            offsets = tf.gather(examples * self._lemma_count, owners)
            found = tf.gather(
                tf.reshape(marks, [-1]), offsets + tf.gather(self._node_lemmas, places)
            )
            highest = tf.math.unsorted_segment_max(found, owners, tf.size(facts))
            result.append(tf.maximum(tf.cast(highest, tf.int32), 0))
        return result

    def _best_of_each_list(
        self, facts: tf.Tensor, lists: tf.Tensor, weights: tf.Tensor, list_count: tf.Tensor
    ) -> tf.Tensor:
        """`[lists * quota]`, padded with 0. With four possible weights, a counting sort does."""
        levels = tf.constant([CANDIDATE_WEIGHT, QUESTION_WEIGHT, STORY_WEIGHT, 0])
        found = true_places(levels[:, None] == weights)
        total = tf.maximum(tf.size(facts), 1)
        facts, lists = tf.gather(facts, found % total), tf.gather(lists, found % total)
        groups = found // total * list_count + lists
        sizes = count_by(groups, 4 * list_count)
        better = tf.reshape(tf.cumsum(tf.reshape(sizes, [4, -1]), exclusive=True), [-1])
        ranks = tf.range(tf.size(groups)) + tf.gather(
            better - tf.cumsum(sizes, exclusive=True), groups
        )
        slots = tf.where(ranks < self._quota, lists * self._quota + ranks, -1)
        return tf.math.unsorted_segment_sum(facts, slots, list_count * self._quota)
