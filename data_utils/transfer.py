"""Fetches one file over HTTP. A transfer that breaks off goes on from where it stopped."""

import gzip
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import pooch
import requests

from command_line.errors import UserError
from command_line.progress import progress_bar
from data_utils.archives import drain, reading
from data_utils.cache import cache_key

_TIMEOUT_SECONDS = 30
_ATTEMPTS = 5


class Address(NamedTuple):
    url: str
    sha256: str | None = None


def transfer(address: Address, target: Path) -> None:
    """Makes `target` appear whole or not at all. A UserError's message is the bare cause."""
    # Named after the address, so that the pieces of two mirrors' files are never joined.
    partial = target.with_name(f"{target.name}.{cache_key(address.url)[:8]}.part")

    def download_and_check(url: str, temporary: str, _: Any) -> None:
        _complete(url, partial)
        partial.replace(temporary)  # From here on, a failure means starting afresh.
        with reading(url):
            _check_archive(temporary, target.suffix)

    try:
        pooch.retrieve(
            address.url, address.sha256, target.name, target.parent, downloader=download_and_check
        )
    except requests.HTTPError as error:
        cause = f"the server answered {error}"
    except requests.RequestException:
        if _size(partial):
            cause = f"the transfer broke off; the next try goes on from byte {_size(partial):,}"
        else:
            cause = "no answer from the server; are you offline?"
    except OSError as error:
        cause = f"cannot write to {target.parent} ({error.strerror or error})"
    except UserError:
        cause = "what arrived is not a whole archive"
    except ValueError:
        cause = "what arrived does not have the expected checksum"
    else:
        return
    raise UserError(cause)


def _complete(url: str, partial: Path) -> None:
    """Tries again for as long as each attempt adds something."""
    for attempts_left in reversed(range(_ATTEMPTS)):
        size_before = _size(partial)
        try:
            return _append_rest(url, partial)
        except requests.RequestException:
            if not attempts_left or _size(partial) <= size_before:
                raise


def _append_rest(url: str, partial: Path) -> None:
    start = _size(partial)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
        if start and response.status_code == requests.codes.range_not_satisfiable:
            return  # Nothing is left to fetch.
        response.raise_for_status()
        if response.status_code != requests.codes.partial_content:
            start = 0
        length = int(response.headers.get("Content-Length", 0))
        total = start + length if length else None
        with (
            partial.open("ab" if start else "wb") as file,
            progress_bar(initial=start, total=total, unit="B", unit_scale=True) as progress,
        ):
            for chunk in response.iter_content(1 << 16):
                progress.update(file.write(chunk))


def _size(file: Path) -> int:
    return file.stat().st_size if file.exists() else 0


def _check_archive(file: str, suffix: str) -> None:
    """Catches a cut body, a login page, and pieces of a file that changed between two tries."""
    if suffix == ".zip":
        with zipfile.ZipFile(file) as archive:
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(damaged)
    elif suffix in (".gz", ".tgz"):
        with gzip.open(file) as stream:
            if not stream.read(1):
                raise EOFError("it is empty")
            drain(stream)
