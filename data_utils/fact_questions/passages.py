"""Short stories that mention given words and say nothing that settles a question."""

import functools
import random
import re
from collections.abc import Sequence
from typing import NamedTuple

from data_utils.fact_questions import words
from data_utils.fact_questions.wordings import fill, halves, lines_of, load_table

_MAX_SENTENCES = 8
_PERSON_SLOT = re.compile(r"\{(who|he|him|his)\}")
_PRONOUNS = {"he": {"him": "him", "his": "his"}, "she": {"him": "her", "his": "her"}}
_COUNTABLE_KINDS = ("category", "countable")


class Person(NamedTuple):
    name: str
    pronoun: str

    def tell(self, text: str, introduced: bool = False) -> str:
        """Fills the person's slots. Unless already `introduced`, the first gets the name."""
        if not introduced:
            text = _PERSON_SLOT.sub(lambda slot: "{who}" + "'s" * (slot[1] == "his"), text, 1)
        forms = {"who": self.name, "he": self.pronoun, **_PRONOUNS[self.pronoun]}
        return _PERSON_SLOT.sub(lambda slot: forms[slot[1]], text)


def draw_people(generator: random.Random, split: str, count: int) -> list[Person]:
    return [Person(*line.split(", ")) for line in generator.sample(_lines("people", split), count)]


def names_person(template: str) -> bool:
    return _PERSON_SLOT.search(template) is not None


def draw_story(generator: random.Random, split: str, kind: str, nodes: Sequence[str]) -> str:
    """One to eight sentences that mention the nodes in random order, with the person left open."""
    mentions = load_table("passages")["mentions"]
    left = [f"the {node}" if kind in _COUNTABLE_KINDS else node for node in nodes]
    generator.shuffle(left)
    templates = lines_of(mentions.get(kind, mentions["other"]), split)
    generator.shuffle(templates)
    sentences = []
    while left:
        template = templates.pop()
        count = generator.randint(1, len(left)) if templates else len(left)
        sentences.append(_mention(template, left[:count]))
        left = left[count:]
    room = generator.randint(1, _MAX_SENTENCES) - len(sentences)
    opening = [generator.choice(_lines("openings", split))] if room > 0 else []
    asides = _lines("asides", split)
    for aside in generator.sample(asides, min(max(room - 1, 0), len(asides))):
        sentences.insert(generator.randint(0, len(sentences)), aside)
    return " ".join(opening + sentences).replace("{who}", "{he}")


def draw_holdings(generator: random.Random, split: str, things: Sequence[str]) -> tuple[str, str]:
    """A passage that gives each thing to a person, and a phrase that points to the first thing."""
    sentences, references = [], []
    for person, thing in zip(draw_people(generator, split, len(things)), things, strict=True):
        sentence, reference = halves(generator.choice(_lines("holdings", split)))
        sentences.append(person.tell(fill(sentence, {"x": thing})))
        references.append(person.tell(reference))
    generator.shuffle(sentences)
    return " ".join(sentences), references[0]


@functools.cache
def story_lemmas() -> frozenset[str]:
    table = load_table("passages")
    texts = [text for text in table.values() if isinstance(text, str)]
    return words.content_lemmas(" ".join([*texts, *table["mentions"].values()]))


@functools.cache
def _lines(name: str, split: str) -> list[str]:
    return lines_of(load_table("passages")[name], split)


def _mention(template: str, nodes: Sequence[str]) -> str:
    before, item, after = re.split("[<>]", template)
    *most, last = (fill(item, {"x": node}) for node in nodes)
    return before + (f"{', '.join(most)} and {last}" if most else last) + after
