"""Who may use the server. Any web page that the user has open can send requests to loopback."""

import functools
import hmac
import ipaddress
import re
from collections.abc import Collection

from starlette.types import ASGIApp, Receive, Scope, Send

from command_line.errors import UserError
from reader_core.inference.client import TOKEN_VARIABLE
from reader_core.web.limits import Refusal
from reader_core.web.messages import refusal_reply

_TOKEN = re.compile(r"[!-~]{16,}")
_HOST_HEADER = re.compile(r"(?:\[([^\]]+)\]|([^:]+))(?::\d+)?")


class Access:
    """The rules for a server that listens on `host`."""

    def __init__(self, host: str = "127.0.0.1", token: str = "") -> None:
        self._is_local = is_loopback(host)
        if not (token or self._is_local):
            raise UserError(
                f"other machines can reach --host={host}, so it needs a token: "
                f"set {TOKEN_VARIABLE} to a secret of 16 characters or more"
            )
        if token and not _TOKEN.fullmatch(token):
            raise UserError(f"{TOKEN_VARIABLE} needs 16 or more ASCII characters, and no spaces")
        self._token = token.encode()

    def check(self, headers: dict[bytes, bytes], needs_token: bool) -> None:
        host = headers.get(b"host", b"").decode("latin-1").lower()
        # Elsewhere the machine's names are not known, and the token keeps strangers out.
        if self._is_local and not _names_loopback(host):
            raise Refusal(403, "the Host header must be localhost or a loopback address")
        origin = headers.get(b"origin", b"").decode("latin-1").lower()
        if origin not in ("", f"http://{host}", f"https://{host}"):
            raise Refusal(403, "requests from other sites' pages are refused")
        if self._token and needs_token:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(token, self._token):
                raise Refusal(401, f"this server needs its token, as set in {TOKEN_VARIABLE}")


class AccessMiddleware:
    """`open_paths` need no token: they are the page's own files, which ask for it."""

    def __init__(self, app: ASGIApp, access: Access, open_paths: Collection[str]) -> None:
        self._app, self._access, self._open_paths = app, access, open_paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http":
            try:
                self._access.check(dict(scope["headers"]), scope["path"] not in self._open_paths)
            except Refusal as refusal:
                app = refusal_reply(refusal)
        await app(scope, receive, send)


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@functools.lru_cache(16)
def _names_loopback(header: str) -> bool:
    match = _HOST_HEADER.fullmatch(header)
    return match is not None and is_loopback(match[1] or match[2])
