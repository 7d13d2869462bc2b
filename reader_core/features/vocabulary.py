"""Pretrained vectors, and moving rows between embedding tables by what they stand for."""

from collections.abc import Collection, Sequence

import keras
import numpy as np

from data_utils.sample import resolve_sample
from data_utils.vectors import Vectors, read_vectors
from reader_core.config import TrainingConfig


def pretrained_vectors(config: TrainingConfig, words: Collection[str], lowercase: bool) -> Vectors:
    if not config.vectors:
        return Vectors([], np.zeros((0, config.embedding_dim), np.float32))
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


def table_of(layer: keras.layers.Layer) -> np.ndarray:
    """An embedding layer's table: its weights whose names end in `table`, end to end."""
    return np.concatenate([weight.numpy() for weight in _table_parts(layer)])


def assign_rows(
    layer: keras.layers.Layer,
    labels: np.ndarray,
    source_labels: Sequence[str] | np.ndarray,
    source_rows: np.ndarray,
) -> None:
    """Overwrites the rows whose labels the source has."""
    source_of = {label: row for row, label in enumerate(source_labels)}
    sources = np.array([source_of.get(label, -1) for label in labels], np.int64)
    table = table_of(layer)
    table[sources >= 0] = source_rows[sources[sources >= 0]]
    for weight in _table_parts(layer):
        weight.assign(table[: weight.shape[0]])
        table = table[weight.shape[0] :]


def _table_parts(layer: keras.layers.Layer) -> list[keras.Variable]:
    return [weight for weight in layer.weights if weight.name.endswith("table")]
