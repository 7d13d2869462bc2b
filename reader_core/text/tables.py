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


def array_field(stored_as: str = "") -> Any:
    """A field of a `Table`, empty unless it is given."""
    return dataclasses.field(default_factory=lambda: strings([]), metadata={"name": stored_as})


@dataclasses.dataclass(frozen=True, eq=False)
class Table:
    def arrays(self) -> Arrays:
        return {stored: getattr(self, name) for name, stored in self._stored_names().items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], source: object = "") -> Self:
        try:
            return cls(**{name: arrays[stored] for name, stored in cls._stored_names().items()})
        except KeyError as error:
            raise UserError(f"{source} lacks the table {error}") from None

    @classmethod
    def _stored_names(cls) -> dict[str, str]:
        return {f.name: f.metadata.get("name") or f.name for f in dataclasses.fields(cls)}
