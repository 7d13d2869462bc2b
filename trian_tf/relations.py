"""Finds the ConceptNet edges between a passage's words and those of a question or choice."""

import itertools
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from reader_core.layers.indexing import constant, id_table, read_rows, row_starts, true_places
from reader_core.text.facts import ALL_FACTS, FactIndex
from reader_core.text.lemma_index import LemmaIndex, lemma_arrays
from reader_core.text.tables import Arrays, strings
from reader_core.text.texts import PASSAGE
from reader_core.text.tokenizer import Tokens
from reader_core.text.unicode import lower
from reader_core.text.vocabulary import Vocabulary
from trian_tf.annotation import tokenize

_VAGUE_RELATION = "RelatedTo"
_LONGEST_PHRASE = 2


@dataclass(frozen=True, eq=False)
class EdgeIndex(LemmaIndex):
    """Undirected edges between phrases of one or two words. Phrase 0 stands for none.

    An edge's rank is its fact's number, put after all others if the relation is RelatedTo.
    """

    phrases: np.ndarray
    edge_starts: np.ndarray
    edge_targets: np.ndarray
    edge_ranks: np.ndarray

    @staticmethod
    def search_arrays(facts: FactIndex, lexicon: Vocabulary) -> Arrays:
        tokens = tokenize(tf.constant(facts.nodes, tf.string))
        words = strings(lower(tokens.types).numpy())
        words = words[tokens.type_ids.numpy()].tolist()
        starts = row_starts(tokens.text_ids.numpy(), len(facts.nodes)).tolist()
        phrases: dict[str, int] = {}
        phrase_of = [
            phrases.setdefault(" ".join(words[start:end]), len(phrases) + 1)
            if 0 < end - start <= _LONGEST_PHRASE
            else 0
            for start, end in itertools.pairwise(starts)
        ]
        relations, subjects, objects = facts.triples.T
        subjects, objects = (np.array(phrase_of, np.int32)[nodes] for nodes in (subjects, objects))
        count = len(relations) + 1
        ranks = np.arange(1, count) + count * (facts.relations == _VAGUE_RELATION)[relations]
        kept = (subjects > 0) & (objects > 0) & (subjects != objects)
        sources = np.concatenate([subjects[kept], objects[kept]])
        order = np.argsort(sources, kind="stable")
        return {
            **lemma_arrays(facts, tokens, lexicon),
            "phrases": strings(phrases),
            "edge_starts": row_starts(sources, len(phrases) + 1),
            "edge_targets": np.concatenate([objects[kept], subjects[kept]])[order],
            "edge_ranks": np.tile(ranks[kept], 2)[order].astype(np.int32),
        }


class RelationFinder(tf.Module):
    def __init__(self, facts: EdgeIndex) -> None:
        super().__init__()
        self._phrase_count = len(facts.phrases) + 1
        self._fact_count = len(facts.triples) + 1
        self._phrases = id_table(facts.phrases, missing=0, first_id=1)
        self._edge_starts = constant(facts.edge_starts)
        self._edge_targets = constant(facts.edge_targets)
        self._edge_ranks = constant(facts.edge_ranks)

    def __call__(
        self,
        tokens: Tokens,
        is_content: tf.Tensor,
        passage: tf.Tensor,
        columns: tf.Tensor,
        left_out: tf.Tensor,
    ) -> tf.Tensor:
        """`[batch, columns, passage]`: the best fact between each passage token and each text.

        tokens      lower-case, with `columns` texts for each example
        is_content  [types] false for stop words and punctuation, which get no relation
        passage     [batch, passage] token numbers from 1, and 0 for padding
        """
        content = tf.gather(is_content, tokens.type_ids)
        words = tf.where(content, tf.gather(self._phrases.lookup(tokens.types), tokens.type_ids), 0)
        starting = self._two_word_phrases(tokens, content)
        ending = tf.pad(starting, [[1, 0]])[:-1]

        # Only phrases of the passages matter, so they get small numbers of their own.
        phrases = tf.where(content, tf.stack([words, starting, ending]), 0)
        held = tf.gather(tf.pad(phrases, [[0, 0], [1, 0]]), passage, axis=1)
        distinct, local = tf.unique(tf.reshape(held, [-1]))
        width = tf.size(distinct)

        others = true_places(tokens.text_ids % columns != PASSAGE)
        sought = tf.reshape(tf.gather(tf.stack([words, starting]), others, axis=1), [-1])
        texts = tf.tile(tf.gather(tokens.text_ids, others), [2])
        edges, owners = read_rows(self._edge_starts, sought)
        is_held = tf.scatter_nd(distinct[:, None], tf.ones([width], tf.int8), [self._phrase_count])
        targets = tf.gather(self._edge_targets, edges)
        hits = true_places(tf.gather(is_held, targets) > 0)
        targets = tf.unique(tf.concat([distinct, tf.gather(targets, hits)], 0)).idx[width:]
        ranks = tf.gather(self._edge_ranks, tf.gather(edges, hits))
        texts = tf.gather(texts, tf.gather(owners, hits))
        omitted = tf.gather(left_out, texts // columns)
        usable = (ranks % self._fact_count != omitted) & (omitted != ALL_FACTS)
        batch = tf.shape(passage)[0]
        places = tf.where(usable, texts * width + targets, -1)
        best = tf.math.unsorted_segment_min(ranks, places, batch * columns * width)

        offsets = tf.reshape(tf.range(batch * columns) * width, [batch, columns, 1])
        found = tf.reduce_min(tf.gather(best, offsets + tf.reshape(local, [3, batch, 1, -1])), 0)
        return tf.where(found < tf.int32.max, found % self._fact_count, 0)

    def _two_word_phrases(self, tokens: Tokens, content: tf.Tensor) -> tf.Tensor:
        """The phrase that starts at each token, unless both its words are stop words."""
        ids, texts = tokens.type_ids, tokens.text_ids
        firsts = true_places((texts[:-1] == texts[1:]) & (content[:-1] | content[1:]))
        pair = [tf.gather(tokens.types, tf.gather(ids, firsts + offset)) for offset in (0, 1)]
        found = self._phrases.lookup(tf.strings.join(pair, " "))
        return tf.math.unsorted_segment_sum(found, firsts, tf.size(ids))
