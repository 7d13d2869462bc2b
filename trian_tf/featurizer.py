"""Text to TriAN's inputs, in TensorFlow ops."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import tensorflow as tf

from data_utils.records import Question
from reader_core.arrays import Arrays
from reader_core.features import tokenizer
from reader_core.features.featurizer import (
    WORD_EMBEDDING,
    Encoded,
    Features,
    Featurizer,
    seed_input,
)
from reader_core.features.tensors import constant, count_by, id_table, round_size
from reader_core.features.texts import (
    FIRST_CHOICE,
    PASSAGE,
    QUESTION,
    Texts,
    choice_mask,
    first_problem,
    limit_tokens,
    screen,
    texts_of,
)
from trian_tf.annotation import BuiltinAnnotator, read_annotations, spacy_texts
from trian_tf.config import Config
from trian_tf.relations import RelationFinder

UNKNOWN_WORD, FIRST_WORD = 1, 2
"""Word id 0 is padding. It and the unknown word have the zero vector."""

_SAME_WORD, _SAME_LEMMA = 1, 2
_MALFORMED = "each token must be its text, tag, entity type and lemma, joined by tabs"


def embedding_labels(assets: Arrays) -> dict[str, np.ndarray]:
    """Row 0 of the small tables is for no tag, no entity and no edge; row 1 for an unknown one."""
    small = {
        "pos_embedding": "tags",
        "ner_embedding": "entities",
        "relation_embedding": "relations",
    }
    labels = {layer: np.append(["", "<unknown>"], assets[name]) for layer, name in small.items()}
    return {WORD_EMBEDDING: assets["vocabulary"], **labels}


class ChoiceFeaturizer(Featurizer):
    axes: ClassVar = {
        "passage_ids": ("passage",),
        "passage_tags": ("passage",),
        "passage_entities": ("passage",),
        "question_matches": ("passage",),  # whether the word, and its lemma, are in the question
        "question_facts": ("passage",),
        "choice_matches": ("choices", "passage"),
        "choice_facts": ("choices", "passage"),
        "question_ids": ("question",),
        "question_tags": ("question",),
        "choice_ids": ("choices", "choice"),
        "choice_mask": ("choices",),
    }
    rounded_axes = ("passage", "question", "choice")

    def __init__(self, config: Config, assets: Arrays, knowledge: Arrays) -> None:
        super().__init__(config, assets, knowledge)
        labels = embedding_labels(assets)
        self._labels = lambda: labels
        self._builtin = BuiltinAnnotator(assets)
        self._finder = RelationFinder(knowledge)
        self._vocabulary = id_table(assets["vocabulary"], UNKNOWN_WORD, FIRST_WORD)
        self._tags = id_table(labels["pos_embedding"], missing=1)
        self._entities = id_table(labels["ner_embedding"], missing=1)
        self._stop_words = id_table(assets["stop_words"])
        counts = np.append([0.0] * FIRST_WORD, assets["word_counts"])
        self._frequencies = constant(0.1 * np.log(counts + 10, dtype=np.float32))
        ids = {relation: row for row, relation in enumerate(labels["relation_embedding"])}
        relation_ids = np.array([ids.get(name, 1) for name in knowledge["relations"]], np.int32)
        self._fact_relations = constant(np.pad(relation_ids[knowledge["triples"][:, 0]], [1, 0]))

    @property
    def annotates(self) -> bool:
        return self.config.annotator == "spacy"

    def row_labels(self) -> dict[str, np.ndarray]:
        return self._labels()

    def texts(self, questions: Sequence[Question], cache: bool = False) -> Texts:
        if self.annotates:
            return spacy_texts(questions, self.config.spacy_pipeline, cache)
        return texts_of(questions)

    def encode(self, texts: Texts, left_out: tf.Tensor, annotated: bool) -> Encoded:
        texts, problems = screen(texts)
        batch, columns = tf.unstack(tf.shape(texts.strings))
        if annotated:
            annotations, malformed = read_annotations(tf.reshape(texts.strings, [-1]))
            problems.append((tf.reduce_any(tf.reshape(malformed, [batch, columns]), 1), _MALFORMED))
        else:
            annotations = self._builtin(tf.reshape(texts.strings, [-1]))
        tokens, token_problems = limit_tokens(annotations.tokens, texts)

        counts = count_by(tokens.text_ids, batch * columns)
        starts = tf.reshape(tf.cumsum(counts, exclusive=True), [batch, columns])
        lengths = tf.reshape(counts, [batch, columns])

        def numbers(part: int | slice) -> tf.Tensor:
            """Token numbers from 1, padded with 0."""
            positions = tf.range(round_size(tf.reduce_max(lengths[:, part])))
            inside = positions < lengths[:, part][..., None]
            return tf.where(inside, starts[:, part][..., None] + positions + 1, 0)

        def per_token(by_type: tf.Tensor, part: tf.Tensor) -> tf.Tensor:
            return tf.gather(tf.pad(tf.gather(by_type, tokens.type_ids), [[1, 0]]), part)

        passage, question = numbers(PASSAGE), numbers(QUESTION)
        choices = numbers(slice(FIRST_CHOICE, None))
        lowered = tokenizer.lower(tokens.types)
        is_content = (self._stop_words.lookup(lowered) < 0) & tokenizer.is_word(lowered)

        def matches(spellings: tf.Tensor) -> tf.Tensor:
            """`[batch, columns, passage]`: 1 where a text has the passage token's spelling."""
            distinct, keys = tf.unique(spellings)
            keys = tf.where(is_content, keys + 1, 0)
            width = tf.size(distinct) + 1
            held = tf.gather(keys, tokens.type_ids)
            present = tf.math.unsorted_segment_sum(
                held, tokens.text_ids * width + held, batch * columns * width
            )
            offsets = tf.reshape(tf.range(batch * columns) * width, [batch, columns, 1])
            return tf.sign(tf.gather(present, offsets + per_token(keys, passage)[:, None]))

        matched = _SAME_WORD * matches(lowered)
        matched += _SAME_LEMMA * matches(tokenizer.lower(annotations.lemmas))
        facts = self._finder(tokens._replace(types=lowered), is_content, passage, columns, left_out)
        word_ids, tags = self._vocabulary.lookup(tokens.types), self._tags.lookup(annotations.tags)
        # `Yes` is read as `yes` only where the vectors lack it.
        word_ids = tf.where(word_ids == UNKNOWN_WORD, self._vocabulary.lookup(lowered), word_ids)
        spellings = tf.concat([[""], tf.gather(tokens.types, tokens.type_ids)], 0)
        features = {
            "passage_ids": per_token(word_ids, passage),
            "passage_tags": per_token(tags, passage),
            "passage_entities": per_token(self._entities.lookup(annotations.entities), passage),
            "question_matches": matched[:, QUESTION],
            "question_facts": facts[:, QUESTION],
            "choice_matches": matched[:, FIRST_CHOICE:],
            "choice_facts": facts[:, FIRST_CHOICE:],
            "question_ids": per_token(word_ids, question),
            "question_tags": per_token(tags, question),
            "choice_ids": per_token(word_ids, choices),
            "choice_mask": tf.cast(choice_mask(texts), tf.int32),
        }
        sizes = {
            "passage": lengths[:, PASSAGE],
            "question": lengths[:, QUESTION],
            "choices": texts.choice_counts,
            "choice": tf.reduce_max(lengths[:, FIRST_CHOICE:], 1),
        }
        parts = {"passage": passage, "question": question, "choices": choices}
        shown = {name: tf.gather(spellings, part) for name, part in parts.items()}
        return Encoded(features, sizes, first_problem([*problems, *token_problems]), shown)

    def model_inputs(self, features: Features, seed: tf.Tensor | None = None) -> Features:
        """Every text is `[batch, versions, tokens]`, with one version or one for each choice."""

        def flags(matches: tf.Tensor) -> tf.Tensor:
            return tf.gather([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [1.0, 1.0]], matches)

        facts = tf.concat([features["question_facts"][:, None], features["choice_facts"]], 1)
        relations = tf.gather(self._fact_relations, self.drop_facts(facts, seed, stream=1))
        frequencies = tf.gather(self._frequencies, features["passage_ids"])[..., None]
        shared = (
            "passage_ids",
            "passage_tags",
            "passage_entities",
            "question_ids",
            "question_tags",
        )
        return {
            **{name: features[name][:, None] for name in shared},
            "passage_features": tf.concat([flags(features["question_matches"]), frequencies], -1)[
                :, None
            ],
            "choice_features": flags(features["choice_matches"]),
            "question_relations": relations[:, :1],
            "choice_relations": relations[:, 1:],
            "choice_ids": features["choice_ids"],
            "choice_mask": features["choice_mask"],
            "seed": seed_input(features, seed),
        }
