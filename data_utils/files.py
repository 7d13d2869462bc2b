"""Lines of text from any path that `archives` can follow, and content hashes for cache keys."""

import contextlib
import hashlib
import io
import itertools
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from command_line.errors import UserError
from data_utils.archives import STANDARD_INPUT, Entry, list_files, listing, locate, reading, walk

logger = logging.getLogger(__name__)

MAX_LINE_CHARACTERS = 5_000_000
MAX_HELD_SIZE = 250_000_000
"""In bytes or characters, for what must be in memory all at once, such as a JSON list."""
NOT_TEXT = "a NUL, or bytes that are not UTF-8; save the file as UTF-8 text"

_MAX_GUESSED_BYTES = 16_000_000
_BLOCK_CHARACTERS = 1 << 16

NumberedLines = Iterator[tuple[int, str]]


class OpenFile:
    """A file that is read once, as lines or as bytes, after a look at how it starts."""

    def __init__(self, stream: IO[bytes], path: str, *, always_utf8: bool = False) -> None:
        self.name = display_name(path)
        self.is_live = path == STANDARD_INPUT
        """Whether its writer may be waiting for an answer to each line."""
        self._stream = stream
        size = _BLOCK_CHARACTERS if always_utf8 else _MAX_GUESSED_BYTES
        self.start = stream.readline(size) if self.is_live else stream.read(size)
        self._may_guess = not (always_utf8 or self.is_live) and len(self.start) < size

    def content(self) -> bytes:
        content = self.start + self._stream.read(MAX_HELD_SIZE + 1 - len(self.start))
        if len(content) > MAX_HELD_SIZE:
            raise too_large(self.name, MAX_HELD_SIZE, "bytes")
        return content

    def stream(self) -> IO[bytes]:
        return io.BufferedReader(_Rejoined(self.start, self._stream))

    def lines(self, *, lenient: bool = False, longest: int = MAX_LINE_CHARACTERS) -> Iterator[str]:
        """Its lines, without their ends. If `lenient`, the caller checks them with `is_text`."""
        return itertools.chain.from_iterable(self._blocks(lenient, longest))

    def _encoding(self) -> str:
        """UTF-8, unless the whole file is at hand to show otherwise."""
        if not self._may_guess or self.start.isascii():
            return "utf-8"
        import ftfy

        text, encoding = ftfy.guess_bytes(self.start)
        if encoding.startswith("utf-"):
            return encoding.removesuffix("-variants")
        if "\0" in text or ftfy.is_bad(text):
            return "utf-8"  # Damaged: its bad lines are reported, and its good ones not garbled.
        logger.info("%s is not UTF-8; read as %s", self.name, encoding.removeprefix("sloppy-"))
        return encoding

    def _blocks(self, lenient: bool, longest: int) -> Iterator[list[str]]:
        """Many lines at a time, so that checking them costs next to nothing for each."""
        block_characters = 0 if self.is_live else _BLOCK_CHARACTERS
        lines_read = 0
        text = io.TextIOWrapper(self.stream(), self._encoding(), errors="surrogateescape")
        while block := text.read(block_characters) + text.readline(longest + 1):
            lines = block.split("\n")
            if "\ufeff" in block:  # Files joined with `cat` keep their byte-order marks.
                lines = [line.removeprefix("\ufeff") for line in lines]
            if block.endswith("\n"):
                lines.pop()
            if not lenient and not is_text(block):
                number = lines_read + [*map(is_text, lines)].index(False) + 1
                raise UserError(f"{self.name}:{number}: found {NOT_TEXT}")
            lines_read += len(lines)
            if len(lines[-1]) > longest:
                raise UserError(
                    f"{self.name}:{lines_read}: the line is longer than the limit of "
                    f"{longest:,} characters"
                )
            yield lines


class _Rejoined(io.RawIOBase):
    """The bytes that were looked at, then the rest of a stream, which stays open."""

    def __init__(self, start: bytes, rest: Any) -> None:
        self._start = io.BytesIO(start)
        self._rest = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._start.readinto(buffer) or self._rest.readinto1(buffer)


@contextlib.contextmanager
def open_file(path: str, *, always_utf8: bool = False) -> Iterator[OpenFile]:
    """The one file behind `path`."""
    paths = list_files(path)
    if len(paths) > 1:
        raise UserError(f"{path} holds {len(paths):,} files; name one of them: {listing(paths)}")
    for entry in walk(paths[0]):
        with entry.open() as stream:
            yield OpenFile(stream, entry.path, always_utf8=always_utf8)
        # The walk goes on to the archive's end, where its checksum is.


def read_lines(path: str) -> Iterator[str]:
    """The lines of the one file behind `path`, without their line ends."""
    with open_file(path) as file:
        yield from file.lines()


def entry_text(entry: Entry) -> str:
    """The whole text of a file that `archives.walk` found."""
    with entry.open() as stream:
        file = OpenFile(stream, entry.path)
        return whole_text(enumerate(file.lines(), 1), file.name)


def whole_text(lines: NumberedLines, name: str) -> str:
    text = io.StringIO()
    for position, (_, line) in enumerate(lines):
        text.write("\n" + line if position else line)
        if text.tell() > MAX_HELD_SIZE:
            raise too_large(name, MAX_HELD_SIZE, "characters")
    return text.getvalue()


def peek_lines(lines: Iterator[str], name: str) -> tuple[str, NumberedLines]:
    """The first line that is not blank, and the numbered lines from that one on."""
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        if line.strip():
            return line, itertools.chain([(number, line)], numbered)
    raise UserError(f"{name}: the file is empty")


def too_large(name: str, limit: int, unit: str) -> UserError:
    return UserError(
        f"{name}: it holds more than the limit of {limit:,} {unit} for a file of its kind; "
        "split it, or save it as JSON Lines"
    )


def display_name(path: str) -> str:
    """What messages call a path."""
    return "<stdin>" if path == STANDARD_INPUT else path


def is_text(text: str) -> bool:
    """Whether it is free of NULs and of surrogates, which stand in for undecodable bytes."""
    if "\0" in text:
        return False
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeEncodeError:
        return False


def answer_key_path(path: str) -> str | None:
    """The `.ans` file beside a `.tsv` file, where MCTest keeps its labels, if there is one."""
    candidate = re.sub(r"(?i)\.tsv(\.gz)?$", ".ans", path)
    if candidate == path:
        return None
    try:
        return list_files(candidate)[0]
    except UserError:
        return None


def digest(path: str) -> str:
    """A hash of the content behind a path, wherever it is stored. It covers an answer key too."""
    on_disk, inside = (None, "") if path == STANDARD_INPUT else locate(path)
    if on_disk is None or not (on_disk.is_file() or on_disk.is_dir()):
        raise UserError(f"{display_name(path)}: this can be read only once; save it to a file")
    with reading(path):
        if on_disk.is_dir():
            files = map(Path, list_files(path))
            return _combine(f"{file.relative_to(on_disk)} {_hash(file)}" for file in files)
        answer_key = None if inside else answer_key_path(path)
        return _combine([_hash(on_disk), inside, digest(answer_key) if answer_key else ""])


def _hash(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _combine(parts: Iterable[str]) -> str:
    return hashlib.sha256(ascii(list(parts)).encode()).hexdigest()
