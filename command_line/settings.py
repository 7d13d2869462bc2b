"""Settings as frozen dataclasses, so that a name, default and help are written once."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from command_line.errors import UserError


def setting(
    default: Any,
    help: str,
    *,
    choices: Sequence[str] | None = None,
    minimum: float | None = None,
    below: float | None = None,
) -> Any:
    """A dataclass field that is also a flag. A tuple default makes a flag that may repeat."""
    return dataclasses.field(
        default=default,
        metadata={"help": help, "choices": choices, "minimum": minimum, "below": below},
    )


def check_settings(settings: Any) -> None:
    """Refuses values outside a field's choices or range."""
    for field in dataclasses.fields(settings):
        value = getattr(settings, field.name)
        choices, minimum, below = (field.metadata[key] for key in ("choices", "minimum", "below"))
        if choices is not None and value not in choices:
            raise UserError(f"--{field.name}={value} must be one of: {', '.join(choices)}")
        if isinstance(value, float) and not math.isfinite(value):
            raise UserError(f"--{field.name}={value} must be a finite number")
        if minimum is not None and value < minimum:
            raise UserError(f"--{field.name}={value} must be at least {minimum}")
        if below is not None and value >= below:
            raise UserError(f"--{field.name}={value} must be below {below}")


def inherit(owner: Any, name: str, default: Any) -> Any:
    """Another dataclass's setting, with its help and range, under a new default."""
    (field,) = (field for field in dataclasses.fields(owner) if field.name == name)
    return dataclasses.field(default=default, metadata=field.metadata)
