"""Picks the pretrained word vectors that a model needs, at the width it needs."""

import heapq
import itertools
import logging
import reprlib
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from command_line.errors import UserError
from data_utils.files import digest
from data_utils.formats.spacy_vectors import SpacyVectors
from data_utils.formats.text_vectors import TextVectors
from data_utils.spacy_pipeline import pipeline_digest

logger = logging.getLogger(__name__)

_SPACY_PREFIX = "spacy:"
_WORDS_TO_FIT_PCA = 20_000
_WORDS_TO_JUDGE_ORDER = 200
_SHARE_ASCENDING_IF_SORTED = 0.75
_CASINGS_OF_A_WORD = 3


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
    is_wider = source.width > dim
    top = list(itertools.islice(entries, _WORDS_TO_FIT_PCA if is_wider else _WORDS_TO_JUDGE_ORDER))
    if not top:
        raise UserError(f"{spec}: there are no vectors in it")
    # Parsed even when not needed, so that a file of something else is refused at once.
    sample = np.stack([source.vector(key) for _, key in (top if is_wider else top[:1])])
    if source.width < dim:
        raise UserError(f"{spec}: its vectors are {source.width} wide, but {dim} are needed")
    reduce = _fit_pca(sample, dim) if is_wider else np.asarray

    wanted = {word.lower() for word in words} if lowercase else set(words)
    entries = itertools.chain(top, entries)
    if general_words and not _is_in_frequency_order([w for w, _ in top[:_WORDS_TO_JUDGE_ORDER]]):
        logger.info("%s is not in order of frequency; its words are ranked by wordfreq", spec)
        entries = _by_frequency(entries, wanted, general_words)
    keys = _select(entries, wanted, general_words, lowercase)
    _report_coverage(spec, wanted, keys, [word for word, _ in top[:5]])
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


def _is_in_frequency_order(first_words: list[str]) -> bool:
    """Any English source in that order has `the` near its top, and is not alphabetical."""
    ascending = sum(a < b for a, b in itertools.pairwise(first_words))
    is_sorted = ascending > _SHARE_ASCENDING_IF_SORTED * (len(first_words) - 1)
    return not is_sorted and not {"the", "The"}.isdisjoint(first_words)


def _by_frequency[Key](
    entries: Iterable[tuple[str, Key]], wanted: set[str], general_words: int
) -> list[tuple[str, Key]]:
    """The entries that may be needed, most frequent in English first."""
    import wordfreq

    frequencies = wordfreq.get_frequency_dict("en")
    kept = []

    def others() -> Iterator[tuple[str, Key]]:
        for entry in entries:
            if entry[0] in wanted or entry[0].lower() in wanted:
                kept.append(entry)
            else:
                yield entry

    def frequency(entry: tuple[str, Key]) -> float:
        return frequencies.get(entry[0].lower(), 0.0)

    general = heapq.nlargest(_CASINGS_OF_A_WORD * general_words, others(), frequency)
    return sorted(kept + general, key=frequency, reverse=True)


def _report_coverage(
    spec: str, wanted: set[str], found: Collection[str], first_words: list[str]
) -> None:
    if not wanted:
        return
    covered = len(wanted.intersection(found))
    if not covered:
        raise UserError(
            f"{spec}: it has a vector for none of the data's {len(wanted):,} words; "
            f"its own words begin with {reprlib.repr(first_words)}"
        )
    share = covered / len(wanted)
    logger.info("%s: vectors for %d of %d words (%.0f%%)", spec, covered, len(wanted), 100 * share)


def _select[Key](
    entries: Iterable[tuple[str, Key]], wanted: set[str], general_words: int, lowercase: bool
) -> dict[str, Key]:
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
