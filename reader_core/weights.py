"""A model's weights by stable names, and where a new model's first weights come from."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from command_line.errors import UserError
from reader_core.arrays import Arrays
from reader_core.features.vocabulary import assign_rows, table_of


def named_weights(model: keras.Model, trainable: bool | None = None) -> dict[str, keras.Variable]:
    return {
        f"{layer.name}.{number}.{weight.name}": weight
        for layer in model.layers
        for number, weight in enumerate(layer.weights)
        if trainable in (None, weight.trainable)
    }


def values_of(variables: Mapping[str, Any]) -> Arrays:
    return {name: variable.numpy() for name, variable in variables.items()}


def assign_all(variables: Mapping[str, Any], values: Arrays, source: object) -> None:
    for name, variable in variables.items():
        if name not in values or values[name].shape != tuple(variable.shape):
            raise UserError(f"{source}: the weight {name} does not fit the model's settings")
        variable.assign(values[name].astype(np.float32, copy=False))


def transfer_weights(
    source: keras.Model,
    source_labels: Mapping[str, np.ndarray],
    target: keras.Model,
    target_labels: Mapping[str, np.ndarray],
) -> None:
    """Copies a model's weights into one of the same shape, whose vocabularies may differ."""
    values, variables = values_of(named_weights(source)), named_weights(target)
    if different := sorted(values.keys() ^ variables.keys()):
        raise UserError(f"--init_from: only one of the two models has the weight {different[0]}")
    for layer in target.layers:
        if layer.name in target_labels:
            table = table_of(source.get_layer(layer.name))
            if table.shape[1] != table_of(layer).shape[1]:
                raise UserError(f"--init_from: its {layer.name} is {table.shape[1]} wide")
            assign_rows(layer, target_labels[layer.name], source_labels[layer.name], table)
    others = {name: weight for name, weight in variables.items() if not name.endswith("table")}
    assign_all(others, values, "--init_from")
