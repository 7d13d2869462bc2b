"""What a model knows of words, and their pretrained vectors."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from data_utils.lexicon import gerunds, lemma_table, stop_words
from data_utils.sample import resolve_sample
from data_utils.vectors import Vectors, read_vectors
from reader_core.config import WordVectorConfig
from reader_core.text.tables import Table, array_field, strings

NO_VECTORS = Vectors([], np.zeros((0, 0), np.float32))


@dataclass(frozen=True, eq=False)
class Vocabulary(Table):
    """Fixed when a run begins. A reader's subclass adds any tables of its own."""

    words: np.ndarray = array_field(stored_as="vocabulary")
    relations: np.ndarray = array_field()
    """Those that the model was trained on."""
    # A run keeps its own copy of the lexicon, so that library updates cannot change it.
    lemma_forms: np.ndarray = array_field()
    lemmas: np.ndarray = array_field()
    stop_words: np.ndarray = array_field()

    @classmethod
    def english(cls) -> Self:
        """With the lexicon, and no words yet."""
        table = lemma_table()
        forms, lemmas, stops = map(strings, (table, table.values(), stop_words()))
        return cls(lemma_forms=forms, lemmas=lemmas, stop_words=stops)

    def with_gerunds(self) -> Self:
        """So that a fact about `baking` fits a question with `baked`."""
        table = dict(zip(self.lemma_forms, self.lemmas, strict=True)) | gerunds()
        return replace(self, lemma_forms=strings(table), lemmas=strings(table.values()))

    def lexicon(self) -> Vocabulary:
        return Vocabulary(
            lemma_forms=self.lemma_forms, lemmas=self.lemmas, stop_words=self.stop_words
        )


def pretrained_vectors(
    config: WordVectorConfig, words: Collection[str], lowercase: bool
) -> Vectors:
    if not config.vectors:
        return NO_VECTORS
    found = read_vectors(
        resolve_sample(config.vectors),
        words,
        dim=config.embedding_dim,
        general_words=config.general_words,
        lowercase=lowercase,
    )
    # No token holds white space, and some sources have entries that do.
    usable = [row for row, word in enumerate(found.words) if word.split() == [word]]
    return Vectors([found.words[row] for row in usable], found.matrix[usable])
