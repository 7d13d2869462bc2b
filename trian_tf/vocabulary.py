"""Builds TriAN's vocabulary, and the built-in annotator's table, from a training set."""

import collections
import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np
import tensorflow as tf

from data_utils.records import Question
from data_utils.tagging import Tagged, tag_texts
from data_utils.vectors import Vectors
from reader_core.text.chunks import chunks_by_length
from reader_core.text.facts import FactIndex
from reader_core.text.tables import strings
from reader_core.text.vocabulary import pretrained_vectors
from trian_tf.annotation import (
    AnnotatedVocabulary,
    format_annotations,
    read_annotations,
    tidy_strings,
    tokenize,
)
from trian_tf.config import Config

_WIKIPEDIA_TOKENS = 2e9
"""Turns a word's frequency into a count on the scale of the authors' Wikipedia counts."""


def build_vocabulary(
    config: Config, questions: Sequence[Question], facts: FactIndex, inherited: AnnotatedVocabulary
) -> tuple[AnnotatedVocabulary, Vectors]:
    """All training words, most frequent first, then a general vocabulary."""
    import wordfreq

    tables = (tidy_strings(chunk)[0] for chunk in chunks_by_length(questions, "Checking"))
    texts = list(dict.fromkeys(text for table in tables for text in table.ravel()))
    columns = inherited.usual_tags, inherited.usual_entities, inherited.usual_lemmas
    usual = {word: fields for word, *fields in zip(inherited.usual_words, *columns, strict=True)}
    if config.spacy_pipeline:
        usual |= _usual_annotations(tag_texts(texts, config.spacy_pipeline))
    tags, entities, lemmas = (strings(row[column] for row in usual.values()) for column in range(3))

    counts = collections.Counter(word for words in words_of(texts) for word in words)
    seen = [*(word for word, _ in counts.most_common()), *usual, *inherited.words]
    vectors = pretrained_vectors(config, seen, lowercase=False)
    words = strings(dict.fromkeys([*seen, *vectors.words]))
    frequencies = wordfreq.get_frequency_dict("en")
    word_counts = [frequencies.get(word.lower(), 0.0) * _WIKIPEDIA_TOKENS for word in words]

    def labels(*groups: np.ndarray) -> np.ndarray:
        return strings(sorted(set(np.concatenate(groups)) - {""}))

    vocabulary = dataclasses.replace(
        inherited,
        words=words,
        word_counts=np.array(word_counts, np.float32),
        tags=labels(tags, inherited.tags),
        entities=labels(entities, inherited.entities),
        relations=labels(facts.relations, inherited.relations),
        usual_words=strings(usual),
        usual_tags=tags,
        usual_entities=entities,
        usual_lemmas=lemmas,
    )
    return vocabulary, vectors


def words_of(texts: Sequence[str]) -> Iterable[list[str]]:
    """Each text's words, by the built-in tokeniser."""
    for start in range(0, len(texts), 4096):
        chunk = texts[start : start + 4096]
        tokens = tokenize(tf.constant(chunk, tf.string))
        words = strings(tokens.types.numpy())[tokens.type_ids.numpy()]
        ends = np.searchsorted(tokens.text_ids.numpy(), np.arange(1, len(chunk)))
        yield from (part.tolist() for part in np.split(words, ends))


def _usual_annotations(tagged: Iterable[Tagged]) -> dict[str, list[str]]:
    """Each word's most frequent tag, entity type and lemma."""
    seen: collections.Counter[tuple[str, ...]] = collections.Counter()
    for text in tagged:
        seen.update(zip(*text, strict=True))
    # The graph's own reader cuts and respells them, so that words are as the model will see them.
    singles = [format_annotations(Tagged(*([field] for field in token))) for token in seen]
    (tokens, *fields), _ = read_annotations(tf.constant(singles, tf.string))
    columns = [tf.gather(column, tokens.type_ids).numpy() for column in (tokens.types, *fields)]
    weights = np.array(list(seen.values()))[tokens.text_ids.numpy()].tolist()
    votes: dict[bytes, list[collections.Counter[bytes]]] = {}
    for weight, word, *values in zip(weights, *columns, strict=True):
        counters = votes.setdefault(word, [collections.Counter() for _ in values])
        for counter, value in zip(counters, values, strict=True):
            counter[value] += weight
    return {
        word.decode(): [counter.most_common(1)[0][0].decode() for counter in counters]
        for word, counters in votes.items()
    }
