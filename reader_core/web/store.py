"""Keeps users' things in memory for a while, each under a key that nobody else can guess."""

import secrets
from typing import Protocol

import cachetools

from reader_core.web.limits import Limits, Refusal


class _Sized(Protocol):
    @property
    def size(self) -> int: ...


_SMALLEST_SIZE = 10_000


class Store[Item: _Sized]:
    """`field` and `gone` say where the page tells the user of a missing item, and how."""

    def __init__(self, limits: Limits, field: str, gone: str) -> None:
        def size(item: Item) -> int:
            return min(max(item.size, _SMALLEST_SIZE), limits.kept_bytes)

        self._items: cachetools.TTLCache[str, Item] = cachetools.TTLCache(
            limits.kept_bytes, limits.kept_seconds, getsizeof=size
        )
        self._field, self._gone = field, gone

    def add(self, item: Item) -> str:
        key = secrets.token_urlsafe()
        self._items[key] = item
        return key

    def find(self, key: object) -> Item:
        try:
            return self._items[str(key)]
        except KeyError:
            raise Refusal(404, self._gone, self._field) from None
