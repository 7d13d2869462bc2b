"""Bases for readers' layers and models."""

import inspect
import warnings
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

register = keras.saving.register_keras_serializable("commonsense_readers")


class Layer(keras.layers.Layer):
    """A layer that keeps each argument under its own name. Arguments may be layers too."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_jit = False  # Shapes depend on the data.

    def get_config(self) -> dict[str, Any]:
        names = inspect.signature(type(self)).parameters.keys() - {"kwargs"}
        own = {name: _serialized(getattr(self, name)) for name in names}
        return {"name": self.name, "trainable": self.trainable, **own}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Layer:
        restore = keras.saving.deserialize_keras_object
        return cls(**{name: restore(value) for name, value in config.items()})


def _serialized(value: Any) -> Any:
    if isinstance(value, list):
        return [_serialized(item) for item in value]
    config = keras.saving.serialize_keras_object(value)
    # Keras marks a layer as shared only on its second use, when the first has been copied.
    return config | {"shared_object_id": id(value)} if isinstance(value, keras.Layer) else config


class Inputs(dict[str, keras.KerasTensor]):
    """Makes each `keras.Input` when it is first used, so a model has only those that it needs.

    `shapes` leave out the batch. An input is int32 unless `dtypes` names it.
    """

    def __init__(self, shapes: Mapping[str, tuple[int | None, ...]], **dtypes: str) -> None:
        self._shapes, self._dtypes = shapes, dtypes

    def __missing__(self, name: str) -> keras.KerasTensor:
        dtype = self._dtypes.get(name, "int32")
        return self.setdefault(name, keras.Input(self._shapes[name], dtype=dtype, name=name))


def run_model(
    model: keras.Model, inputs: Mapping[str, tf.Tensor], training: bool = False
) -> dict[str, tf.Tensor]:
    """Calls the model on those of a featurizer's inputs that it takes."""
    return model({name: inputs[name] for name in model.input}, training=training)


def call_encoder(
    encoder: keras.Layer, inputs: Any, mask: Any, training: bool = False, **more: Any
) -> Any:
    """Calls any layer on `[sequences, time, width]`, with the mask if it takes one."""
    if "mask" not in inspect.signature(encoder.call).parameters:
        return encoder(inputs, training=training)
    # cuDNN refuses an empty row, so the first step always counts.
    first = keras.ops.ones_like(mask[:, :1])
    mask = keras.ops.concatenate([first, mask[:, 1:]], 1)
    with warnings.catch_warnings():
        # Keras honours the mask, and warns only that it does not pass it on.
        warnings.filterwarnings("ignore", "Layer .* was passed an input with a mask")
        return encoder(inputs, mask=mask, training=training, **more)


def encoder_width(encoder: keras.Layer, input_dim: int) -> int:
    """Builds an encoder, and gives the width of its outputs."""
    inputs = keras.KerasTensor((None, None, input_dim))
    return call_encoder(encoder, inputs, keras.KerasTensor((None, None), "bool")).shape[-1]
