"""The questions that the page opens with, which each reader's package brings."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from string import ascii_uppercase
from typing import NamedTuple

from reader_core.reader import Reader
from reader_core.web.typed import read_triple


class Example(NamedTuple):
    title: str
    passage: str
    question: str
    choices: Sequence[str]
    answer: str = ""
    facts: Sequence[str] = ()
    """As they would be typed."""
    edit: Sequence[str] = ()
    """A piece of the facts, what to change it to, and the answer that the model then gives."""


def read_examples(reader: Reader) -> list[Example]:
    if not reader.examples_file.exists():
        plain = reader.example
        return [Example("Example", plain.passage, plain.question, plain.choices)]
    return [Example(**fields) for fields in json.loads(reader.examples_file.read_bytes())]


def questions_sheet(examples: Sequence[Example]) -> str:
    width = max(len(example.choices) for example in examples)
    rows = (
        (e.passage, e.question, *e.choices, *[""] * (width - len(e.choices)), e.answer)
        for e in examples
    )
    return _csv([("passage", "question", *ascii_uppercase[:width], "answer"), *rows])


def facts_sheet(examples: Sequence[Example], as_sentences: bool) -> str:
    lines = [line for example in examples for line in example.facts]
    if as_sentences:
        return _csv([("fact",), *zip(lines)])
    return _csv([("relation", "subject", "object"), *filter(None, map(read_triple, lines))])


def _csv(rows: Iterable[Sequence[str]]) -> str:
    text = io.StringIO(newline="")
    text.write("\ufeff")  # Without this mark, Excel does not read the file as UTF-8.
    csv.writer(text).writerows(rows)
    return text.getvalue()
