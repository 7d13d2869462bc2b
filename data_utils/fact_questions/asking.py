"""Words one question about a group, in the form that a style's readers need."""

import random
import re
from collections.abc import Sequence
from typing import NamedTuple

from data_utils.fact_questions import words
from data_utils.fact_questions.groups import Group
from data_utils.fact_questions.passages import (
    draw_holdings,
    draw_people,
    draw_story,
    names_person,
)
from data_utils.fact_questions.wordings import SLOT, capitalized, fill

OPEN, CLOZE, CHOICE = STYLES = ("open", "cloze", "choice")
MAX_CHOICES = 5

_BLANK = "____"
_BLANK_SHARE = {OPEN: 0.45, CLOZE: 1.0, CHOICE: 0.15}
_PASSAGE_SHARE = {OPEN: 0.5, CLOZE: 1.0, CHOICE: 1.0}
_INDIRECT_SHARE = {OPEN: 0.35, CLOZE: 0.0, CHOICE: 0.3}
"""Of the questions that can name their subject through the passage."""
_SUBJECT_PHRASE = re.compile(r"\{a_s\}|[Tt]he \{s\}")


class Target(NamedTuple):
    """What to ask: one side of a member's fact, with the other members' as wrong choices."""

    side: str
    members: Sequence[int]
    """The member asked about comes first, and its partner second."""
    denied: bool = False
    """Whether the question asks what does not hold."""


class Draft(NamedTuple):
    passage: str
    question: str
    choices: list[str]
    answer: int
    opposite_answer: int
    kind: str


def word_question(
    generator: random.Random, split: str, style: str, group: Group, target: Target
) -> Draft:
    """Nothing in the draft but its answers depends on which of two partners is right."""
    given_side = "o" if target.side == "s" else "s"
    given = group.nodes[given_side][target.members[0]]
    order = generator.sample(target.members, len(target.members))
    nodes = [group.nodes[target.side][member] for member in order]
    question, form = _draw_template(generator, style, group, target, nodes)
    kind = "subject" if target.side == "s" else "object"

    passage = ""
    if _can_point(group, target, question) and generator.random() < _INDIRECT_SHARE[style]:
        shown = target.members if style == OPEN else target.members[:1]
        passage, reference = draw_holdings(generator, split, [group.nodes["s"][at] for at in shown])
        question, kind = _SUBJECT_PHRASE.sub(reference, question), "indirect"
    elif generator.random() < _PASSAGE_SHARE[style]:
        passage = _draw_passage(generator, split, style, group, target)

    (person,) = draw_people(generator, split, 1)
    right, other = (order.index(member) for member in target.members[:2])
    subjects = "invented" if group.invented else "shuffled"
    return Draft(
        capitalized(person.tell(passage)),
        capitalized(person.tell(fill(question, {given_side: given}), names_person(passage))),
        [fill(form, {target.side: node}) for node in nodes],
        *((other, right) if target.denied else (right, other)),
        kind=f"{subjects}_{'negated' if group.negated else kind}",
    )


def _draw_template(
    generator: random.Random, style: str, group: Group, target: Target, nodes: Sequence[str]
) -> tuple[str, str]:
    """A question with the given side still open, and the form of its choices."""

    def is_usable(template: str) -> bool:
        # A reader of triples has to meet a node as the triple spells it.
        return style == OPEN or "_ing}" not in template

    wordings = group.frame.wordings
    asks = [ask for ask in wordings.asks[target.side] if is_usable("".join(ask))]
    if asks and not target.denied and generator.random() >= _BLANK_SHARE[style]:
        return generator.choice(asks)
    templates = wordings.denials if target.denied else wordings.statements + wordings.events
    template = generator.choice(list(filter(is_usable, templates)))
    slot = next(slot for slot in SLOT.finditer(template) if slot[2] == target.side)
    blank, form = _BLANK, slot[0]
    if slot[1] and (style == CLOZE or generator.random() < 0.5):
        articles = set(map(words.article, nodes))
        blank, form = (
            f"{articles.pop() if len(articles) == 1 else 'the'} {_BLANK}",
            f"{{{slot[2]}}}",
        )
    return template.replace(slot[0], blank), form


def _can_point(group: Group, target: Target, question: str) -> bool:
    is_about_thing = target.side == "o" and group.frame.kinds["s"] == "thing"
    is_plain = not names_person(question) and not group.negated
    return is_about_thing and is_plain and _SUBJECT_PHRASE.search(question) is not None


def _draw_passage(
    generator: random.Random, split: str, style: str, group: Group, target: Target
) -> str:
    side = target.side if style == CLOZE or generator.random() < 0.25 else "s"
    # With their partners, so that the opposite facts tie the passage to the choices just as well.
    shown = {*target.members, *(map(group.partner, target.members) if side != target.side else ())}
    kind = group.frame.kinds[side]
    if group.frame.relation == "AtLocation" and side == "s":
        kind = "countable"  # These are only talked about: a scene would say where they are.
    return draw_story(generator, split, kind, [group.nodes[side][at] for at in sorted(shown)])
