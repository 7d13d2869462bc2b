"""Text to the Knowledgeable Reader's inputs, in TensorFlow ops."""

import numpy as np
import tensorflow as tf

from data_utils.records import BLANK
from knreader_tf import words as reserved
from knreader_tf.config import Config
from knreader_tf.parsing import MentionFinder, parse
from knreader_tf.retrieval import ClozeIndex, Retriever
from knreader_tf.vocabulary import ClozeVocabulary, build_vocabulary
from reader_core.layers.indexing import (
    constant,
    count_by,
    distinct,
    id_table,
    pad_rows,
    pad_to_round_size,
    random_uniform,
    read_rows,
    true_places,
)
from reader_core.text import tokenizer
from reader_core.text.facts import ALL_FACTS, NO_FACT
from reader_core.text.featurizer import UNKNOWN_WORDS, Encoded, Features, Featurizer
from reader_core.text.links import LINK_AXES
from reader_core.text.texts import PASSAGE, Texts, first_problem

CAPITALISED, IN_QUESTION, NEXT_TO_BLANK = 1, 2, 4
"""The bits of a token's marks."""

_ABSENT = '" is not in the passage, and the Knowledgeable Reader can only point at a word there'
_AXES = {
    "word_ids": ("words",),  # each word's vocabulary id, or 0 if it is unknown
    "story": ("passage",),
    "story_capitals": ("passage",),
    "question": ("question",),
    "question_capitals": ("question",),
    "blank": (),
    "story_choices": ("passage",),  # the choice that a token is a mention of, from 1
    "choice_mask": ("choices",),
    "facts": ("facts",),
    "subjects": ("facts", "subject"),
    "relation_ids": ("facts",),
    "objects": ("facts", "object"),
    "story_key": (),  # equal for equal stories
}


class ClozeFeaturizer(Featurizer):
    """Numbers each example's distinct words from 1, in order of appearance.

    Story, question and facts refer to words by these numbers, so an unknown word gets the same
    unknown token everywhere.
    """

    vocabulary_type = ClozeVocabulary
    fact_index_type = ClozeIndex
    build_vocabulary = staticmethod(build_vocabulary)  # type: ignore[assignment]

    def __init__(self, config: Config, vocabulary: ClozeVocabulary, facts: ClozeIndex) -> None:
        super().__init__(config, vocabulary, facts)
        self._vocabulary = id_table(vocabulary.words, missing=0)
        is_word = tokenizer.is_word(tf.constant(vocabulary.words, tf.string)).numpy()
        is_word[: len(reserved.RESERVED)] = False
        self._is_word = constant(is_word)
        self._is_name = constant(vocabulary.is_name)
        self._find_mentions = MentionFinder(vocabulary)
        self._retriever = Retriever(config, facts)
        self.axes = _AXES | (LINK_AXES if self._retriever.finds_links else {})
        # Row 0 of `_triples` points at entry 0 of these: no relation, and a node with no words.
        self._node_starts = constant(np.append(np.int32(0), facts.node_starts))
        self._node_words = constant(facts.node_words)
        self._node_vocabulary = constant(facts.node_vocabulary)
        relation_words = tf.constant(list(map(reserved.relation_word, facts.relations)), tf.string)
        ids = self._vocabulary.lookup(relation_words).numpy()
        ids[ids == 0] = reserved.UNKNOWN_RELATION
        self._relation_ids = constant(np.append(np.int32(0), ids))

    def encode(self, texts: Texts, left_out: tf.Tensor, annotated: bool = False) -> Encoded:
        parsed = parse(texts)
        retrieved, link_sizes = self._retriever(parsed, left_out)
        facts = retrieved["facts"]
        relations, *nodes = tf.unstack(tf.gather(self._triples, facts), 3, axis=-1)
        words, node_words = self._spell_nodes(parsed.lowered, nodes)
        words, word_of = tf.unique(words)
        parts = [tf.gather(word_of, part) for part in (parsed.story, parsed.question, *node_words)]
        example_words, (story, question, subjects, objects) = _number_words(parts, tf.size(words))
        word_ids = self._vocabulary.lookup(words)
        story_choices, present, absent = self._find_mentions(parsed)
        capitals = tf.cast(tokenizer.is_capitalised(parsed.spellings), tf.int32)
        is_blank = tf.gather(parsed.spellings == BLANK, parsed.question)
        hidden = (facts == left_out[:, None]) | (left_out[:, None] == ALL_FACTS)
        story_key = tf.strings.to_hash_bucket_fast(texts.strings[:, PASSAGE], 2**31 - 1)
        features = {
            **retrieved,
            "word_ids": tf.gather(word_ids, example_words),
            "story": story,
            "question": question,
            "subjects": subjects,
            "objects": objects,
            "story_choices": story_choices,
            "story_capitals": tf.gather(capitals, parsed.story),
            "question_capitals": tf.gather(capitals, parsed.question),
            "blank": tf.argmax(tf.cast(is_blank, tf.int32), 1, output_type=tf.int32),
            "choice_mask": tf.cast(present, tf.int32),
            "facts": tf.where(hidden, NO_FACT, facts),
            "relation_ids": tf.gather(self._relation_ids, relations),
            "story_key": tf.cast(story_key, tf.int32),
        }
        sizes = {
            **link_sizes,
            "words": _size(example_words),
            "passage": _size(story),
            "question": _size(question),
            "choices": _size(parsed.choices),
            "facts": _size(facts),
            "subject": _size(tf.reduce_max(subjects, 1)),
            "object": _size(tf.reduce_max(objects, 1)),
        }
        first_absent = tf.gather(parsed.choices, tf.argmax(absent, 1), batch_dims=1)
        lacking = 'the choice "' + tf.gather(parsed.spellings, first_absent) + _ABSENT
        refusals = [
            (~tf.reduce_any(tf.gather(self._is_word, features["word_ids"]), 1), UNKNOWN_WORDS),
            (tf.reduce_any(absent, 1), lacking),
        ]
        shown = {"passage": tf.gather(parsed.spellings, parsed.story)}
        return Encoded(features, sizes, parsed.errors, shown, first_problem(refusals))

    def model_inputs(self, features: Features, seed: tf.Tensor | None = None) -> Features:
        token_ids = tf.pad(self._token_ids(features, seed), [[0, 0], [1, 0]])
        story, question, blank = features["story"], features["question"], features["blank"][:, None]
        batch, width = tf.unstack(tf.shape(token_ids))
        beside_blank = tf.cast(tf.abs(tf.range(tf.shape(question)[1]) - blank) == 1, tf.int32)
        places = tf.where(question > 0, question + tf.range(batch)[:, None] * width, -1)
        word_marks = tf.math.unsorted_segment_max(
            IN_QUESTION + NEXT_TO_BLANK * beside_blank, places, batch * width
        )
        word_marks = tf.maximum(tf.reshape(word_marks, [batch, width]), 0)
        mentions = true_places(features["story_choices"] > 0)
        examples, positions = mentions // tf.shape(story)[1], mentions % tf.shape(story)[1]
        mentioned = tf.gather(tf.reshape(features["story_choices"], [-1]), mentions)
        return {
            **self.link_inputs(features, seed),
            "story_ids": tf.gather(token_ids, story, batch_dims=1),
            "question_ids": tf.gather(token_ids, question, batch_dims=1),
            "story_marks": tf.gather(word_marks, story, batch_dims=1)
            + CAPITALISED * features["story_capitals"],
            "question_marks": CAPITALISED * features["question_capitals"],
            "blank_position": blank,
            "mention_positions": pad_to_round_size(pad_rows(positions, examples, batch)),
            "mention_choices": pad_to_round_size(pad_rows(mentioned, examples, batch)),
            "choice_mask": features["choice_mask"],
            "subject_ids": tf.gather(token_ids, features["subjects"], batch_dims=1),
            "relation_ids": features["relation_ids"][:, :, None],
            "object_ids": tf.gather(token_ids, features["objects"], batch_dims=1),
            "fact_mask": tf.sign(self.drop_facts(features["facts"], seed, stream=1)),
        }

    def _token_ids(self, features: Features, seed: tf.Tensor | None) -> tf.Tensor:
        """Each word's row of the embedding. Unknown words take the unknown tokens in turn."""
        word_ids = features["word_ids"]
        count = reserved.UNKNOWN_COUNT
        if seed is not None:
            # Questions on one story share their draws, so that the story is encoded once.
            firsts, stories = distinct(features["story_key"])

            def draw(width: tf.Tensor | int, stream: int) -> tf.Tensor:
                return tf.gather(random_uniform([tf.size(firsts), width], seed, stream), stories)

            if self.config.hide_names:
                hide = draw(tf.shape(word_ids)[1], 2) < self.config.hide_names
                word_ids = tf.where(hide & tf.gather(self._is_name, word_ids), 0, word_ids)
        unknown = word_ids == 0
        turns = tf.cumsum(tf.cast(unknown, tf.int32), 1, exclusive=True) % count
        if seed is not None and self.config.random_unknowns:
            turns = tf.gather(tf.argsort(draw(count, 3)), turns, batch_dims=1)
        return tf.where(unknown, reserved.FIRST_UNKNOWN + turns, word_ids)

    def _spell_nodes(
        self, words: tf.Tensor, nodes: list[tf.Tensor]
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """`words` with the nodes' words after them, and `[batch, facts, any]` indices into that."""
        parts = []
        for side in nodes:
            places, owners = read_rows(self._node_starts, tf.reshape(side, [-1]))
            used, which = tf.unique(tf.gather(self._node_words, places))
            padded = pad_rows(which + tf.size(words), owners, tf.size(side))
            parts.append(tf.reshape(padded, [*tf.unstack(tf.shape(side)), -1]))
            words = tf.concat([words, tf.gather(self._node_vocabulary, used)], 0)
        return words, parts


def _number_words(
    parts: list[tf.Tensor], word_count: tf.Tensor
) -> tuple[tf.Tensor, list[tf.Tensor]]:
    """Each example's distinct words, `[batch, words]`, and `parts` as numbers from 1 into them."""
    batch = tf.shape(parts[0])[0]
    flat = [tf.reshape(part, [batch, -1]) for part in parts]
    joined = tf.concat(flat, 1)
    places = true_places(joined > 0)
    keys = places // tf.shape(joined)[1] * word_count + tf.gather(tf.reshape(joined, [-1]), places)
    keys, which = tf.unique(keys)
    examples = keys // word_count
    starts = tf.cumsum(count_by(examples, batch), exclusive=True)
    numbers = tf.gather(tf.range(tf.size(keys)) - tf.gather(starts, examples) + 1, which)
    numbered = tf.reshape(
        tf.math.unsorted_segment_sum(numbers, places, tf.size(joined)), [batch, -1]
    )
    pieces = tf.split(numbered, tf.stack([tf.shape(part)[1] for part in flat]), 1, num=len(parts))
    shaped = [tf.reshape(piece, tf.shape(part)) for piece, part in zip(pieces, parts, strict=True)]
    return pad_rows(keys % word_count, examples, batch), shaped


def _size(padded: tf.Tensor) -> tf.Tensor:
    return tf.maximum(tf.math.count_nonzero(padded, 1, dtype=tf.int32), 1)
