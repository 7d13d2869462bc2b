"""Lines of text from any path that `archives` can follow, and content hashes for cache keys."""

import hashlib
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from command_line.errors import UserError
from data_utils.archives import STANDARD_INPUT, Entry, list_files, listing, locate, reading, walk

MAX_LINE_CHARACTERS = 5_000_000

_BLOCK_CHARACTERS = 1 << 16

NumberedLines = Iterator[tuple[int, str]]


def read_lines(path: str) -> Iterator[str]:
    """The lines of the one file behind `path`, without their line ends."""
    return itertools.chain.from_iterable(_blocks_of_only_file(path))


def entry_lines(entry: Entry) -> Iterator[str]:
    """The lines of a file that `archives.walk` found."""
    return itertools.chain.from_iterable(_blocks(entry))


def peek_lines(path: str) -> tuple[str, NumberedLines]:
    """The first line that is not blank, and the numbered lines from that one on."""
    lines = enumerate(read_lines(path), 1)
    for number, line in lines:
        if line.strip():
            return line, itertools.chain([(number, line)], lines)
    raise UserError(f"{display_name(path)}: the file is empty")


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


def _blocks_of_only_file(path: str) -> Iterator[list[str]]:
    paths = list_files(path)
    if len(paths) > 1:
        raise UserError(f"{path} holds {len(paths):,} files; name one of them: {listing(paths)}")
    for entry in walk(paths[0]):
        yield from _blocks(entry)


def _blocks(entry: Entry) -> Iterator[list[str]]:
    """Many lines at a time, so that checking them costs next to nothing for each."""
    name = display_name(entry.path)
    # Whoever writes to standard input may be waiting for an answer to each line.
    block_characters = 0 if entry.path == STANDARD_INPUT else _BLOCK_CHARACTERS
    lines_read = 0
    with entry.open() as stream:
        text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape")
        try:
            while block := text.read(block_characters) + text.readline(MAX_LINE_CHARACTERS + 1):
                lines = block.split("\n")
                if "\ufeff" in block:  # Files joined with `cat` keep their byte-order marks.
                    lines = [line.removeprefix("\ufeff") for line in lines]
                if block.endswith("\n"):
                    lines.pop()
                if not is_text(block):
                    number = lines_read + [*map(is_text, lines)].index(False) + 1
                    raise UserError(
                        f"{name}:{number}: found a NUL, or bytes that are not UTF-8; "
                        "save the file as UTF-8 text"
                    )
                lines_read += len(lines)
                if len(lines[-1]) > MAX_LINE_CHARACTERS:
                    raise UserError(
                        f"{name}:{lines_read}: the line is longer than the limit of "
                        f"{MAX_LINE_CHARACTERS:,} characters"
                    )
                yield lines
        finally:
            if not text.closed:
                text.detach()  # Otherwise the wrapper would close standard input.
