"""Finds and streams the files behind a path, which may go through an archive as if a folder."""

import contextlib
import gzip
import lzma
import os
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from command_line.errors import UserError

STANDARD_INPUT = "-"

_TAR_SUFFIXES = (".tgz", ".tar.gz", ".tar")
_ARCHIVE_SUFFIXES = (".zip", *_TAR_SUFFIXES)
# zipfile raises RuntimeError for a password or an unknown compression method.
_DAMAGE = (
    EOFError,
    RuntimeError,
    gzip.BadGzipFile,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)
_NAMES_LISTED = 30

Opener = Callable[[], Any]


class Entry(NamedTuple):
    """One file. It can be opened only until the walk that found it moves on."""

    path: str
    opener: Opener

    @contextlib.contextmanager
    def open(self) -> Iterator[Any]:
        """Its bytes, decompressed if its name ends in `.gz`."""
        with reading(self.path), self.opener() as stream:
            compressed = self.path.lower().endswith(".gz")
            yield gzip.GzipFile(fileobj=stream, mode="rb") if compressed else stream


@contextlib.contextmanager
def reading(path: str) -> Iterator[None]:
    """Turns a failure to read `path` into a UserError."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: cannot decode it; truncated or corrupt? ({error})") from None
    except _DAMAGE as error:
        raise UserError(f"{path}: cannot unpack it; truncated or corrupt? ({error})") from None
    except OSError as error:
        raise UserError(f"{path}: cannot read it ({error.strerror or error})") from None


def locate(path: str) -> tuple[Path, str]:
    """The part of a path that is on disk, and the rest, which is inside an archive."""
    if not path:
        raise UserError("a file is needed, but the path is empty")
    whole = Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's fails on a name like ~draft)
    with reading(path):
        if whole.exists():
            return whole, ""
        for parent in whole.parents:
            if _is_archive(parent):
                return parent, whole.relative_to(parent).as_posix()
    raise UserError(f"{path}: no such file or folder")


def walk(path: str) -> Generator[Entry]:
    """The file at `path`, or every file under it if it is a folder, on disk or in an archive."""
    if path == STANDARD_INPUT:
        yield Entry(path, lambda: contextlib.nullcontext(sys.stdin.buffer))
        return
    on_disk, inside = locate(path)
    if on_disk.is_dir():
        members = _folder_members(on_disk)
    elif not _is_archive(on_disk):
        yield Entry(path, partial(on_disk.open, "rb"))
        return
    elif on_disk.name.lower().endswith(_TAR_SUFFIXES):
        members = _tar_members(on_disk)
    else:
        members = _zip_members(on_disk)

    others = []
    found = False
    with reading(str(on_disk)), contextlib.closing(members):
        for name, opener in members:
            if name == inside:
                found = True
                yield Entry(path, opener)
            elif _is_clutter(name):
                continue
            elif not inside or name.startswith(inside + "/"):
                found = True
                yield Entry(f"{on_disk}/{name}", opener)
            else:
                others.append(name)
    if not found:
        held = f"; {on_disk} holds {listing(others)}" if others else ""
        raise UserError(f"{path}: no files there{held}")


def list_files(path: str) -> list[str]:
    """The paths of the files that `walk` finds."""
    paths = []
    with contextlib.closing(walk(path)) as entries:
        for entry in entries:
            if entry.path == path:
                return [path]  # Spares a pass over the rest of a tar archive.
            paths.append(entry.path)
    return paths


def listing(names: list[str]) -> str:
    """Names for a message, cut short if they are many."""
    more = f" and {len(names) - _NAMES_LISTED:,} more" if len(names) > _NAMES_LISTED else ""
    return ", ".join(names[:_NAMES_LISTED]) + more


def drain(stream: IO[bytes] | gzip.GzipFile) -> None:
    """Reads to the end, which is where gzip compares its checksum."""
    while stream.read(1 << 20):
        pass


def _is_archive(path: Path) -> bool:
    return path.name.lower().endswith(_ARCHIVE_SUFFIXES) and path.is_file()


def _is_clutter(name: str) -> bool:
    """Whether a file manager put it there, as with `.DS_Store`."""
    return any(part.startswith(".") or part == "__MACOSX" for part in name.split("/"))


def _folder_members(folder: Path) -> Generator[tuple[str, Opener]]:
    def fail(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        folders.sort()
        for name in sorted(names):
            file = Path(parent, name)
            yield file.relative_to(folder).as_posix(), partial(file.open, "rb")


def _zip_members(file: Path) -> Generator[tuple[str, Opener]]:
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            if member.filename and not member.is_dir():
                yield str(PurePosixPath(member.filename)), partial(archive.open, member)


def _tar_members(file: Path) -> Generator[tuple[str, Opener]]:
    # tarfile's own streaming mode would skip gzip's checksum.
    with (
        file.open("rb") if file.suffix.lower() == ".tar" else gzip.open(file) as stream,
        tarfile.open(fileobj=stream, mode="r:") as archive,
    ):
        for member in archive:
            if member.isfile():
                yield str(PurePosixPath(member.name)), partial(archive.extractfile, member)
        drain(stream)
