"""The Knowledgeable Reader's tokens and reserved vocabulary entries."""

import tensorflow as tf

from data_utils.records import BLANK
from reader_core.text import tokenizer

BLANK_WORD = BLANK.lower()
UNKNOWN_COUNT = 100
FIRST_UNKNOWN = 1
UNKNOWN_RELATION = FIRST_UNKNOWN + UNKNOWN_COUNT
RESERVED = (
    "<padding>",
    *(f"<unknown {number}>" for number in range(UNKNOWN_COUNT)),
    "<unknown relation>",
    BLANK_WORD,
)

_BRACKETS = {"LRB": "(", "RRB": ")", "LSB": "[", "RSB": "]", "LCB": "{", "RCB": "}"}
_RULES: tokenizer.Rules = (
    *((f"(?i)-{name}-", bracket) for name, bracket in _BRACKETS.items()),
    (r"_{3,}|\b[xX]{5,}\b", f" {BLANK} "),
    *tokenizer.WORD_RULES,
)


def tokenize(texts: tf.Tensor) -> tokenizer.Tokens:
    return tokenizer.tokenize(texts, _RULES)


def relation_word(relation: str) -> str:
    """A relation is a single token, spelled so that no text can hold it."""
    return f"<relation {relation}>"
