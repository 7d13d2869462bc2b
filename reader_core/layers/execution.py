"""How layers run. The core sets this around a model's call, so no model has to pass it on."""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any, NamedTuple

import tensorflow as tf


class Execution(NamedTuple):
    precision: str = "float32"
    """Of matrix products. Weights, and what passes between layers, stay float32."""
    recurrence: str = "auto"
    one_question: bool = False
    """With so few rows an op's overhead outweighs its work, so XLA may compile loops."""
    loading: bool = False
    """A run's weights will replace the first ones, so a large table need not draw any."""


_CURRENT = contextvars.ContextVar("execution", default=Execution())  # noqa: B039  (immutable)


@contextlib.contextmanager
def executing(**changes: Any) -> Iterator[None]:
    """Holds for layers that are called, or traced, inside the block."""
    token = _CURRENT.set(_CURRENT.get()._replace(**changes))
    try:
        yield
    finally:
        _CURRENT.reset(token)


def execution() -> Execution:
    return _CURRENT.get()


def product_dtype() -> tf.DType:
    return tf.as_dtype(_CURRENT.get().precision)
