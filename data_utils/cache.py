"""Where derived data is kept, and how a file is written whole or not at all."""

import contextlib
import hashlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path

import platformdirs

CACHE_VARIABLE = "COMMONSENSE_READERS_CACHE"


def cache_dir() -> Path:
    """The cache folder, created if need be. Anything in it may be deleted."""
    folder = os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("commonsense-readers")
    path = Path(folder).expanduser()
    path.mkdir(parents=True, exist_ok=True)
    return path


def cache_key(*parts: object) -> str:
    """A digest of the parts' `repr`, which must be the same in every process (so no sets)."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=16).hexdigest()


@contextlib.contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a path to write a file to, which becomes `path` only if the block succeeds."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    # Writers such as NumPy and Keras go by the suffix, so it stays last.
    temporary = target.with_name(f".partial-{uuid.uuid4().hex[:8]}-{target.name}")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
