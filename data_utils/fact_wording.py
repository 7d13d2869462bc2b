"""Puts a triple into plain words."""

import functools
import re

from data_utils.records import Fact

_PREDICATES = {
    "Antonym": "is the opposite of",
    "AtLocation": "is found in",
    "CapableOf": "can",
    "Causes": "causes",
    "CausesDesire": "makes you want to",
    "CreatedBy": "is created by",
    "DefinedAs": "is defined as",
    "DerivedFrom": "is derived from",
    "DesireOf": "wants",
    "Desires": "wants",
    "DistinctFrom": "is different from",
    "Entails": "involves",
    "EtymologicallyDerivedFrom": "comes from the word",
    "EtymologicallyRelatedTo": "has the same origin as",
    "FormOf": "is a form of the word",
    "HasA": "has",
    "HasContext": "is a word used in",
    "HasFirstSubevent": "begins with",
    "HasLastSubevent": "ends with",
    "HasPainCharacter": "is a pain that feels",
    "HasPainIntensity": "is a pain whose strength is",
    "HasPrerequisite": "requires",
    "HasProperty": "is",
    "HasSubevent": "involves",
    "InheritsFrom": "has the traits of",
    "InstanceOf": "is an example of",
    "IsA": "is a kind of",
    "LocatedNear": "is found near",
    "LocationOfAction": "is done in",
    "MadeOf": "is made of",
    "MannerOf": "is a way to",
    "MotivatedByGoal": "is done in order to",
    "ObstructedBy": "is prevented by",
    "PartOf": "is part of",
    "ReceivesAction": "can be",
    "RelatedTo": "is related to",
    "SimilarSize": "is about the size of",
    "SimilarTo": "is similar to",
    "SymbolOf": "is a symbol of",
    "Synonym": "means the same as",
    "UsedFor": "is used for",
    "genus": "belongs to the genus",
}


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_AUXILIARIES = _words("is are was were can could may might must shall should will would does did")
_ADVERBS = _words("also always never often only sometimes usually")
_PREPOSITIONS = _words(
    """about above across after against among around as at before behind below beside between by
    during for from in inside into like near of on outside over than through to under with within"""
)
_PARTICIPLES = _words(
    """born bought built caught drawn driven eaten found given grown held kept known made paid
    seen sent shown sold spoken sung taken taught worn written"""
)
_PAST_VERBS = _words(
    """ate beat became began bought built drew gave grew had held led left lost made met paid ran
    sang sent sold spoke taught took went won wrote"""
)
# "Died in" is what the subject did; "founded in" is what was done to it.
_ACTIVE_PAST = _words(
    """appeared arrived belonged competed died ended graduated happened lived moved occurred played
    retired served starred started studied worked"""
)
_ADJECTIVES_BEFORE_OF = _words("afraid aware capable east fond free full north part south west")
_NOUNS_LIKE_VERBS = _words("breed creed hours ingredients news series species speed symptoms")
_WORD_BREAK = re.compile(r"[\s_/-]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def fact_sentence(fact: Fact) -> str:
    """`Paris is the capital of france.` for (capital_of, paris, france). A sentence is kept."""
    if fact.is_sentence:
        return fact.subject
    text = relation_template(fact.relation).format(s=fact.subject, o=fact.object)
    return f"{text[0].upper()}{text[1:]}{'' if text.endswith('.') else '.'}"


@functools.lru_cache(maxsize=4096)
def relation_template(relation: str, negated: bool = False) -> str:
    """A clause with `{s}` for the subject and `{o}` for the object."""
    if relation in _PREDICATES:
        words = _PREDICATES[relation].split()
    else:
        name = re.split("[/#:]", relation.rstrip("/#:"))[-1]
        words = [word for word in _WORD_BREAK.split(name.strip()) if word]
        if len(words) > 1 and words[0].lower() == "not":
            rest = name.strip()[len("not") :].lstrip(" _-")
            return relation_template(rest, not negated)
        words = [word.lower().replace("{", "{{").replace("}", "}}") for word in words]
        words = _with_verb(words or ["related", "to"])
        if not _is_verb(words[0]):
            return f"the {' '.join(words)} of {{s}} is {'not ' * negated}{{o}}"
    return f"{{s}} {' '.join(_denied(words) if negated else words)} {{o}}"


def _is_verb(word: str) -> bool:
    if word in _AUXILIARIES | _PAST_VERBS | _ADVERBS | {"cannot"}:
        return True
    if word in _NOUNS_LIKE_VERBS or word.endswith(("ss", "us", "is")):
        return False
    return word.endswith(("s", "ed"))


def _with_verb(words: list[str]) -> list[str]:
    """Supplies the `is` that names such as `capital_of` and `bornIn` leave out."""
    first, last = words[0], words[-1]
    if first in ("is", "was") and last == "of" and len(words) == 3:
        return [first, *_with_verb(words[1:])[1:]] if not _is_verb(words[1]) else words
    if last not in _PREPOSITIONS or first in _ACTIVE_PAST:
        return words
    if first == "born":
        return ["was", *words]
    if first in _PARTICIPLES or first in _PREPOSITIONS or first.endswith("ed"):
        return ["is", *words]
    if _is_verb(first):
        return words
    if last == "of" and first not in _ADJECTIVES_BEFORE_OF | {"a", "an", "the"}:
        return ["is", "the", *words]
    return ["is", *words]


def _denied(words: list[str]) -> list[str]:
    verb, rest = words[0], words[1:]
    if verb in ("can", "cannot"):
        return ["cannot" if verb == "can" else "can", *rest]
    if verb in _AUXILIARIES:
        return [verb, *rest[1:]] if rest[:1] == ["not"] else [verb, "not", *rest]
    if verb in _ADVERBS:
        return rest if verb == "never" else ["never", *rest]
    if not verb.endswith("s"):
        return ["never", *words]
    stem = re.sub(r"(?<=ss|sh|ch)es$|(?<=[xo])es$|s$", "", re.sub(r"(?<=..)ies$", "y", verb))
    return ["does", "not", "have" if verb == "has" else stem, *rest]
