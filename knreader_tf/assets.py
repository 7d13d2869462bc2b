"""Builds the Knowledgeable Reader's vocabulary from a training set."""

import collections
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from data_utils.records import Question
from data_utils.vectors import Vectors
from knreader_tf.config import CBT_CANDIDATES, Config
from knreader_tf.featurizer import parse
from knreader_tf.retrieval import Retriever
from knreader_tf.words import RESERVED, relation_word
from reader_core.arrays import Arrays, strings
from reader_core.features import tokenizer
from reader_core.features.tensors import count_by, read_rows
from reader_core.features.texts import TEXTS_SPEC, Texts, first_problem, raise_first_error, texts_of
from reader_core.features.vocabulary import pretrained_vectors
from reader_core.training.batching import chunks_by_length

_NAME_CAPITALS = 0.9
"""A word that is capitalised this often in training is a name, for `--hide_names`."""
_TITLES = frozenset({"mr", "mrs", "ms", "dr", "st", "miss", "sir", "aunt", "uncle", "oh", "ah"})


def build_assets(
    config: Config, questions: Sequence[Question], knowledge: Arrays, inherited: Arrays
) -> tuple[Arrays, Vectors]:
    """Words seen often enough in training, and the words of the facts retrieved for it."""
    counts, capitals, facts = _survey(config, questions, knowledge)
    triples = knowledge["triples"][facts]
    places, _ = read_rows(knowledge["node_starts"], triples[:, 1:].ravel())
    fact_words = knowledge["node_vocabulary"][np.unique(knowledge["node_words"][places.numpy()])]
    relations = sorted({*inherited.get("relations", ()), *knowledge["relations"][triples[:, 0]]})
    frequent = sorted(word for word, count in counts.items() if count >= config.min_word_count)
    words = [*inherited.get("vocabulary", ()), *frequent, *fact_words]
    vectors = pretrained_vectors(config, words, lowercase=True)
    vocabulary = strings(
        dict.fromkeys([*RESERVED, *map(relation_word, relations), *words, *vectors.words])
    )
    common = {*RESERVED, *_TITLES, *inherited["stop_words"]}
    is_name = [
        word not in common and capitals[word] > _NAME_CAPITALS * counts[word] for word in vocabulary
    ]
    assets = {
        "vocabulary": vocabulary,
        "is_name": np.array(is_name),
        "relations": strings(relations),
    }
    return assets, vectors


def _survey(
    config: Config, questions: Sequence[Question], knowledge: Arrays
) -> tuple[collections.Counter[str], collections.Counter[str], np.ndarray]:
    """How often each word occurs, how often capitalised, and which facts are retrieved."""
    retriever = Retriever(knowledge, config.num_facts // CBT_CANDIDATES)

    @tf.function(input_signature=[TEXTS_SPEC], autograph=False)
    def survey(texts: Texts) -> tuple[tf.Tensor, ...]:
        parsed = parse(texts)
        words = tokenizer.lower(parsed.spellings)
        tokens = tf.reshape(tf.concat([parsed.story, parsed.question], 1), [-1])
        facts = retriever(words, parsed.story, parsed.question, parsed.choices)
        capitalised = tokenizer.is_capitalised(parsed.spellings)
        errors = first_problem(parsed.problems)
        return words[1:], count_by(tokens, tf.size(words))[1:], capitalised[1:], facts, errors

    counts: collections.Counter[str] = collections.Counter()
    capitals: collections.Counter[str] = collections.Counter()
    retrieved = np.zeros(len(knowledge["triples"]) + 1, bool)
    for chunk in chunks_by_length(questions, "Counting words"):
        words, totals, capitalised, facts, errors = (
            part.numpy() for part in survey(texts_of(chunk))
        )
        raise_first_error(chunk, errors)
        retrieved[facts] = True
        for word, total, is_capital in zip(
            words, totals.tolist(), capitalised.tolist(), strict=True
        ):
            counts[text := word.decode()] += total
            if is_capital:
                capitals[text] += total
    return counts, capitals, np.flatnonzero(retrieved[1:])
