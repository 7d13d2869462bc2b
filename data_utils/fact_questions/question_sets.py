"""Whole sets of questions: with their own facts, or with one list of triples for all."""

import functools
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from data_utils.fact_questions import words
from data_utils.fact_questions.asking import (
    CHOICE,
    MAX_CHOICES,
    OPEN,
    Draft,
    Target,
    word_question,
)
from data_utils.fact_questions.frames import Frame
from data_utils.fact_questions.groups import Group, World
from data_utils.fact_questions.passages import story_lemmas
from data_utils.fact_questions.wordings import SLOT, capitalized, fill
from data_utils.formats.fact_fields import RELATIONS
from data_utils.records import Fact

Row = dict[str, Any]

_QUESTIONS_PER_GROUP = 4


class Half(NamedTuple):
    """Questions, and the triples under which their answers are right."""

    rows: list[Row]
    triples: list[Fact]


@dataclass(frozen=True)
class Maker:
    frames: Sequence[Frame]
    split: str
    style: str
    generator: random.Random
    invented_share: float
    negated_share: float

    def make(self, name: str, count: int) -> tuple[Half, Half]:
        """`count` questions, and the same ones with their facts swapped."""
        return (self._with_own_facts if self.style == OPEN else self._in_one_world)(name, count)

    def _with_own_facts(self, name: str, count: int) -> tuple[Half, Half]:
        generator = self.generator
        first, second = Half([], []), Half([], [])
        for number in range(1, count + 1):
            negated = generator.random() < self.negated_share
            size = generator.choice((2, 2, 4)) if negated else generator.randint(2, MAX_CHOICES)
            group = self._any_group(size, negated)
            denied = negated and len(group) == 2 and generator.random() < 0.35
            target = Target(generator.choice("so"), range(len(group)), denied)
            draft = word_question(generator, self.split, OPEN, group, target)
            unrelated, seed = self._unrelated_facts(group), generator.getrandbits(64)
            rows, versions = _rows(f"{name}-{number}", draft), (group, group.opposite(target.side))
            for half, row, version in zip((first, second), rows, versions, strict=True):
                # One seed for both, so that they differ in nothing but the swap.
                facts = _own_facts(random.Random(seed), version, target, unrelated)
                half.rows.append({**row, "facts": facts})
        return first, second

    def _any_group(self, size: int, negated: bool) -> Group:
        frame = self.generator.choice(self.frames)
        world = World(self.generator, self.split)
        return world.draw_group(frame, size, self._invents(), negated, lambda side, node: True)

    def _unrelated_facts(self, group: Group) -> list[str]:
        if self.generator.random() < 0.6:
            return []
        other = self._any_group(2, negated=False)
        if _lemmas(other) & _lemmas(group):
            return []
        templates = other.frame.wordings.statements
        members = range(self.generator.randint(1, 2))
        return [_sentence(self.generator.choice(templates), other, at, at) for at in members]

    def _in_one_world(self, name: str, count: int) -> tuple[Half, Half]:
        generator = self.generator
        world = World(generator, self.split)
        drafts: list[Draft] = []
        first, second = Half([], []), Half([], [])
        while len(drafts) < count:
            frame, side = generator.choice(self.frames), generator.choice("so")
            negated = (
                f"Not{frame.relation}" in RELATIONS and generator.random() < self.negated_share
            )
            fits = functools.partial(self._fits, _wording_lemmas(frame), side)
            size = generator.choice((4, 6, 6))
            group = world.draw_group(frame, size, self._invents(), negated, fits)
            drafts += [
                word_question(generator, self.split, self.style, group, target)
                for target in self._targets(group, side)
            ]
            first.triples.extend(group.triples())
            second.triples.extend(group.opposite(side).triples())
        for number, draft in enumerate(generator.sample(drafts, count), 1):
            for half, row in zip((first, second), _rows(f"{name}-{number}", draft), strict=True):
                half.rows.append(row)
        # Retrieval breaks ties by file order, which so must not follow the groups.
        order = generator.sample(range(len(first.triples)), len(first.triples))
        for half in (first, second):
            half.triples[:] = [half.triples[at] for at in order]
        return first, second

    def _targets(self, group: Group, side: str) -> Iterator[Target]:
        for member in group.paired[:_QUESTIONS_PER_GROUP]:
            pair = [member, group.partner(member)]
            others = [at for at in range(len(group)) if at not in pair]
            count = min(self.generator.randint(2, MAX_CHOICES) - 2, len(others))
            yield Target(side, pair + self.generator.sample(others, count))

    def _fits(self, reserved: frozenset[str], asked_side: str, side: str, node: str) -> bool:
        """Whether a reader of triples can see the node, and will meet it only where it is put."""
        parts = node.lower().split()
        if words.content_lemmas(node) & reserved or all(map(words.is_stop_word, parts)):
            return False
        if self.style == CHOICE:
            return re.fullmatch(r"\w+( \w+)?", node) is not None
        return side != asked_side or node.isalnum()

    def _invents(self) -> bool:
        return self.generator.random() < self.invented_share


def _rows(name: str, draft: Draft) -> list[Row]:
    return [
        {
            "id": f"{name}-{half}",
            "type": draft.kind,
            "passage": draft.passage,
            "question": draft.question,
            "choices": draft.choices,
            "answer": answer,
        }
        for half, answer in (("a", draft.answer), ("b", draft.opposite_answer))
    ]


def _own_facts(
    generator: random.Random, group: Group, target: Target, unrelated: Sequence[str]
) -> list[str]:
    """Sentences that mention every choice equally often."""
    wordings = group.frame.wordings
    affirmed = [(member, member) for member in range(len(group))]
    denied = [(member, group.partner(member)) for member in group.paired if group.negated]
    if group.negated and len(group) == 2:
        draw = generator.random()
        if draw < 0.25:
            affirmed = []  # The answer follows by elimination.
        elif draw < 0.7:
            given = 0 if target.side == "o" else 1
            affirmed, denied = (
                [pair for pair in pairs if pair[given] == target.members[0]]
                for pairs in (affirmed, denied)
            )
    facts = [
        *(_sentence(generator.choice(wordings.statements), group, *pair) for pair in affirmed),
        *(_sentence(generator.choice(wordings.denials), group, *pair) for pair in denied),
        *unrelated,
    ]
    generator.shuffle(facts)
    return facts


def _sentence(template: str, group: Group, subject: int, object_: int) -> str:
    return capitalized(
        fill(template, {"s": group.nodes["s"][subject], "o": group.nodes["o"][object_]})
    )


def _lemmas(group: Group) -> frozenset[str]:
    return words.content_lemmas(" ".join(group.nodes["s"] + group.nodes["o"]))


def _wording_lemmas(frame: Frame) -> frozenset[str]:
    statements, _, events, asks = frame.wordings
    texts = [*statements, *events, *(" ".join(ask) for side in asks.values() for ask in side)]
    return story_lemmas() | words.content_lemmas(SLOT.sub("", " ".join(texts)))
