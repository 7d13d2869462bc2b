"""Groups of made-up facts, and worlds in which many groups hold at once."""

import itertools
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from data_utils.fact_questions import words
from data_utils.fact_questions.frames import Frame
from data_utils.records import Fact

_CANDIDATES = 60
"""How many of a pool's words are tried for one group."""


@dataclass(frozen=True)
class Group:
    """Subject i has object i. Members 0 and 1 are partners, as are 2 and 3, and so on."""

    frame: Frame
    nodes: dict[str, list[str]]
    """Under `s` and `o`."""
    invented: bool
    negated: bool
    """Whether each subject is also said not to have its partner's object."""

    def __len__(self) -> int:
        return len(self.nodes["s"])

    @property
    def paired(self) -> range:
        return range(len(self) - len(self) % 2)

    def partner(self, member: int) -> int:
        return member ^ 1 if member in self.paired else member

    def opposite(self, side: str) -> Group:
        """The group in which partners have exchanged their nodes on one side."""
        swapped = [self.nodes[side][self.partner(member)] for member in range(len(self))]
        return replace(self, nodes={**self.nodes, side: swapped})

    def triples(self) -> list[Fact]:
        subjects, objects = ([node.lower() for node in self.nodes[side]] for side in "so")
        relation = self.frame.relation
        facts = [Fact(relation, *pair) for pair in zip(subjects, objects, strict=True)]
        if self.negated:
            facts += [
                Fact(f"Not{relation}", subjects[member], objects[self.partner(member)])
                for member in self.paired
            ]
        return facts


class World:
    """Draws groups so that no fact links a subject and an object of another group."""

    def __init__(self, generator: random.Random, split: str) -> None:
        self._generator, self._split = generator, split
        self._links: set[frozenset[str]] = set()
        self._described: set[tuple[str, str]] = set()

    def draw_group(
        self, frame: Frame, size: int, invent: bool, negated: bool, fits: Callable[[str, str], bool]
    ) -> Group:
        """Has 2 to `size` members, whose nodes pass `fits(side, node)` or are invented."""
        taken = set(words.content_lemmas(frame.wordings.statements[0]))
        nodes: dict[str, list[str]] = {"s": [], "o": []}

        def is_free(side: str, node: str, also: Sequence[str] = ()) -> bool:
            others = [*nodes["o" if side == "s" else "s"], *also]
            return (
                not taken & words.content_lemmas(node)
                and (side == "o" or (frame.relation, node) not in self._described)
                and self._links.isdisjoint(_links([node], others))
            )

        def add(side: str, node: str) -> None:
            nodes[side].append(node)
            taken.update(words.content_lemmas(node))

        def fill(side: str, candidates: Sequence[str], count: int) -> None:
            for node in self._some(candidates):
                if len(nodes[side]) < count and fits(side, node) and is_free(side, node):
                    add(side, node)

        def invent_up_to(side: str, count: int) -> None:
            while len(nodes[side]) < count:
                if is_free(side, node := self._invent(frame.kinds[side])):
                    add(side, node)

        # Starting from true facts puts what is commonly believed among the choices.
        for subject, object_ in () if invent else self._some(frame.true_pairs):
            is_apart = not words.content_lemmas(subject) & words.content_lemmas(object_)
            is_usable = is_apart and fits("s", subject) and fits("o", object_)
            if (
                len(nodes["s"]) < size
                and is_usable
                and is_free("s", subject, [object_])
                and is_free("o", object_)
            ):
                add("s", subject)
                add("o", object_)
        fill("o", frame.pools["o"], size)
        invent_up_to("o", 2)
        fill("s", () if invent else frame.pools["s"], len(nodes["o"]))
        invented = len(nodes["s"]) < 2
        if not invented:
            del nodes["o"][len(nodes["s"]) :]
        invent_up_to("s", len(nodes["o"]))
        for side in nodes:
            self._generator.shuffle(nodes[side])
        self._links.update(_links(nodes["s"], nodes["o"]))
        self._described.update((frame.relation, subject) for subject in nodes["s"])
        return Group(frame, nodes, invented, negated)

    def _some[Item](self, items: Sequence[Item]) -> list[Item]:
        return self._generator.sample(items, min(len(items), _CANDIDATES))

    def _invent(self, kind: str) -> str:
        if kind == "number":
            while True:
                number = str(
                    self._generator.randrange(2, 10 ** self._generator.choice((2, 2, 3, 3, 4, 7)))
                )
                if words.split_of_new_word(number) == self._split:
                    return number
        word = words.invent_word(self._generator, self._split)
        forms = {"activity": f"{word}ing", "plural": words.plural(word), "name": word.title()}
        return forms.get(kind, word)


def _links(subjects: Sequence[str], objects: Sequence[str]) -> set[frozenset[str]]:
    ends = (
        [lemma for node in nodes for lemma in words.content_lemmas(node)]
        for nodes in (subjects, objects)
    )
    return set(map(frozenset, itertools.product(*ends)))
