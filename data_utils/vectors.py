"""Picks the pretrained word vectors that a model needs, at the width it needs."""

import itertools
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from command_line.errors import UserError
from data_utils.files import digest
from data_utils.formats.spacy_vectors import SpacyVectors
from data_utils.formats.text_vectors import TextVectors
from data_utils.spacy_pipeline import pipeline_digest

_SPACY_PREFIX = "spacy:"
_WORDS_TO_FIT_PCA = 20_000

Key = TypeVar("Key")


class Vectors(NamedTuple):
    words: list[str]
    """Most frequent first."""
    matrix: np.ndarray
    """float32, `[len(words), dim]`."""


def read_vectors(
    spec: str,
    words: Collection[str],
    *,
    dim: int,
    general_words: int = 0,
    lowercase: bool = False,
) -> Vectors:
    """Vectors for those of `words` that the source has, and for its most frequent words.

    `spec` is a GloVe or word2vec text file, or `spacy:NAME_OR_PATH`. With `lowercase`, a word that
    has no lower-case entry takes the vector of its most frequent cased form.
    """
    source: Any = (
        SpacyVectors(spec.removeprefix(_SPACY_PREFIX))
        if spec.startswith(_SPACY_PREFIX)
        else TextVectors(spec)
    )
    entries = source.entries()
    top = list(itertools.islice(entries, _WORDS_TO_FIT_PCA if source.width > dim else 1))
    if not top:
        raise UserError(f"{spec}: there are no vectors in it")
    # Parsed even when not needed, so that a file of something else is refused at once.
    sample = np.stack([source.vector(key) for _, key in top])
    if source.width < dim:
        raise UserError(f"{spec}: its vectors are {source.width} wide, but {dim} are needed")
    reduce = _fit_pca(sample, dim) if source.width > dim else np.asarray

    keys = _select(itertools.chain(top, entries), words, general_words, lowercase)
    matrix = np.empty((len(keys), dim), np.float32)
    # Row by row, so that not even rounding depends on which other words were asked for.
    for row, key in enumerate(keys.values()):
        matrix[row] = reduce(source.vector(key))
    return Vectors(list(keys), matrix)


def vectors_digest(spec: str) -> str:
    """A hash that changes when the vectors behind `spec` do."""
    if spec.startswith(_SPACY_PREFIX):
        return pipeline_digest(spec.removeprefix(_SPACY_PREFIX))
    return digest(spec)


def _select(
    entries: Iterable[tuple[str, Key]], words: Collection[str], general_words: int, lowercase: bool
) -> dict[str, Key]:
    wanted = {word.lower() for word in words} if lowercase else set(words)
    keys: dict[str, Key] = {}
    matched_exactly: set[str] = set()
    for written, key in entries:
        word = written.lower() if lowercase else written
        if word not in keys:
            if not word or (word not in wanted and len(keys) >= general_words):
                continue
        elif word != written or word in matched_exactly:
            continue
        keys[word] = key
        if word == written:
            matched_exactly.add(word)
    return keys


def _fit_pca(sample: np.ndarray, dim: int) -> Callable[[np.ndarray], np.ndarray]:
    mean = sample.mean(axis=0, dtype=np.float64)
    centred = sample - mean
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1][:, :dim]
    # An eigenvector's sign is arbitrary, and differs between linear algebra libraries.
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(dim)])
    return lambda vector: (vector - mean) @ axes
