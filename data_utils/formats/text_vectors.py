"""GloVe and word2vec text: a word and its numbers on each line."""

import logging
import re
from collections.abc import Iterator

import numpy as np

from command_line.errors import UserError
from data_utils.files import NOT_TEXT, display_name, is_text, open_file, peek_lines
from data_utils.formats.fact_fields import ENGLISH_PREFIX

logger = logging.getLogger(__name__)

_WORD2VEC_HEADER = re.compile(r"\s*(\d{1,12}) +(\d{1,6})\s*")
_DECIMAL = re.compile(r"-?\d+\.\d+(e[-+]?\d+)?")
_FASTTEXT_MAGIC = b"\xba\x16O/"


class TextVectors:
    """One pass over a file. Numbers are parsed only for the entries that are asked for."""

    def __init__(self, path: str) -> None:
        self._name = display_name(path)
        first, self._lines = peek_lines(_lines(path), self._name)
        self._promised_count = None
        self.width = first.strip(" ").count(" ")
        if header := _WORD2VEC_HEADER.fullmatch(first):
            self._promised_count, self.width = map(int, header.groups())
            next(self._lines)
        elif not is_text(first.partition(" ")[2]):
            raise UserError(f"{self._name}:1: found {NOT_TEXT}")
        if not self.width:
            raise UserError(f"{self._name}:1: expected a word and numbers, separated by spaces")

    def entries(self) -> Iterator[tuple[str, tuple[int, str]]]:
        """Each word, with the key that `vector` takes."""
        count = skipped = first_skipped = 0
        for number, line in self._lines:
            # Only the space separates: tokens may hold no-break spaces and U+0085.
            line = line.rstrip(" ")
            if line.count(" ") == self.width:
                word, _, numbers = line.partition(" ")
            elif line.strip():
                word, numbers = self._split_spaced_word(line, number)
            else:
                continue
            count += 1
            if word.startswith("/c/") and word.count("/") >= 3:  # ConceptNet Numberbatch's terms.
                if word.startswith(ENGLISH_PREFIX):
                    yield word.removeprefix(ENGLISH_PREFIX), (number, numbers)
            elif is_text(word):
                yield word, (number, numbers)
            else:  # word2vec cuts long words at a byte, which may be inside a letter.
                skipped, first_skipped = skipped + 1, first_skipped or number
        if self._promised_count not in (None, count):
            raise UserError(
                f"{self._name}:1: the header promises {self._promised_count:,} vectors, "
                f"but the file has {count:,}"
            )
        if skipped:
            message = "%s: skipped %d of %d lines, whose words are not UTF-8; the first is line %d"
            logger.warning(message, self._name, skipped, count, first_skipped)

    def vector(self, key: tuple[int, str]) -> np.ndarray:
        number, numbers = key
        try:
            with np.errstate(over="ignore"):
                vector = np.array(numbers.split(" "), dtype=np.float32)
        except ValueError as error:
            raise UserError(f"{self._name}:{number}: {str(error)[:100]}") from None
        if not np.isfinite(vector).all():
            raise UserError(f"{self._name}:{number}: the vector holds NaN or infinity")
        return vector

    def _split_spaced_word(self, line: str, number: int) -> tuple[str, str]:
        """GloVe 840B has tokens such as `. . .`, so the numbers are counted from the right."""
        pieces = line.split(" ")
        word_pieces = pieces[: -self.width]
        if not word_pieces or _DECIMAL.fullmatch(word_pieces[-1]):
            raise UserError(
                f"{self._name}:{number}: expected a word and {self.width} numbers, "
                f"but found {len(pieces) - 1}"
            )
        return " ".join(word_pieces).strip(" "), " ".join(pieces[-self.width :])


def _lines(path: str) -> Iterator[str]:
    with open_file(path, always_utf8=True) as file:
        if binary_format := _binary_format(file.start):
            raise UserError(
                f"{file.name}: this is {binary_format}; use the text form of these vectors, "
                "which gensim's save_word2vec_format writes with binary=False"
            )
        yield from file.lines(lenient=True)


def _binary_format(start: bytes) -> str | None:
    if start.startswith(_FASTTEXT_MAGIC):
        return "fastText's binary format"
    first_entry = re.match(rb"\d+ +(\d{1,6}) *\n[^ ]+ ", start)
    if first_entry:
        # As text, numbers take two bytes each or more.
        numbers = start[first_entry.end() :][: 2 * int(first_entry[1]) - 1]
        if re.search(rb"[^\s -~]", numbers):
            return "word2vec's binary format"
    return None
