"""What a person types into the page, as a question and its facts."""

import re
import reprlib
from collections.abc import Mapping
from typing import Any

from data_utils.files import is_text
from data_utils.formats.fact_fields import COMMONSENSE_RELATIONS, node_text, relation_name
from data_utils.records import MAX_OTHER_CHARACTERS, MAX_PASSAGE_CHARACTERS, Fact, Question
from reader_core.web.limits import Refusal

_LONGEST = {"passage": MAX_PASSAGE_CHARACTERS, "question": MAX_OTHER_CHARACTERS}
_LONGEST_LIST = 100_000
_MOST_RELATION_WORDS = 3
_VERBS = {
    "can": "CapableOf",
    "cannot": "NotCapableOf",
    "found in": "AtLocation",
    "is an": "IsA",
    "has": "HasA",
    "have": "HasA",
    "needs": "HasPrerequisite",
    "used to": "UsedFor",
    "wants": "Desires",
}
_FILLERS = re.compile(r"^(?:an?|the) | (?:is|are)(?: an?)?$|[.!]$")
_DENIAL = re.compile(r"\b(?:not|no|never)\b|n't\b")


def typed_question(form: Mapping[str, Any]) -> Question:
    passage, question = _text(form, "passage"), _text(form, "question")
    choices = tuple(filter(None, map(str.strip, _text(form, "choices").splitlines())))
    if not question.strip():
        raise Refusal(400, "type a question", "question")
    if len(choices) < 2:
        raise Refusal(400, "give two choices or more, each on its own line", "choices")
    if len(set(choices)) < len(choices):
        raise Refusal(400, "two of the choices are the same", "choices")
    return Question(passage.strip(), question.strip(), choices)


def typed_facts(form: Mapping[str, Any], as_sentences: bool, most: int) -> tuple[Fact, ...]:
    numbered = enumerate(_text(form, "facts").splitlines(), 1)
    lines = {number: line for number, line in numbered if line.strip()}
    if len(lines) > most:
        raise Refusal(400, f"type {most} facts at most; a file of facts can hold more", "facts")
    facts = []
    for number, line in lines.items():
        if not (fact := Fact.of_sentence(line) if as_sentences else read_triple(line)):
            raise Refusal(
                400,
                f"line {number}, {reprlib.repr(line.strip())}, needs three parts: a thing, "
                "a relation and another thing, such as “horse, UsedFor, ride”",
                "facts",
            )
        facts.append(fact)
    return tuple(dict.fromkeys(facts))


def read_triple(line: str) -> Fact | None:
    """From `horse, UsedFor, ride`, `UsedFor, horse, ride` or `A horse is used for riding.`"""
    parts = [part.strip(' "“”()') for part in re.split(r"[,;|\t]", line.strip().strip(",;|"))]
    if len(parts) == 1:
        return _triple_in_words(parts[0].split())
    if len(parts) != 3:
        return None
    if _known_relation(parts[0]) and not _known_relation(parts[1]):
        parts[:2] = parts[1], parts[0]
    return _triple(parts[0], _known_relation(parts[1]) or relation_name(parts[1]), parts[2])


def _triple_in_words(words: list[str]) -> Fact | None:
    found = [
        (relation, start, start + length)
        for length in range(_MOST_RELATION_WORDS, 0, -1)
        for start in range(1, len(words) - length)
        if (relation := _known_relation(" ".join(words[start : start + length])))
    ]
    if not found:
        return None
    # In "a wheel is a part of a car", "is a" only leads up to the relation.
    relation, start, end = min(found, key=lambda match: match[0] == "IsA")
    subject, object_ = " ".join(words[:start]), " ".join(words[end:])
    # A denial that is not part of the relation would be read as its opposite.
    return (
        None
        if _DENIAL.search(node_text(f"{subject} {object_}"))
        else _triple(subject, relation, object_)
    )


def _known_relation(written: str) -> str:
    relation = _VERBS.get(written.lower()) or relation_name(written)
    return relation if relation in COMMONSENSE_RELATIONS else ""


def _triple(subject: str, relation: str, object_: str) -> Fact | None:
    fact = Fact(relation, *(_FILLERS.sub("", node_text(node)) for node in (subject, object_)))
    return fact if all(fact) else None


def _text(form: Mapping[str, Any], field: str) -> str:
    text, longest = form.get(field, ""), _LONGEST.get(field, _LONGEST_LIST)
    if not isinstance(text, str) or not is_text(text):
        raise Refusal(400, "this holds something that is not text", field)
    if len(text) > longest:
        raise Refusal(400, f"this is over the limit of {longest:,} characters", field)
    return text
