"""Builds TriAN's vocabulary, and the built-in annotator's table, from a training set."""

import collections
from collections.abc import Iterable, Sequence

import numpy as np
import tensorflow as tf

from data_utils.records import Question
from data_utils.tagging import Tagged, tag_texts
from data_utils.vectors import Vectors
from reader_core.arrays import Arrays, strings
from reader_core.features.vocabulary import pretrained_vectors
from reader_core.training.batching import chunks_by_length
from trian_tf.annotation import format_annotations, read_annotations, tidy_strings, tokenize
from trian_tf.config import Config

_WIKIPEDIA_TOKENS = 2e9
"""Turns a word's frequency into a count on the scale of the authors' Wikipedia counts."""
_USUAL = ("usual_tags", "usual_entities", "usual_lemmas")


def build_assets(
    config: Config, questions: Sequence[Question], knowledge: Arrays, inherited: Arrays
) -> tuple[Arrays, Vectors]:
    """All training words, most frequent first, then a general vocabulary."""
    import wordfreq

    chunks = chunks_by_length(questions, "Checking")
    texts = list(dict.fromkeys(text for chunk in chunks for text in tidy_strings(chunk).ravel()))
    inherited_columns = (inherited.get(name, ()) for name in ("usual_words", *_USUAL))
    usual = {word: fields for word, *fields in zip(*inherited_columns, strict=True)}
    if config.spacy_pipeline:
        usual |= _usual_annotations(tag_texts(texts, config.spacy_pipeline))

    counts = collections.Counter(word for words in words_of(texts) for word in words)
    words = [*(word for word, _ in counts.most_common()), *usual, *inherited.get("vocabulary", ())]
    vectors = pretrained_vectors(config, words, lowercase=False)
    vocabulary = strings(dict.fromkeys([*words, *vectors.words]))
    frequencies = wordfreq.get_frequency_dict("en")
    word_counts = [frequencies.get(word.lower(), 0.0) * _WIKIPEDIA_TOKENS for word in vocabulary]

    assets = {
        "vocabulary": vocabulary,
        "word_counts": np.array(word_counts, np.float32),
        "usual_words": strings(usual),
    }
    for column, name in enumerate(_USUAL):
        assets[name] = strings(fields[column] for fields in usual.values())
    labels = {
        "tags": assets["usual_tags"],
        "entities": assets["usual_entities"],
        "relations": knowledge["relations"],
    }
    for name, seen in labels.items():
        assets[name] = strings(sorted({*seen, *inherited.get(name, ())} - {""}))
    return assets, vectors


def words_of(texts: Sequence[str]) -> Iterable[list[str]]:
    """Each text's words, by the built-in tokeniser."""
    for start in range(0, len(texts), 4096):
        chunk = texts[start : start + 4096]
        tokens = tokenize(tf.constant(chunk, tf.string))
        words = strings(word.decode() for word in tokens.types.numpy())[tokens.type_ids.numpy()]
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
