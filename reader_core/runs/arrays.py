"""Named arrays on disk: `.npz` files that hold no pickle and are written whole or not at all."""

import hashlib
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from command_line.errors import UserError
from reader_core.files import writing
from reader_core.text.tables import Arrays

_TEXT_SUFFIX = ".lines"


class DamagedFile(UserError):
    """A file of arrays that cannot be read."""


def save_arrays(path: Path, arrays: Mapping[str, np.ndarray], compress: bool = False) -> None:
    stored = dict(_encode(name, array) for name, array in arrays.items())
    with writing(path, ". What was saved before is intact.") as temporary:
        (np.savez_compressed if compress else np.savez)(temporary, allow_pickle=False, **stored)


def load_arrays(path: Path) -> Arrays:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            return dict(_decode(name, stored[name]) for name in stored.files)
    except (ValueError, EOFError, OSError, zipfile.BadZipFile, zlib.error) as error:
        raise DamagedFile(f"{path} is missing, cut short or damaged ({error})") from None


def arrays_digest(*groups: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for arrays in groups:
        for name, array in sorted(_encode(*item) for item in arrays.items()):
            digest.update(f"{name} {array.dtype} {array.shape}".encode())
            digest.update(array.tobytes())
    return digest.hexdigest()[:32]


def _encode(name: str, array: np.ndarray) -> tuple[str, np.ndarray]:
    if array.dtype != object:
        return name, array
    return name + _TEXT_SUFFIX, np.frombuffer("\n".join([*array, ""]).encode(), np.uint8)


def _decode(name: str, array: np.ndarray) -> tuple[str, np.ndarray]:
    if not name.endswith(_TEXT_SUFFIX):
        return name, array
    lines = array.tobytes().decode().split("\n")
    return name.removesuffix(_TEXT_SUFFIX), np.array(lines[:-1], object)
