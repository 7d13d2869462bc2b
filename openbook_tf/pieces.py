"""Text to the backbone's SentencePiece tokens, in TensorFlow ops."""

import re
import unicodedata
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_text

from openbook_tf.segments import UNKNOWN_ID
from reader_core.layers.indexing import constant, id_table
from reader_core.text.tables import array_field, strings
from reader_core.text.tokenizer import split
from reader_core.text.vocabulary import Vocabulary

_SPELLINGS = {
    **dict.fromkeys("{⟨", "("),
    **dict.fromkeys("}⟩", ")"),
    **dict.fromkeys("‐‑‒−―", "-"),
    **dict.fromkeys("`´ʼ‚‹›", "'"),
    **dict.fromkeys("⁄∕", "/"),
    **dict.fromkeys("¿¡", ""),
    "<": " less than ",
    "≤": " at most ",
    "≥": " at least ",
    "×": " x ",
    "÷": " divided by ",
    "^": " to the power ",
    "²": " squared ",
    "³": " cubed ",
    "~": " about ",
    "\\": " backslash ",
    "·": " * ",
    "§": " section ",
    "æ": "ae",
    "Æ": "Ae",
    "œ": "oe",
    "Œ": "Oe",
}
_CODE_POINTS = (range(0x21, 0x2C00), range(0xFE00, 0xFE10), range(0x1F300, 0x1FB00))
"""European scripts, symbols and emoji."""
_MAY_BE_UNKNOWN = r"[^ -~]|[<\\^`{}~]"
_LETTER_NAME = re.compile(r"(LATIN|GREEK) (SMALL|CAPITAL) LETTER (?:DOTLESS |FINAL )?(\w+)")


@dataclass(frozen=True, eq=False)
class PieceVocabulary(Vocabulary):
    sentencepiece_model: np.ndarray = array_field()
    """The bytes of the backbone's `spiece.model`."""
    backbone_digest: np.ndarray = array_field()
    architecture: np.ndarray = array_field()
    """The backbone's sizes, as a JSON list."""
    characters: np.ndarray = array_field()
    """Those that the backbone has no token for, and that `spellings` says in other ways."""
    spellings: np.ndarray = array_field()


class Pieces(NamedTuple):
    """Every token of some texts, in order."""

    ids: tf.Tensor  # [tokens]
    sources: tf.Tensor  # [tokens] which text each is from
    lengths: tf.Tensor  # [texts]


class PieceTokenizer(tf.Module):
    def __init__(self, vocabulary: PieceVocabulary) -> None:
        super().__init__()
        self._model = tensorflow_text.SentencepieceTokenizer(
            vocabulary.sentencepiece_model.tobytes()
        )
        self._characters = id_table(vocabulary.characters, missing=0, first_id=1)
        self._spellings = constant(np.append("", vocabulary.spellings))

    def __call__(self, texts: tf.Tensor) -> Pieces:
        marked = tf.strings.regex_replace(texts, _MAY_BE_UNKNOWN, "\1\\0\1")
        runs, sources = split(marked, "\1")
        numbers = self._characters.lookup(runs)
        runs = tf.where(numbers > 0, tf.gather(self._spellings, numbers), runs)
        tokens = self._model.tokenize(
            tf.strings.unsorted_segment_join(runs, sources, tf.size(texts))
        )
        sources, lengths = tokens.value_rowids(), tokens.row_lengths()
        return Pieces(tokens.values, tf.cast(sources, tf.int32), tf.cast(lengths, tf.int32))


def respellings(sentencepiece_model: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The characters that would be unknown tokens, or misread, and what to read in their place."""
    characters = [chr(code) for codes in _CODE_POINTS for code in codes]
    tokens = tensorflow_text.SentencepieceTokenizer(sentencepiece_model).tokenize(characters)
    unknown = tf.reduce_any(tokens == UNKNOWN_ID, 1).numpy()
    table = {
        character: spelling
        for character, is_unknown in zip(characters, unknown, strict=True)
        if is_unknown and (spelling := _spelling(character)) is not None
    }
    table |= _SPELLINGS
    return strings(table), strings(table.values())


def _spelling(character: str) -> str | None:
    """Accents go, and Greek letters and symbols are read by name. Other scripts stay unknown."""
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    if letter := _LETTER_NAME.match(name):
        script, case, word = letter.groups()
        word = word.capitalize() if case == "CAPITAL" else word.lower()
        return word if script == "LATIN" else f" {word} "
    if name.startswith("VULGAR FRACTION"):
        return " " + unicodedata.normalize("NFKD", character).replace("⁄", "/")
    if name.startswith(("COMBINING", "VARIATION")):
        return ""
    return f" {name.lower().removesuffix(' sign')} " if category.startswith("S") else None
