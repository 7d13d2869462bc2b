"""Finds the facts that link each choice to the question or the passage. It is in neither paper."""

import re

import numpy as np
import tensorflow as tf

from reader_core.layers.indexing import constant, count_by, true_places
from reader_core.layers.links import LINK_FEATURES
from reader_core.text.facts import ALL_FACTS
from reader_core.text.featurizer import Features
from reader_core.text.lemma_index import LemmaIndex, LemmaTables

LINK_AXES = {"links": ("choices", "link"), "link_features": ("choices", "link", "link_feature")}

_NEGATIVE = re.compile(
    r"(?i:not|cannot|cant|never|doesnt|isnt)[A-Z_ ]|No[A-Z]|Antonym|DistinctFrom"
)
_CONTEXT_TOKENS = 5
_RECENT_TOKENS = 15
_DENIED_TOKENS = 5


class LinkFinder(tf.Module):
    """A link is a fact that holds a lemma of a choice, and another of the question or the passage.

    Each choice keeps its `most` best: trusted facts first, then links to the question, by the
    rarity of the linking word and its nearness to the blank. Ties keep the order of the file.
    """

    def __init__(self, facts: LemmaIndex, tables: LemmaTables, most: int) -> None:
        super().__init__()
        self._tables, self._most = tables, most
        negative = np.array([bool(_NEGATIVE.match(name)) for name in facts.relations], np.int32)
        self._traits = constant(np.stack([facts.trust(), negative[facts.triples[:, 0]]], 1))

    def __call__(
        self,
        words: tf.Tensor,
        passage: tf.Tensor,
        question: tf.Tensor,
        choices: tf.Tensor,
        left_out: tf.Tensor,
    ) -> tuple[Features, Features]:
        """The features of `LINK_AXES`, and their own axes' sizes.

        `words` are lower-case, and the first is "". The texts are indices into them:
        `[batch, any]`, and `[batch, choices, any]`.
        """
        batch, width, _ = tf.unstack(tf.shape(choices))
        shape = [batch, width, self._most, 1 + len(LINK_FEATURES)]
        table = tf.zeros(shape, tf.int32)
        if self._traits.shape[0]:  # With no facts, tracing the search would only delay the start.
            table = tf.reshape(self._search(words, passage, question, choices, left_out), shape)
        axes = {"link": self._most, "link_feature": len(LINK_FEATURES)}
        features = {"links": table[..., 0], "link_features": table[..., 1:]}
        return features, {axis: tf.fill([batch], size) for axis, size in axes.items()}

    def _search(
        self,
        words: tf.Tensor,
        passage: tf.Tensor,
        question: tf.Tensor,
        choices: tf.Tensor,
        left_out: tf.Tensor,
    ) -> tf.Tensor:
        """A row for each link of each choice: its fact's number, and its `LINK_FEATURES`."""
        tables, most = self._tables, self._most
        batch, width, _ = tf.unstack(tf.shape(choices))
        # Only the batch's own lemmas matter, so they get small numbers. 0 stays for none.
        lemmas, local = tf.unique(tf.gather(tables.form_lemmas, tables.forms.lookup(words)))
        count = tf.size(lemmas)
        to_local = tf.scatter_nd(lemmas[:, None], tf.range(count), [tables.lemma_count])

        def by_lemma(text: tf.Tensor, values: tf.Tensor | int) -> tf.Tensor:
            """`[rows * count]`: the highest value that each row's tokens give each lemma."""
            ids, rows = tf.gather(local, text), tf.shape(text)[0]
            places = tf.where(ids > 0, ids + tf.range(rows)[:, None] * count, -1)
            highest = tf.math.unsorted_segment_max(values + 0 * ids, places, rows * count)
            return tf.maximum(highest, 0)

        in_choice = by_lemma(tf.reshape(choices, [batch * width, -1]), 1)
        in_any_choice = by_lemma(tf.reshape(choices, [batch, -1]), 1)
        nearness = by_lemma(question, _nearness(words, question))
        denied = by_lemma(question, _denied(words, question))
        asked = tf.gather(
            tf.reshape(nearness, [batch, -1]), tf.gather(local, passage), batch_dims=1
        )
        context = by_lemma(passage, 1 + _neighbours(tf.sign(asked))) * (1 - in_any_choice)
        from_end = tf.cumsum(tf.sign(passage), 1, reverse=True)
        recent = by_lemma(passage, tf.cast(from_end <= _RECENT_TOKENS, tf.int32)) * tf.sign(context)

        # Every fact that holds a lemma of a choice, once for each such choice.
        held = true_places(in_choice > 0)
        facts, owners = tables.facts_of(tf.gather(lemmas, held % count))
        rows = tf.cast(tf.gather(held // count, owners), tf.int64)
        pairs = tf.unique(rows * 2**32 + tf.cast(facts, tf.int64)).y
        rows, facts = tf.cast(pairs // 2**32, tf.int32), tf.cast(pairs % 2**32, tf.int32)

        # What each word of those facts is to its choice, the question and the passage.
        fact_lemmas, nodes = tables.lemmas_of(facts)
        ids, word_rows = tf.gather(to_local, fact_lemmas), tf.gather(rows, nodes // 2)
        own, places = (
            tf.gather(in_choice, word_rows * count + ids),
            word_rows // width * count + ids,
        )
        near = tf.gather(nearness, places) * (1 - own)
        linking = near + tf.gather(context, places) > 0
        kept = true_places(count_by(nodes[linking] // 2, tf.size(facts)) > 0)

        def by_node(reduce: tf.Operation, *columns: tf.Tensor) -> list[tf.Tensor]:
            """Each `[kept, 2]`, for subject and object."""
            reduced = (reduce(column, nodes, 2 * tf.size(facts)) for column in columns)
            return [tf.maximum(tf.gather(tf.reshape(each, [-1, 2]), kept), 0) for each in reduced]

        rarity = tf.gather(_rarity(tables.fact_counts(lemmas)), ids) * tf.cast(linking, tf.int32)
        around, late = tf.gather(context, places), tf.gather(recent, places)
        sizes, owned, in_question, in_passage = by_node(
            tf.math.unsorted_segment_sum, tf.sign(fact_lemmas), own, tf.sign(near), tf.sign(around)
        )
        flips = tf.gather(denied, places) * tf.sign(near)
        near, rarity, around, late, flips = (
            tf.reduce_max(each, 1)
            for each in by_node(tf.math.unsorted_segment_max, near, rarity, around, late, flips)
        )
        rows, facts = tf.gather(rows, kept), tf.gather(facts, kept)
        covers = _quarters(owned, sizes)
        side = tf.cast(covers[:, 1] > covers[:, 0], tf.int32)

        def at(values: tf.Tensor, which: tf.Tensor) -> tf.Tensor:
            return tf.gather(values, which, batch_dims=1)

        trusted, negative = tf.unstack(tf.gather(self._traits, facts), 2, axis=1)
        choice_sizes = tf.gather(tf.reduce_sum(tf.reshape(in_choice, [-1, count]), 1), rows)
        columns = {
            "trusted": trusted,
            "negative": tf.abs(negative - flips * trusted),
            "choice_is_object": side,
            "node_in_choice": at(covers, side),
            "choice_in_node": _quarters(at(owned, side), choice_sizes),
            "phrase_in_question": tf.minimum(at(in_question, side), 4),
            "other_in_question": at(_quarters(in_question, sizes), 1 - side),
            "other_words_in_question": tf.minimum(at(in_question, 1 - side), 4),
            "other_in_passage": at(_quarters(in_passage, sizes), 1 - side),
            "nearness": near,
            "rarity": rarity,
            "context": around,
            "recent": late,
        }
        merit = 64 * trusted + 16 * tf.sign(near) + rarity + near + around
        merit += columns["other_in_question"] + columns["choice_in_node"]
        omitted = tf.gather(left_out, rows // width)
        usable = (facts + 1 != omitted) & (omitted != ALL_FACTS)
        slots = _best_slots(rows, tf.where(usable, merit, 0), batch * width, most)
        values = tf.stack([facts + 1, *(columns[name] for name in LINK_FEATURES)], 1)
        return tf.math.unsorted_segment_sum(values, slots, batch * width * most)


def _nearness(words: tf.Tensor, question: tf.Tensor) -> tf.Tensor:
    """1 for a token of the question, and up to 4 beside its blank."""
    is_blank = tf.gather(tf.strings.regex_full_match(words, "x{5,}|_+"), question)
    distance = tf.abs(tf.range(tf.shape(question)[1]) - tf.argmax(is_blank, 1, tf.int32)[:, None])
    within = (distance[..., None] <= [1, 2, 5]) & tf.reduce_any(is_blank, 1)[:, None, None]
    return 1 + tf.math.count_nonzero(within, 2, dtype=tf.int32)


def _denied(words: tf.Tensor, question: tf.Tensor) -> tf.Tensor:
    """1 for the few tokens after a "not", as in "Which is not used for riding?"."""

    def matching(pattern: str) -> tf.Tensor:
        return tf.cast(tf.gather(tf.strings.regex_full_match(words, pattern), question), tf.int32)

    sums = tf.cumsum(tf.pad(matching("not|n't|never|no"), [[0, 0], [_DENIED_TOKENS, 0]]), 1)
    # "He cannot ride without his ____" denies nothing.
    undone = tf.reduce_max(matching("without|unless|until|but"), 1, keepdims=True)
    return tf.sign(sums[:, _DENIED_TOKENS:] - sums[:, :-_DENIED_TOKENS]) * (1 - undone)


def _neighbours(marked: tf.Tensor) -> tf.Tensor:
    """How many marked tokens, up to 2, are near each one."""
    sums = tf.cumsum(tf.pad(marked, [[0, 0], [_CONTEXT_TOKENS + 1, _CONTEXT_TOKENS]]), 1)
    span = 2 * _CONTEXT_TOKENS + 1
    return tf.minimum(sums[:, span:] - sums[:, :-span] - marked, 2)


def _rarity(fact_counts: tf.Tensor) -> tf.Tensor:
    """From 0, for a word in thousands of facts, to 4."""
    return tf.math.count_nonzero(fact_counts[:, None] < [30, 120, 500, 2000], 1, dtype=tf.int32)


def _quarters(part: tf.Tensor, whole: tf.Tensor) -> tf.Tensor:
    return tf.minimum((4 * part + whole - 1) // tf.maximum(whole, 1), 4) * tf.sign(part)


def _best_slots(rows: tf.Tensor, merit: tf.Tensor, row_count: tf.Tensor, most: int) -> tf.Tensor:
    """Each item's place in `[rows * most]`, best first; -1 for the rest, and for no merit."""
    order = tf.argsort(rows * 128 - merit, stable=True)
    starts = tf.cumsum(count_by(rows, row_count), exclusive=True)
    ranks = tf.math.invert_permutation(order) - tf.gather(starts, rows)
    return tf.where((ranks < most) & (merit > 0), rows * most + ranks, -1)
