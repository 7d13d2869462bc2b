"""A table of strings on disk that survives a kill and is shared between processes."""

import contextlib
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

from command_line.errors import UserError

_LOCK_WAIT_SECONDS = 600


class TextCache:
    """Strings by key. Each `put` is one transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value TEXT)")

    def get(self, key: str) -> str | None:
        rows = self._connection.execute("SELECT value FROM entries WHERE key = ?", (key,))
        return next((value for (value,) in rows.fetchall()), None)

    def put(self, entries: Iterable[tuple[str, str]]) -> None:
        with self._connection:
            self._connection.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?)", entries)

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Lets many calls of `get` share one file lock, which costs more than a look-up."""
        with self._connection:
            self._connection.execute("BEGIN")
            yield


@contextlib.contextmanager
def open_text_cache(path: Path | None) -> Iterator[TextCache]:
    """The cache at `path`, or one in memory for `None`."""
    try:
        connection = sqlite3.connect(path or ":memory:", timeout=_LOCK_WAIT_SECONDS)
        with contextlib.closing(connection):
            yield TextCache(connection)
    except sqlite3.DatabaseError as error:
        raise UserError(f"cannot use the cache {path}: {error}; it is safe to delete") from None
