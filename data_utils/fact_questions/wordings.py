"""Loads the wordings of each split, and fills their slots."""

import functools
import re
import tomllib
from collections.abc import Mapping
from importlib import resources
from typing import Any, NamedTuple

from data_utils.fact_questions import words

SLOT = re.compile(r"\{(a_)?([sox])(_ing)?\}")
"""The subject, the object, or a word that a passage mentions; with an article, or as a gerund."""

_POLARITY = re.compile(r"\[(.*?)\|(.*?)\]")
_SENTENCE_START = re.compile(r'(^"?|[.?!] "?)([a-z])')


class Wordings(NamedTuple):
    """Templates for one relation; wordings.toml explains them."""

    statements: list[str]
    denials: list[str]
    events: list[str]
    asks: dict[str, list[tuple[str, str]]]
    """For `s` and `o`: questions that ask for it, each with the form of its choices."""


@functools.cache
def load_table(name: str) -> dict[str, Any]:
    return tomllib.loads(resources.files(__package__).joinpath(f"{name}.toml").read_text("utf-8"))


def lines_of(text: str, split: str) -> list[str]:
    return [line for at, line in enumerate(text.splitlines()) if words.dealt_split(at) == split]


def halves(line: str) -> tuple[str, str]:
    first, second = line.split(" | ")
    return first, second


def wordings_of(section: str, split: str, **names: str) -> Wordings:
    """A section of wordings.toml, with each of the upper-case `names` replaced by its value."""
    table = load_table("wordings")[section]

    def named(line: str) -> str:
        return re.sub("[A-Z]{4,}", lambda name: names[name[0]], line)

    statements = lines_of(table["statements"], split)
    return Wordings(
        statements=[named(_POLARITY.sub(r"\1", line)) for line in statements],
        denials=[named(_POLARITY.sub(r"\2", line)) for line in statements],
        events=[named(line) for line in lines_of(table["events"], split)],
        asks={
            side: [
                (named(question), form)
                for question, form in map(halves, lines_of(table[key], split))
            ]
            for side, key in (("s", "ask_subject"), ("o", "ask_object"))
        },
    )


def fill(template: str, nodes: Mapping[str, str]) -> str:
    """Fills the slots that `nodes` names, and leaves the others."""

    def phrase(slot: re.Match[str]) -> str:
        if slot[2] not in nodes:
            return slot[0]
        text = words.gerund(nodes[slot[2]]) if slot[3] else nodes[slot[2]]
        return f"{words.article(text)} {text}" if slot[1] else text

    return SLOT.sub(phrase, template)


def capitalized(text: str) -> str:
    return _SENTENCE_START.sub(lambda start: start[1] + start[2].upper(), text)
