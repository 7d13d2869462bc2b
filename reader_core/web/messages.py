"""Reads requests' bodies within the limits, and writes replies."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from reader_core.web.limits import Limits, Refusal, busy

# ASCII, because a bad row of a sheet may hold text that UTF-8 cannot encode.
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode
_STATUS_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Bodies:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._held_bytes = 0

    @contextlib.asynccontextmanager
    async def hold(self, request: Request, most_bytes: int) -> AsyncIterator[bytearray]:
        """The body, which counts as held until the block ends. The block's time is limited."""
        if int(request.headers.get("content-length", 0)) > most_bytes:
            raise _too_large(most_bytes)
        body = bytearray()
        try:
            await self._read(request, body, most_bytes)
            async with in_time(self._limits):
                yield body
        finally:
            self._held_bytes -= len(body)

    async def _read(self, request: Request, body: bytearray, most_bytes: int) -> None:
        try:
            async with asyncio.timeout(self._limits.body_seconds):
                async for piece in request.stream():
                    if len(body) + len(piece) > most_bytes:
                        raise _too_large(most_bytes)
                    if self._held_bytes + len(piece) > self._limits.held_bytes:
                        raise busy()
                    body += piece
                    self._held_bytes += len(piece)
        except TimeoutError, ClientDisconnect:
            seconds = self._limits.body_seconds
            raise Refusal(408, f"the request did not arrive whole in {seconds:g} s") from None


@contextlib.asynccontextmanager
async def in_time(limits: Limits) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(limits.seconds):
            yield
    except TimeoutError:
        message = f"there was no answer within the limit of {limits.seconds:g} s; send less at once"
        raise Refusal(504, message) from None


def json_object(body: bytearray) -> dict[str, Any]:
    try:
        content = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise Refusal(400, f"the body is not JSON: {error}") from None
    if not isinstance(content, dict):
        raise Refusal(400, "the body must be a JSON object")
    return content


def json_reply(content: Any) -> Response:
    return Response(_encode(content), media_type="application/json")


def refusal_reply(refusal: Refusal) -> Response:
    content = {"error": str(refusal)} | ({"field": refusal.field} if refusal.field else {})
    headers = _STATUS_HEADERS.get(refusal.status)
    return Response(_encode(content), refusal.status, headers, "application/json")


def _too_large(most_bytes: int) -> Refusal:
    return Refusal(413, f"that is over the limit of {most_bytes / 1e6:g} MB; split it")
