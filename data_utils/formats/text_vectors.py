"""GloVe and word2vec text: a word and its numbers on each line, most frequent word first."""

import re
from collections.abc import Iterator

import numpy as np

from command_line.errors import UserError
from data_utils.files import display_name, peek_lines

_WORD2VEC_HEADER = re.compile(r"\s*(\d{1,12}) +(\d{1,6})\s*")
_DECIMAL = re.compile(r"-?\d+\.\d+(e[-+]?\d+)?")


class TextVectors:
    """One pass over a file. Numbers are parsed only for the entries that are asked for."""

    def __init__(self, path: str) -> None:
        self._name = display_name(path)
        first, self._lines = peek_lines(path)
        self._promised_count = None
        self.width = first.strip(" ").count(" ")
        if header := _WORD2VEC_HEADER.fullmatch(first):
            self._promised_count, self.width = map(int, header.groups())
            next(self._lines)
        if not self.width:
            raise UserError(f"{self._name}:1: expected a word and numbers, separated by spaces")

    def entries(self) -> Iterator[tuple[str, tuple[int, str]]]:
        """Each word, with the key that `vector` takes."""
        count = 0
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
            yield word, (number, numbers)
        if self._promised_count not in (None, count):
            raise UserError(
                f"{self._name}:1: the header promises {self._promised_count:,} vectors, "
                f"but the file has {count:,}"
            )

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
