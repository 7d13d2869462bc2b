"""Text to TriAN's inputs, in TensorFlow ops."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from data_utils.files import digest
from data_utils.records import Question
from data_utils.spacy_pipeline import pipeline_digest
from reader_core.layers.indexing import constant, id_table, round_size
from reader_core.text import tokenizer
from reader_core.text.featurizer import UNKNOWN_WORDS, Encoded, Features, Featurizer
from reader_core.text.lemma_index import LemmaTables
from reader_core.text.links import LINK_AXES, LinkFinder
from reader_core.text.texts import (
    FIRST_CHOICE,
    PASSAGE,
    QUESTION,
    Texts,
    choice_mask,
    drop_tokens,
    first_problem,
    screen,
    texts_of,
    token_counts,
)
from reader_core.text.unicode import lower
from trian_tf.annotation import (
    AnnotatedVocabulary,
    BuiltinAnnotator,
    read_annotations,
    size_problems,
    spacy_texts,
)
from trian_tf.config import Config
from trian_tf.race_filter import filter_race
from trian_tf.relations import EdgeIndex, RelationFinder
from trian_tf.vocabulary import build_vocabulary

UNKNOWN_WORD, FIRST_WORD = 1, 2
"""Word id 0 is padding. It and the unknown word have the zero vector."""

_SAME_WORD, _SAME_LEMMA = 1, 2
_LINKS_OF_A_CHOICE = 4
_MALFORMED = "each token must be its text, tag, entity type and lemma, joined by tabs"
_AXES = {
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


def embedding_labels(vocabulary: AnnotatedVocabulary) -> dict[str, np.ndarray]:
    """What each embedding layer's rows stand for.

    Row 0 of the small tables is for no tag, no entity and no edge; row 1 for an unknown one.
    """
    return {
        "word_embedding": vocabulary.words,
        "pos_embedding": np.append(["", "<unknown>"], vocabulary.tags),
        "ner_embedding": np.append(["", "<unknown>"], vocabulary.entities),
        "relation_embedding": np.append(["", "<unknown>"], vocabulary.relations),
    }


class ChoiceFeaturizer(Featurizer):
    rounded_axes = ("passage", "question", "choice")
    vocabulary_type = AnnotatedVocabulary
    fact_index_type = EdgeIndex
    build_vocabulary = staticmethod(build_vocabulary)  # type: ignore[assignment]

    def __init__(self, config: Config, vocabulary: AnnotatedVocabulary, facts: EdgeIndex) -> None:
        super().__init__(config, vocabulary, facts)
        labels = embedding_labels(vocabulary)
        self._builtin = BuiltinAnnotator(vocabulary)
        self._finder = RelationFinder(facts)
        self.axes = _AXES | (LINK_AXES if config.fact_links else {})
        if config.fact_links:
            self._find_links = LinkFinder(facts, LemmaTables(facts), _LINKS_OF_A_CHOICE)
        self._vocabulary = id_table(vocabulary.words, UNKNOWN_WORD, FIRST_WORD)
        self._tags = id_table(labels["pos_embedding"], missing=1)
        self._entities = id_table(labels["ner_embedding"], missing=1)
        self._stop_words = id_table(vocabulary.stop_words)
        counts = np.append([0.0] * FIRST_WORD, vocabulary.word_counts)
        self._frequencies = constant(0.1 * np.log(counts + 10, dtype=np.float32))
        ids = {relation: row for row, relation in enumerate(labels["relation_embedding"])}
        relation_ids = np.array([ids.get(name, 1) for name in facts.relations], np.int32)
        self._fact_relations = constant(np.pad(relation_ids[facts.triples[:, 0]], [1, 0]))

    @classmethod
    def outside_inputs(cls, config: Config) -> dict[str, str]:
        digests = {"race_filter": digest(config.race_filter)} if config.race_filter else {}
        if config.spacy_pipeline:
            digests["spacy_pipeline"] = pipeline_digest(config.spacy_pipeline)
        return digests

    @classmethod
    def select_training(cls, config: Config, questions: list[Question]) -> list[Question]:
        return filter_race(questions, config.race_filter) if config.race_filter else questions

    @property
    def annotates(self) -> bool:
        return self.config.annotator == "spacy"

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
        errors = first_problem([*problems, *size_problems(annotations.tokens, texts)])
        tokens = drop_tokens(annotations.tokens, texts, errors)
        lengths = token_counts(tokens, texts)
        starts = tf.reshape(tf.cumsum(tf.reshape(lengths, [-1]), exclusive=True), [batch, columns])

        def numbers(part: int | slice) -> tf.Tensor:
            """Token numbers from 1, padded with 0."""
            positions = tf.range(round_size(tf.reduce_max(lengths[:, part])))
            inside = positions < lengths[:, part][..., None]
            return tf.where(inside, starts[:, part][..., None] + positions + 1, 0)

        def per_token(by_type: tf.Tensor, part: tf.Tensor) -> tf.Tensor:
            return tf.gather(tf.pad(tf.gather(by_type, tokens.type_ids), [[1, 0]]), part)

        passage, question = numbers(PASSAGE), numbers(QUESTION)
        choices = numbers(slice(FIRST_CHOICE, None))
        lowered = lower(tokens.types)
        is_word = tokenizer.is_word(lowered)
        is_content = (self._stop_words.lookup(lowered) < 0) & is_word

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
        matched += _SAME_LEMMA * matches(lower(annotations.lemmas))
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
        if self.config.fact_links:
            words, types = tf.concat([[""], lowered], 0), tf.range(tf.size(lowered)) + 1
            p, q, c = (per_token(types, part) for part in parts.values())
            links, link_sizes = self._find_links(words, p, q, c, left_out)
            features, sizes = features | links, sizes | link_sizes
        shown = {name: tf.gather(spellings, part) for name, part in parts.items()}
        is_known = tf.gather(
            tf.cast((word_ids != UNKNOWN_WORD) & is_word, tf.int32), tokens.type_ids
        )
        known = tf.math.unsorted_segment_sum(is_known, tokens.text_ids // columns, batch)
        return Encoded(features, sizes, errors, shown, tf.where(known > 0, "", UNKNOWN_WORDS))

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
            **self.link_inputs(features, seed),
            **{name: features[name][:, None] for name in shared},
            "passage_features": tf.concat([flags(features["question_matches"]), frequencies], -1)[
                :, None
            ],
            "choice_features": flags(features["choice_matches"]),
            "question_relations": relations[:, 0, None],
            "choice_relations": relations[:, 1:],
            "choice_ids": features["choice_ids"],
            "choice_mask": features["choice_mask"],
        }
