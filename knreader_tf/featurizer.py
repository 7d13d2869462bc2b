"""Text to the Knowledgeable Reader's inputs, in TensorFlow ops."""

from typing import ClassVar, NamedTuple

import numpy as np
import tensorflow as tf

from data_utils.records import BLANK
from knreader_tf import words as vocabulary
from knreader_tf.config import CBT_CANDIDATES, Config
from knreader_tf.retrieval import Retriever
from reader_core.arrays import Arrays
from reader_core.features import tokenizer
from reader_core.features.featurizer import (
    ALL_FACTS,
    NO_FACT,
    WORD_EMBEDDING,
    Encoded,
    Features,
    Featurizer,
    seed_input,
)
from reader_core.features.tensors import (
    constant,
    count_by,
    id_table,
    pad_rows,
    pad_to_round_size,
    random_uniform,
    read_rows,
    take_per_row,
    true_places,
)
from reader_core.features.texts import (
    FIRST_CHOICE,
    PASSAGE,
    QUESTION,
    Problem,
    Texts,
    choice_mask,
    first_problem,
    limit_tokens,
    screen,
)
from reader_core.ops import distinct

CAPITALISED, IN_QUESTION, NEXT_TO_BLANK = 1, 2, 4
"""The bits of a token's marks."""


class Parsed(NamedTuple):
    """Questions as indices into `spellings`, where 0 is padding."""

    spellings: tf.Tensor
    story: tf.Tensor  # [batch, story]
    question: tf.Tensor  # [batch, question]
    choices: tf.Tensor  # [batch, choices]
    problems: list[Problem]


def parse(texts: Texts) -> Parsed:
    texts, problems = screen(texts)
    tokens, token_problems = limit_tokens(
        vocabulary.tokenize(tf.reshape(texts.strings, [-1])), texts
    )
    spellings, renumbered = tf.unique(tf.concat([[""], tokens.types], 0))
    ids = tf.gather(renumbered, tokens.type_ids + 1)
    batch, columns = tf.unstack(tf.shape(texts.strings))

    def column(number: int) -> tf.Tensor:
        places = true_places(tokens.text_ids % columns == number)
        return pad_rows(
            tf.gather(ids, places), tf.gather(tokens.text_ids, places) // columns, batch
        )

    def by_choice(reduce: tf.Operation, values: tf.Tensor) -> tf.Tensor:
        reduced = reduce(values, tokens.text_ids, batch * columns)
        return tf.maximum(tf.reshape(reduced, [batch, columns])[:, FIRST_CHOICE:], 0)

    # A choice is its one word, whatever punctuation touches it; with no word, its last token.
    is_word = tf.cast(tf.gather(tokenizer.is_word(spellings), ids), tf.int32)
    several = by_choice(tf.math.unsorted_segment_sum, is_word) > 1
    numbers = tf.range(tf.size(ids)) + 1
    last_word = by_choice(tf.math.unsorted_segment_max, numbers * is_word)
    last_token = by_choice(tf.math.unsorted_segment_max, numbers)
    choices = tf.gather(tf.pad(ids, [[1, 0]]), tf.where(last_word > 0, last_word, last_token))
    question = column(QUESTION)
    blanks = tf.math.count_nonzero(tf.gather(spellings == BLANK, question), 1)
    problems += [
        *token_problems,
        (blanks == 0, f"the question has no blank; write {BLANK} or ____ for the missing word"),
        (blanks > 1, "the question has more than one blank"),
        (
            tf.reduce_any(several, 1),
            "a choice has several words; the Knowledgeable Reader fills a blank with one word",
        ),
    ]
    choices = tf.where(choice_mask(texts), choices, 0)
    return Parsed(spellings, column(PASSAGE), question, choices, problems)


class ClozeFeaturizer(Featurizer):
    """Numbers each example's distinct words from 1, in order of appearance.

    Story, question, facts and choices refer to words by these numbers, so candidates are matched
    by word, and an unknown word gets the same unknown token everywhere.
    """

    axes: ClassVar = {
        "word_ids": ("words",),  # each word's vocabulary id, or 0 if it is unknown
        "story": ("passage",),
        "story_capitals": ("passage",),
        "question": ("question",),
        "question_capitals": ("question",),
        "blank": (),
        "choices": ("choices",),
        "choice_mask": ("choices",),
        "facts": ("facts",),
        "subjects": ("facts", "subject"),
        "relation_ids": ("facts",),
        "objects": ("facts", "object"),
        "story_key": (),  # equal for equal stories
    }

    def __init__(self, config: Config, assets: Arrays, knowledge: Arrays) -> None:
        super().__init__(config, assets, knowledge)
        self._labels = assets["vocabulary"].view()
        self._vocabulary = id_table(assets["vocabulary"], missing=0)
        self._is_name = constant(assets["is_name"])
        self._retriever = Retriever(knowledge, config.num_facts // CBT_CANDIDATES)
        # Row 0 of `_triples` points at entry 0 of these: no relation, and a node with no words.
        self._node_starts = constant(np.append(np.int32(0), knowledge["node_starts"]))
        self._node_words = constant(knowledge["node_words"])
        self._node_vocabulary = constant(knowledge["node_vocabulary"])
        ids = {word: number for number, word in enumerate(assets["vocabulary"])}
        relation_ids = [
            ids.get(vocabulary.relation_word(relation), vocabulary.UNKNOWN_RELATION)
            for relation in knowledge["relations"]
        ]
        self._relation_ids = constant(np.array([0, *relation_ids], np.int32))

    def row_labels(self) -> dict[str, np.ndarray]:
        return {WORD_EMBEDDING: self._labels}

    def encode(self, texts: Texts, left_out: tf.Tensor, annotated: bool = False) -> Encoded:
        parsed = parse(texts)
        lowered = tokenizer.lower(parsed.spellings)
        facts = self._retriever(lowered, parsed.story, parsed.question, parsed.choices)
        relations, *nodes = tf.unstack(tf.gather(self._triples, facts), 3, axis=-1)
        words, node_words = self._spell_nodes(lowered, nodes)
        words, word_of = tf.unique(words)
        story, question, subjects, objects, choices = (
            tf.gather(word_of, part)
            for part in (parsed.story, parsed.question, *node_words, parsed.choices)
        )
        possible = self._possible_choices(parsed, story, choices)
        example_words, numbered = _number_words(
            [story, question, subjects, objects, choices * possible], tf.size(words)
        )
        capitals = tf.cast(tokenizer.is_capitalised(parsed.spellings), tf.int32)
        is_blank = tf.gather(parsed.spellings == BLANK, parsed.question)
        hidden = (facts == left_out[:, None]) | (left_out[:, None] == ALL_FACTS)
        story_key = tf.strings.to_hash_bucket_fast(texts.strings[:, PASSAGE], 2**31 - 1)
        features = {
            **dict(
                zip(("story", "question", "subjects", "objects", "choices"), numbered, strict=True)
            ),
            "word_ids": tf.gather(self._vocabulary.lookup(words), example_words),
            "story_capitals": tf.gather(capitals, parsed.story),
            "question_capitals": tf.gather(capitals, parsed.question),
            "blank": tf.argmax(tf.cast(is_blank, tf.int32), 1, output_type=tf.int32),
            "choice_mask": possible,
            "facts": tf.where(hidden, NO_FACT, facts),
            "relation_ids": tf.gather(self._relation_ids, relations),
            "story_key": tf.cast(story_key, tf.int32),
        }
        sizes = {
            "words": _size(example_words),
            "passage": _size(story),
            "question": _size(question),
            "choices": texts.choice_counts,
            "facts": _size(facts),
            "subject": _size(tf.reduce_max(subjects, 1)),
            "object": _size(tf.reduce_max(objects, 1)),
        }
        absent = (tf.reduce_max(possible, 1) == 0, "no choice occurs in the passage")
        parts = {"passage": parsed.story, "question": parsed.question}
        shown = {name: tf.gather(parsed.spellings, part) for name, part in parts.items()}
        return Encoded(features, sizes, first_problem([*parsed.problems, absent]), shown)

    def model_inputs(self, features: Features, seed: tf.Tensor | None = None) -> Features:
        token_ids = tf.pad(self._token_ids(features, seed), [[0, 0], [1, 0]])
        story = features["story"]
        batch, width = tf.unstack(tf.shape(token_ids))

        def by_word(values: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
            """For each story token, the highest value that any of `words` gives its word."""
            places = tf.where(words > 0, words + tf.range(batch)[:, None] * width, -1)
            table = tf.math.unsorted_segment_max(
                values + tf.zeros_like(words), places, batch * width
            )
            return tf.maximum(take_per_row(tf.reshape(table, [batch, width]), story), 0)

        choices = features["choices"]
        story_choices = by_word(tf.range(tf.shape(choices)[1]) + 1, choices)
        mentions = true_places(story_choices > 0)
        examples, positions = mentions // tf.shape(story)[1], mentions % tf.shape(story)[1]
        question, blank = features["question"], features["blank"][:, None]
        beside_blank = tf.cast(tf.abs(tf.range(tf.shape(question)[1]) - blank) == 1, tf.int32)
        question_marks = by_word(IN_QUESTION + NEXT_TO_BLANK * beside_blank, question)
        mentioned = tf.gather(tf.reshape(story_choices, [-1]), mentions)
        return {
            "story_ids": take_per_row(token_ids, story),
            "question_ids": take_per_row(token_ids, question),
            "story_marks": question_marks + CAPITALISED * features["story_capitals"],
            "question_marks": CAPITALISED * features["question_capitals"],
            "blank_position": blank,
            "mention_positions": pad_to_round_size(pad_rows(positions, examples, batch)),
            "mention_choices": pad_to_round_size(pad_rows(mentioned, examples, batch)),
            "choice_mask": features["choice_mask"],
            "subject_ids": take_per_row(token_ids, features["subjects"]),
            "relation_ids": features["relation_ids"][:, :, None],
            "object_ids": take_per_row(token_ids, features["objects"]),
            "fact_mask": tf.sign(self.drop_facts(features["facts"], seed, stream=1)),
            "seed": seed_input(features, seed),
        }

    def _token_ids(self, features: Features, seed: tf.Tensor | None) -> tf.Tensor:
        """Each word's row of the embedding. Unknown words take the unknown tokens in turn."""
        word_ids = features["word_ids"]
        count = vocabulary.UNKNOWN_COUNT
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
            turns = take_per_row(tf.argsort(draw(count, 3)), turns)
        return tf.where(unknown, vocabulary.FIRST_UNKNOWN + turns, word_ids)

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

    @staticmethod
    def _possible_choices(parsed: Parsed, story: tf.Tensor, choices: tf.Tensor) -> tf.Tensor:
        """1 for choices in the story. Of those that are one word, such as `King` and `king`,
        only the one spelled most often as in the story, or else the first."""

        def occurrences(tokens: tf.Tensor, sought: tf.Tensor) -> tf.Tensor:
            return tf.math.count_nonzero(tokens[:, None] == sought[..., None], 2, dtype=tf.int32)

        width = tf.shape(choices)[1]
        merit = occurrences(parsed.story, parsed.choices) * width - tf.range(width)
        beaten = (choices[:, None] == choices[..., None]) & (merit[:, None] > merit[..., None])
        possible = (choices > 0) & (occurrences(story, choices) > 0) & ~tf.reduce_any(beaten, 2)
        return tf.cast(possible, tf.int32)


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
