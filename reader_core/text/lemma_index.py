"""Facts by the lemmas that they hold."""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from reader_core.layers.indexing import constant, id_table, read_rows, row_starts
from reader_core.text import tokenizer
from reader_core.text.facts import FactIndex
from reader_core.text.tables import Arrays, array_field, strings
from reader_core.text.unicode import lower
from reader_core.text.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False, kw_only=True)
class LemmaIndex(FactIndex):
    """Each node's words and lemmas, and each lemma's facts. Lemma 0 stands for none."""

    node_vocabulary: np.ndarray = array_field(optional=True)
    node_starts: np.ndarray = array_field(optional=True)
    node_words: np.ndarray = array_field(optional=True)
    node_lemmas: np.ndarray = array_field(optional=True)
    forms: np.ndarray = array_field(optional=True)
    form_lemmas: np.ndarray = array_field(optional=True)
    posting_starts: np.ndarray = array_field(optional=True)
    postings: np.ndarray = array_field(optional=True)


def lemma_arrays(facts: FactIndex, tokens: tokenizer.Tokens, lexicon: Vocabulary) -> Arrays:
    """A `LemmaIndex`'s fields, from the `tokens` of its nodes."""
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
    places, sides = (part.numpy() for part in read_rows(node_starts, facts.triples[:, 1:].ravel()))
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


class LemmaTables(tf.Module):
    """A `LemmaIndex` in the graph."""

    def __init__(self, facts: LemmaIndex) -> None:
        super().__init__()
        self.lemma_count = len(facts.posting_starts) - 1
        self.forms = id_table(facts.forms, missing=0, first_id=1)
        """Numbered in sorted order."""
        self.form_lemmas = constant(facts.form_lemmas)
        self._posting_starts = constant(facts.posting_starts)
        self._postings = constant(facts.postings)
        self._fact_nodes = constant(facts.triples[:, 1:])
        self._node_starts = constant(facts.node_starts)
        self._node_lemmas = constant(facts.node_lemmas)

    def fact_counts(self, lemmas: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._posting_starts, lemmas + 1) - tf.gather(self._posting_starts, lemmas)

    def facts_of(self, lemmas: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each lemma's facts, counted from 0 and in file order; and which lemma each is of."""
        places, owners = read_rows(self._posting_starts, lemmas)
        return tf.gather(self._postings, places), owners

    def lemmas_of(self, facts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The lemmas of these facts' words; and their nodes, where fact n has 2n and 2n + 1."""
        nodes = tf.reshape(tf.gather(self._fact_nodes, facts), [-1])
        places, owners = read_rows(self._node_starts, nodes)
        return tf.gather(self._node_lemmas, places), owners
