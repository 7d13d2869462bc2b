"""Decides which nodes can fill a wording's slot: a thing, a place, an action and so on."""

import functools
from collections import Counter
from collections.abc import Sequence

from data_utils.fact_questions import words
from data_utils.lexicon import lemma_table
from data_utils.records import Fact

_MIN_FREQUENCY = 3.0
_MAX_NOUN_FREQUENCY = 5.1
"""Commoner nouns, such as `point` and `order`, have too many senses."""

_BEINGS = "animal bird fish insect mammal occupation person pet profession reptile rodent"
_PLACES = "building establishment room shop store"
_MATERIALS = "fabric material metal"
_HOMES_OF_THINGS = """attic backpack band basement bathroom bedroom cabinet closet cupboard desk
drawer fridge garage garden house kitchen market office orchestra pocket purse refrigerator shed
shelf store suitcase supermarket table toolbox"""
_MISFITS = frozenset(
    """ability able bath box butcher clipper colony consequence daughter day die door electricity
    entity eureka foot germ hang happiness hippy ignorance inside interview jean laundry near pant
    potato profit quantity ready relation robbery sale scarf self seller seven similar sky stair
    thong trash tree usual vacation verdict world""".split()  # noqa: SIM905
)
"""Words that ConceptNet's noise would put in the wrong kind."""
_ACTION_RELATIONS = ("UsedFor", "CapableOf", "Desires")


class NodeKinds:
    """Unless the file is `trusted`, a word must be common, and other facts must show its kind."""

    def __init__(self, facts: Sequence[Fact], trusted: bool) -> None:
        self._trusted = trusted
        self._as_subject = Counter((fact.relation, fact.subject) for fact in facts)
        self._as_object = Counter((fact.relation, fact.object) for fact in facts)
        self._beings = _subjects(facts, "IsA", _BEINGS)
        self._places = _subjects(facts, "IsA", _PLACES)
        self._materials = _subjects(facts, "IsA", _MATERIALS)
        self._at_home = _subjects(facts, "AtLocation", _HOMES_OF_THINGS)
        self._things_in_category = Counter(
            fact.object
            for fact in facts
            if fact.relation == "IsA" and fact.subject in self._at_home
        )
        self.fit = functools.cache(self._fit)

    def _fit(self, kind: str, node: str) -> str | None:
        """The node as it reads in a slot of that kind, or None if it does not belong there."""
        parts = node.split()
        if not self._trusted and (len(parts) > 2 or not all(map(_is_plain, parts))):
            return None
        if kind == "action":
            return self._action(parts)
        if kind == "activity":
            if parts[0].endswith("ing"):
                parts[0] = lemma_table().get(parts[0], parts[0])
            action = self._action(parts)
            return action and words.gerund(action)
        if not _could_be(kind, parts[-1]):
            return None
        return node if self._trusted or (len(parts) == 1 and self._is(kind, node)) else None

    def _action(self, parts: list[str]) -> str | None:
        verb, phrase = parts[0], " ".join(parts)
        if not words.can_be("verb", verb):
            return None
        if self._trusted:
            return phrase if len(parts) > 1 or words.is_mostly_verb(verb, margin=0.8) else None
        if not words.is_mostly_verb(verb) or verb in lemma_table():
            return None
        uses = sum(self._as_object[relation, phrase] for relation in _ACTION_RELATIONS)
        if len(parts) == 1:
            # A verb that is often listed alone needs no object.
            return verb if uses >= 5 and not words.can_be("adj", verb) else None
        # ConceptNet drops articles and prepositions: `drive car`, but also `go school`.
        noun = lemma_table().get(parts[1], parts[1])
        if uses and parts[1] == words.plural(noun) and words.is_countable(noun):
            return phrase
        return phrase if uses >= 2 and self.fit("material", parts[1]) else None

    def _is(self, kind: str, word: str) -> bool:
        def subject_of(relation: str) -> int:
            return self._as_subject[relation, word]

        def object_of(relation: str) -> int:
            return self._as_object[relation, word]

        if kind == "quality":
            is_only_adjective = not words.can_be("verb", word) and not words.is_countable(word)
            return is_only_adjective and object_of("HasProperty") >= 8
        if not words.is_mostly_noun(word) or words.frequency(word) > _MAX_NOUN_FREQUENCY:
            return False
        match kind:
            case "being":
                acts = subject_of("CapableOf") > subject_of("UsedFor")
                return word in self._beings and acts and subject_of("AtLocation") > 0
            case "place":
                return word in self._places and object_of("AtLocation") >= 2
            case "thing":
                is_other = word in self._beings or word in self._places
                is_used = subject_of("UsedFor") > 0
                return word in self._at_home and is_used and not is_other
            case "category":
                return self._things_in_category[word] >= 4
            case "material":
                return object_of("MadeOf") >= 2 or word in self._materials
            case _:
                return object_of("Causes") >= 2


def _subjects(facts: Sequence[Fact], relation: str, objects: str) -> set[str]:
    wanted = set(objects.split())
    return {fact.subject for fact in facts if fact.relation == relation and fact.object in wanted}


def _is_plain(word: str) -> bool:
    is_spelled = word.isascii() and word.isalpha() and len(word) > 2 and word not in _MISFITS
    return is_spelled and not words.is_stop_word(word) and words.frequency(word) >= _MIN_FREQUENCY


def _could_be(kind: str, word: str) -> bool:
    if kind == "quality":
        return words.can_be("adj", word) and word not in lemma_table()
    if kind in ("material", "outcome"):
        return words.is_mass_noun(word)
    return words.is_countable(word)
