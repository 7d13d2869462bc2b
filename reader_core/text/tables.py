"""Records of NumPy arrays, which run folders store by name."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from command_line.errors import UserError

Arrays = dict[str, np.ndarray]


def strings(values: Iterable[str | bytes]) -> np.ndarray:
    """An array of strings, none of which holds a line end."""
    return np.array([v.decode() if isinstance(v, bytes) else v for v in values], dtype=object)


def array_field(stored_as: str = "", optional: bool = False) -> Any:
    """A field of a `Table`, empty unless it is given. Runs of format 1 may lack an optional one."""
    metadata = {"name": stored_as, "optional": optional}
    return dataclasses.field(default_factory=lambda: strings([]), metadata=metadata)


@dataclasses.dataclass(frozen=True, eq=False)
class Table:
    def arrays(self) -> Arrays:
        return {
            _stored_name(field): getattr(self, field.name) for field in dataclasses.fields(self)
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], source: object = "") -> Self:
        values = {}
        for field in dataclasses.fields(cls):
            if _stored_name(field) in arrays:
                values[field.name] = arrays[_stored_name(field)]
            elif not field.metadata.get("optional"):
                raise UserError(f"{source} lacks the table {_stored_name(field)}")
        return cls(**values)


def _stored_name(field: dataclasses.Field) -> str:
    return field.metadata.get("name") or field.name
