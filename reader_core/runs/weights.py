"""A model's weights by stable names."""

import collections
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import keras

from command_line.errors import UserError
from reader_core.reader import EmbeddingRows, Reader
from reader_core.runs.arrays import load_arrays
from reader_core.text.tables import Arrays


def named_weights(model: keras.Model) -> dict[str, keras.Variable]:
    """As `LAYER.NUMBER.WEIGHT`, where the layer is the outermost one that built the weight."""
    counts: collections.Counter[str] = collections.Counter()
    named = {}
    for weight in model.weights:
        layer = weight.path.partition("/")[0]
        named[f"{layer}.{counts[layer]}.{weight.name}"] = weight
        counts[layer] += 1
    return named


def stored_weights(reader: Reader, model: keras.Model) -> dict[str, keras.Variable]:
    """Those that a run keeps, by names that are the same in every process."""
    weights = {name: w for name, w in named_weights(model).items() if reader.stores(w)}
    # Keras numbers unnamed layers from the start of the process, so these count from 1 instead.
    numbered = {re.fullmatch(r"(.*?)(?:_(\d+))?", name.split(".")[0]) for name in weights}
    kinds = collections.defaultdict(set)
    for match in filter(None, numbered):
        kinds[match[1]].add((int(match[2] or 0), match[0]))
    layers = {
        layer: kind if rank == 1 else f"{kind}_{rank}"
        for kind, found in kinds.items()
        for rank, (_, layer) in enumerate(sorted(found), 1)
    }
    return {re.sub(r"^[^.]*", lambda m: layers[m[0]], name): w for name, w in weights.items()}


def load_weights(*paths: Path) -> Arrays:
    """Later files win. Format 1 wrote the 1 of a first layer, as in `passage_1.0.kernel`."""
    files = map(load_arrays, paths)
    return {name.replace("_1.", "."): file[name] for file in files for name in file}


def values_of(variables: Mapping[str, Any]) -> Arrays:
    return {name: variable.numpy() for name, variable in variables.items()}


def assign_all(variables: Mapping[str, Any], values: Arrays, source: object) -> None:
    for name, variable in variables.items():
        if name not in values or values[name].shape != tuple(variable.shape):
            raise UserError(
                f"{source}: the weight {name} does not fit the model's settings or its code"
            )
        dtype = keras.backend.standardize_dtype(variable.dtype)
        variable.assign(values[name].astype(dtype, copy=False))


def variable_ids(embeddings: Iterable[EmbeddingRows]) -> set[int]:
    return {id(variable) for embedding in embeddings for variable in embedding.variables}
