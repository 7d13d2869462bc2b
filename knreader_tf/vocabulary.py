"""The Knowledgeable Reader's vocabulary, and how it is built from a training set."""

import collections
import dataclasses
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from data_utils.records import Question
from data_utils.vectors import Vectors
from knreader_tf.config import Config
from knreader_tf.parsing import parse
from knreader_tf.retrieval import ClozeIndex, Retriever
from knreader_tf.words import RESERVED, relation_word
from reader_core.layers.indexing import count_by, read_rows
from reader_core.text import tokenizer
from reader_core.text.chunks import chunks_by_length
from reader_core.text.tables import array_field, strings
from reader_core.text.texts import Texts, texts_of, texts_spec
from reader_core.text.vocabulary import Vocabulary, pretrained_vectors

_NAME_CAPITALS = 0.9
"""A word that is capitalised this often in training is a name, for `--hide_names`."""
_TITLES = frozenset({"mr", "mrs", "ms", "dr", "st", "miss", "sir", "aunt", "uncle", "oh", "ah"})


@dataclasses.dataclass(frozen=True, eq=False)
class ClozeVocabulary(Vocabulary):
    is_name: np.ndarray = array_field()


def build_vocabulary(
    config: Config, questions: Sequence[Question], facts: ClozeIndex, inherited: ClozeVocabulary
) -> tuple[ClozeVocabulary, Vectors]:
    """Words seen often enough in training, and the words of the facts retrieved for it."""
    counts, capitals, retrieved = _survey(config, questions, facts)
    triples = facts.triples[retrieved]
    places, _ = read_rows(facts.node_starts, triples[:, 1:].ravel())
    fact_words = facts.node_vocabulary[np.unique(facts.node_words[places.numpy()])]
    relations = strings(sorted({*inherited.relations, *facts.relations[triples[:, 0]]}))
    frequent = sorted(word for word, count in counts.items() if count >= config.min_word_count)
    seen = [*inherited.words, *frequent, *fact_words]
    vectors = pretrained_vectors(config, seen, lowercase=True)
    words = strings(
        dict.fromkeys([*RESERVED, *map(relation_word, relations), *seen, *vectors.words])
    )
    common = {*RESERVED, *_TITLES, *inherited.stop_words}
    is_name = np.array(
        [w not in common and capitals[w] > _NAME_CAPITALS * counts[w] for w in words]
    )
    return dataclasses.replace(
        inherited, words=words, relations=relations, is_name=is_name
    ), vectors


def _survey(
    config: Config, questions: Sequence[Question], facts: ClozeIndex
) -> tuple[collections.Counter[str], collections.Counter[str], np.ndarray]:
    """How often each word occurs, how often capitalised, and which facts are retrieved."""
    retriever = Retriever(config, facts)

    @tf.function(input_signature=[texts_spec()], autograph=False)
    def survey(texts: Texts) -> tuple[tf.Tensor, ...]:
        parsed = parse(texts)
        words = parsed.lowered
        tokens = tf.reshape(tf.concat([parsed.story, parsed.question], 1), [-1])
        found = retriever(parsed, tf.zeros_like(texts.choice_counts))[0]["facts"]
        capitalised = tokenizer.is_capitalised(parsed.spellings)
        return words[1:], count_by(tokens, tf.size(words))[1:], capitalised[1:], found

    counts: collections.Counter[str] = collections.Counter()
    capitals: collections.Counter[str] = collections.Counter()
    retrieved = np.zeros(len(facts) + 1, bool)
    for chunk in chunks_by_length(questions, "Counting words"):
        words, totals, capitalised, found = (part.numpy() for part in survey(texts_of(chunk)))
        retrieved[found] = True
        for word, total, is_capital in zip(
            words, totals.tolist(), capitalised.tolist(), strict=True
        ):
            counts[text := word.decode()] += total
            if is_capital:
                capitals[text] += total
    return counts, capitals, np.flatnonzero(retrieved[1:])
