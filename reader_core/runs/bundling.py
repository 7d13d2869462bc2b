"""Shrinks a run to the model that a reader's package ships."""

import dataclasses
from pathlib import Path

import numpy as np

from reader_core.reader import Reader
from reader_core.runs.arrays import load_arrays
from reader_core.runs.folder import RunFolder
from reader_core.runs.opening import open_runs
from reader_core.runs.weights import from_format_1, stored_weights, variable_ids
from reader_core.text.tables import Arrays

_LARGE_TABLE = 100_000


def bundle(reader: Reader, path: Path, output: Path, fineness: int) -> None:
    """Copies a run without its facts and training state, and with its weights rounded."""
    source, target = RunFolder(reader, path), RunFolder(reader, output)
    target.check_free()
    (run,) = open_runs(reader, [path], reader.options_type(facts="none"), stored_only=True)
    embedded = variable_ids(reader.embeddings(run.config, run.vocabulary, run.model))
    tables = {name for name, w in stored_weights(reader, run.model).items() if id(w) in embedded}

    def rounded(file: Path) -> Arrays:
        weights = from_format_1(load_arrays(file))
        return {name: _round(weights[name], name in tables, fineness) for name in weights}

    target.create(
        dataclasses.replace(run.config, **reader.bundled_settings),
        run.vocabulary.arrays(),
        run.facts.arrays(),
        rounded(source.frozen_file),
        source.description()["inputs"],
        best=rounded(source.best_file),
        compress=True,
    )


def _round(values: np.ndarray, is_table: bool, fineness: int) -> np.ndarray:
    """Half precision. A large table goes on a coarser grid, which compresses far better."""
    if is_table and values.size > _LARGE_TABLE:
        _, exponents = np.frexp(values.std(1, keepdims=True) / fineness)
        steps = 2.0 ** (exponents - 1)
        values = np.round(values / steps) * steps + 0.0  # No -0, which is one more symbol.
    return values.astype(np.float16) if values.ndim and values.dtype.kind == "f" else values
