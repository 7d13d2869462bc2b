"""Reads books, raw or already tokenised as CBT's are, into sentences of tokens."""

import re
import sys

from command_line.errors import UserError
from command_line.progress import progress_bar
from data_utils.archives import walk
from data_utils.files import entry_text
from data_utils.treebank import split_sentences, tokenize

Book = list[list[str]]

_TITLE_LINE = re.compile(r"^[ \t]*_BOOK_TITLE_.*", re.MULTILINE)
_TOKENIZED_LINE_END = re.compile(r"\s(?:[.!?]|''?)$")
_HEADER_END = re.compile(
    r"^[* \t]*(?:START OF TH(?:E|IS) PROJECT GUTENBERG(?:[^*]{0,200}\*+|.*)"
    r"|END\W*THE SMALL PRINT.*)",
    re.MULTILINE | re.IGNORECASE,
)
_FOOTER_START = re.compile(
    r"^[* \t]*END OF (?:TH(?:E|IS) )?PROJECT GUTENBERG", re.MULTILINE | re.IGNORECASE
)


def read_books(path: str) -> list[Book]:
    """The books in one file, or in the `.txt` files of a folder or an archive, by file name."""
    files = {
        entry.path: _parse(entry_text(entry))
        for entry in progress_bar(walk(path), "Reading", unit="file")
        if entry.path == path or entry.path.lower().endswith((".txt", ".txt.gz"))
    }
    if not files:
        raise UserError(f"{path}: no .txt files there")
    books = [book for name in sorted(files) for book in files[name]]
    if not books:
        raise UserError(f"{path}: it is empty, or holds only a licence")
    return books


def _parse(text: str) -> list[Book]:
    """A file's books. If it has several, a `_BOOK_TITLE_` line comes before each."""
    books: list[Book] = []
    for part in _TITLE_LINE.split(text):
        if _is_tokenized(part):
            books.append([line.split() for line in part.split("\n")])
        else:
            books += [split_sentences(tokenize(body)) for body in _without_licences(part)]
    books = [[list(map(sys.intern, tokens)) for tokens in book if tokens] for book in books]
    return [book for book in books if book]


def _is_tokenized(text: str) -> bool:
    """Whether most lines end in a stop or a quote mark that stands apart, as no prose does."""
    lines = [line for line in map(str.strip, text.split("\n")) if line]
    return 2 * sum(bool(_TOKENIZED_LINE_END.search(line[-3:])) for line in lines) > len(lines)


def _without_licences(text: str) -> list[str]:
    """The text between each of Project Gutenberg's headers and the next footer, or else all."""
    bodies = _HEADER_END.split(text)[1:] or [text]
    return [_FOOTER_START.split(body, maxsplit=1)[0] for body in bodies]
