"""A question, its passage and the facts to a prompt's tokens, retrieval included."""

import dataclasses
import json
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from data_utils.records import BLANK_PATTERN, LOOSE_BLANK_PATTERN, Question
from data_utils.vectors import Vectors
from openbook_tf import prompt
from openbook_tf.backbone import find_backbone
from openbook_tf.config import Config
from openbook_tf.pieces import Pieces, PieceTokenizer, PieceVocabulary, respellings
from openbook_tf.prompt import Tokens
from openbook_tf.segments import PADDING
from openbook_tf.selection import best_that_fit, facts_from_index, passage_tokens_to_read
from reader_core.layers.indexing import count_by, pad_rows
from reader_core.text.facts import ALL_FACTS, NO_FACT
from reader_core.text.featurizer import UNKNOWN_WORDS, Encoded, Features, Featurizer
from reader_core.text.sentence_index import (
    Query,
    SentenceIndex,
    SentenceSearch,
    Terms,
    relevance,
    with_passage,
)
from reader_core.text.tables import strings
from reader_core.text.texts import (
    FIRST_CHOICE,
    PASSAGE,
    QUESTION,
    Problem,
    Texts,
    choice_mask,
    first_problem,
    length_problems,
    own_facts,
    screen,
)
from reader_core.text.tokenizer import split
from reader_core.text.vocabulary import NO_VECTORS

MAX_ASKED_TOKENS = 1500
"""For a question and its choices together, since attention's memory grows with their square."""

_MOST_LABEL_TOKENS = 256
"""Room for a prompt's fixed words, and for a bullet before each choice."""
_OWN_FACT_PRIORITY = 1000.0
"""Added to a score, so that a question's own facts go before the index's."""


class PromptFeaturizer(Featurizer):
    axes = {  # noqa: RUF012
        **dict.fromkeys(prompt.Prompt._fields, ("passage",)),
        "facts": ("facts",),
        "target_ids": ("targets",),
        "target_choices": ("targets",),
        "choice_mask": ("choices",),
    }
    vocabulary_type = PieceVocabulary
    fact_index_type = SentenceIndex

    def __init__(self, config: Config, vocabulary: PieceVocabulary, facts: SentenceIndex) -> None:
        super().__init__(config, vocabulary, facts)
        self._tokenize = PieceTokenizer(vocabulary)
        self._terms = Terms(vocabulary)
        self._search = SentenceSearch(facts)

    @classmethod
    def build_vocabulary(
        cls,
        config: Config,
        questions: Sequence[Question],
        facts: object,
        inherited: PieceVocabulary,
    ) -> tuple[PieceVocabulary, Vectors]:
        backbone = find_backbone(config.backbone)
        if inherited.backbone_digest.size:
            backbone.check_digest(inherited.backbone_digest[0])
        model = backbone.tokenizer_model()
        characters, spellings = respellings(model)
        vocabulary = dataclasses.replace(
            inherited,
            sentencepiece_model=np.frombuffer(model, np.uint8),
            backbone_digest=strings([backbone.digest]),
            architecture=strings([json.dumps(backbone.architecture)]),
            characters=characters,
            spellings=spellings,
        )
        return vocabulary, NO_VECTORS

    @classmethod
    def outside_inputs(cls, config: Config) -> dict[str, str]:
        return {"backbone": find_backbone(config.backbone).digest}

    def encode(self, texts: Texts, left_out: tf.Tensor, annotated: bool) -> Encoded:
        texts, problems = screen(texts)
        texts = texts._replace(strings=_single_spaced(texts.strings))
        _, sources = split(tf.reshape(texts.strings, [-1]))
        lengths = tf.reshape(count_by(sources, tf.size(texts.strings)), tf.shape(texts.strings))
        errors = first_problem([*problems, *length_problems(lengths, texts, needs_passage=False)])
        texts = _emptied(texts, errors)
        more_problems, refusals = self._token_problems(texts)
        errors = first_problem([(errors != "", errors), *more_problems])
        texts = _emptied(texts, errors)

        config = self.config
        room = config.passage_tokens + config.fact_tokens + MAX_ASKED_TOKENS + _MOST_LABEL_TOKENS
        names = [name for name in self.axes if name != "choice_mask"]

        def encode_example(example: tuple[tf.Tensor, ...]) -> tuple[Features, Features]:
            features = self._example(*example)
            sizes = {self.axes[name][0]: tf.size(features[name]) for name in names}
            return {
                n: tf.pad(features[n], [[0, room - tf.size(features[n])]]) for n in names
            }, sizes

        features, sizes = tf.map_fn(
            encode_example,
            (texts.strings, texts.choice_counts, _single_spaced(own_facts(texts)), left_out),
            fn_output_signature=(
                dict.fromkeys(names, tf.TensorSpec([room], tf.int32)),
                {self.axes[name][0]: tf.TensorSpec([], tf.int32) for name in names},
            ),
            parallel_iterations=1,
        )
        features = {n: features[n][:, : tf.reduce_max(sizes[self.axes[n][0]])] for n in names}
        features["choice_mask"] = tf.cast(choice_mask(texts), tf.int32)
        words, rows = split(texts.strings[:, PASSAGE])
        tokens = {"passage": pad_rows(words, rows, tf.size(errors))}
        return Encoded(
            features, {**sizes, "choices": texts.choice_counts}, errors, tokens, refusals
        )

    def model_inputs(self, features: Features, seed: tf.Tensor | None = None) -> Features:
        if seed is None or not self.config.fact_dropout:
            return features
        dropped = tf.pad(self.drop_facts(features["facts"], seed, 1) == NO_FACT, [[0, 0], [1, 0]])
        hidden = tf.gather(dropped, features["token_facts"], batch_dims=1)
        return {**features, "segments": tf.where(hidden, PADDING, features["segments"])}

    def _token_problems(self, texts: Texts) -> tuple[list[Problem], tf.Tensor]:
        """What cannot be read once it is in tokens, and each example's reason to refuse it."""
        asked = texts.strings[:, QUESTION:]
        shape, count = tf.shape(asked), tf.size(asked)
        pieces = self._tokenize(tf.reshape(asked, [-1]))
        too_long = tf.reduce_sum(tf.reshape(pieces.lengths, shape), 1) > MAX_ASKED_TOKENS
        spelled = tf.strings.as_string(pieces.ids)
        readings = tf.strings.unsorted_segment_join(spelled, pieces.sources, count, " ")
        readings, choices = tf.reshape(readings, shape)[:, 1:], asked[:, 1:]
        alike = (readings[:, None] == readings[:, :, None]) & (
            choices[:, None] != choices[:, :, None]
        )
        is_foreign = tf.strings.regex_full_match(
            asked[:, 0], r"\P{Latin}*[^\PL\p{Latin}\p{Greek}]\P{Latin}*"
        )
        refusals = [
            (is_foreign, UNKNOWN_WORDS),
            (
                tf.reduce_any(alike, [1, 2]),
                "two choices differ only in characters that the model cannot read",
            ),
        ]
        message = f"the question and its choices are over the limit of {MAX_ASKED_TOKENS:,} tokens"
        return [(too_long, message)], first_problem(refusals)

    def _example(
        self, strings: tf.Tensor, choice_count: tf.Tensor, own: tf.Tensor, left_out: tf.Tensor
    ) -> Features:
        # In an order of their own, so that not even rounding depends on the order given.
        choices = strings[FIRST_CHOICE : FIRST_CHOICE + choice_count]
        order = tf.math.top_k(tf.strings.to_hash_bucket_fast(choices, 2**62), choice_count).indices
        choices = tf.gather(choices, order)
        question = _with_plain_blanks(strings[QUESTION])

        passage, query = self._passage(strings[PASSAGE], self._terms.query(question, choices))
        numbers, facts = self._facts(own, query, left_out)
        asking = tf.strings.join([prompt.QUESTION_LABEL, question, prompt.OPTIONS_LABEL], " ")
        options = self._tokenize(tf.strings.join([prompt.BULLET, choices], " "))
        laid_out = prompt.lay_out(passage, facts, self._tokenize(asking[None]).ids, options)
        targets = prompt.targets_of(self._tokenize(choices))
        return {
            **laid_out._asdict(),
            "facts": tf.concat([numbers, [NO_FACT]], 0),
            "target_ids": targets.ids,
            "target_choices": tf.gather(order, targets.sources - 1) + 1,
        }

    def _passage(self, text: tf.Tensor, query: Query) -> tuple[Tokens, Query]:
        """The tokens to read, and the query with their terms added."""
        words, _ = split(text[None])
        pieces, (terms, holders) = self._tokenize(words), self._terms(words)
        budget = self.config.passage_tokens
        read = passage_tokens_to_read(words, pieces, (terms, holders), query, budget)
        ids, sources = _where(read, pieces.ids, pieces.sources)
        (terms,) = _where(tf.gather(count_by(sources, tf.size(words)), holders) > 0, terms)
        return Tokens(ids, sources + 1), with_passage(query, terms)

    def _facts(self, own: tf.Tensor, query: Query, left_out: tf.Tensor) -> tuple[tf.Tensor, Tokens]:
        """The numbers of the facts to read, and their tokens. Nothing replaces one left out."""
        config = self.config
        own, own_numbers = _where(own != "", own, self.fact_count + 1 + tf.range(tf.size(own)))
        own_scores = _OWN_FACT_PRIORITY + relevance(query, *self._terms(own), tf.size(own))
        found, scores = facts_from_index(self._search, self.fact_count, query, config.num_facts)
        numbers = tf.concat([own_numbers, found], 0)
        sentences = tf.concat([own, _single_spaced(self._search.sentences(found))], 0)
        pieces = self._tokenize(tf.strings.regex_replace(sentences, r"""[^.!?;"'”’]$""", r"\0."))
        sizes = tf.minimum(pieces.lengths, config.fact_tokens)
        read = best_that_fit(tf.concat([own_scores, scores], 0), sizes, config.fact_tokens)
        read &= (numbers != left_out) & (left_out != ALL_FACTS)
        return _where(read, numbers)[0], self._labelled(pieces, read)

    def _labelled(self, facts: Pieces, read: tf.Tensor) -> Tokens:
        """The tokens of the facts that are `read`, after their label if there are any."""
        slots = tf.gather(tf.cumsum(tf.cast(read, tf.int32)), facts.sources)
        kept = _where(tf.gather(read, facts.sources), facts.ids, slots)
        ids, slots = (values[: self.config.fact_tokens] for values in kept)
        label = self._tokenize(tf.where(tf.size(ids) > 0, [prompt.FACTS_LABEL], [""])).ids
        return Tokens(tf.concat([label, ids], 0), tf.concat([tf.zeros_like(label), slots], 0))


def _single_spaced(texts: tf.Tensor) -> tf.Tensor:
    visible = tf.strings.regex_replace(texts, r"\p{Cf}", "")
    return tf.strings.strip(tf.strings.regex_replace(visible, r"[\p{Cc}\p{Z}]+", " "))


def _with_plain_blanks(question: tf.Tensor) -> tf.Tensor:
    """A loose spelling, such as `...`, counts only in a statement that has no other blank."""
    plain = tf.strings.regex_replace(question, BLANK_PATTERN, prompt.BLANK)
    is_settled = tf.strings.regex_full_match(plain, rf".*({prompt.BLANK}|\?).*")
    return tf.where(
        is_settled, plain, tf.strings.regex_replace(plain, LOOSE_BLANK_PATTERN, f" {prompt.BLANK} ")
    )


def _emptied(texts: Texts, errors: tf.Tensor) -> Texts:
    """Examples with an error then cost the model next to nothing."""
    bad = errors != ""
    strings, facts = tf.where(bad[:, None], "", texts.strings), tf.where(bad, "", texts.facts)
    return Texts(strings, tf.where(bad, 1, texts.choice_counts), facts, errors)


def _where(mask: tf.Tensor, *vectors: tf.Tensor) -> list[tf.Tensor]:
    places = tf.where(mask)[:, 0]
    return [tf.gather(vector, places) for vector in vectors]
