"""Finds two words in a sentence that can be exchanged for others, as a triple's ends can."""

import re
from typing import NamedTuple

from data_utils.fact_questions import words
from data_utils.lexicon import lemma_table

_MAX_WORDS = 40
_CANDIDATE = re.compile(
    r"(?<![^\s(])(?:(?P<article>[Aa]n?) )?"
    r"(?P<word>[A-Z][a-z]+(?: [A-Z][a-z]+)+|[A-Za-z]+|\d+)(?=[,;:)]?(?: |$))"
)
_NOUN_OPENERS = frozenset("a an the every each all some most many our of in on at for".split())  # noqa: SIM905


class Slot(NamedTuple):
    kind: str
    word: str


class Clause(NamedTuple):
    template: str
    subject: Slot
    object: Slot


def find_clause(sentence: str) -> Clause | None:
    """Opens the first and the last noun, name or number, if other words stand between them."""
    text = sentence.rstrip(".! ")
    if len(text.split()) > _MAX_WORDS or re.search("[{}?]|___", text):
        return None
    found = [(match, kind) for match in _CANDIDATE.finditer(text) if (kind := _kind(match))]
    if len(found) < 2:
        return None
    (first, first_kind), (last, last_kind) = found[0], found[-1]
    subject, object_ = _slot(first, first_kind), _slot(last, last_kind)
    before, between, after = (
        text[: first.start()],
        text[first.end() : last.start()],
        text[last.end() :],
    )
    rest = words.content_lemmas(before + between + after)
    # A word that is said twice would give the answer away.
    ends = words.content_lemmas(subject.word), words.content_lemmas(object_.word)
    if not between.strip() or ends[0] & ends[1] or rest & (ends[0] | ends[1]):
        return None
    if not re.match("[A-Z]{2}|I ", before):
        before = before[:1].lower() + before[1:]
    template = f"{before}{_marker(first, 's')}{between}{_marker(last, 'o')}{after}"
    return Clause(template, subject, object_)


def _marker(match: re.Match[str], side: str) -> str:
    return f"{{a_{side}}}" if match["article"] else f"{{{side}}}"


def _slot(match: re.Match[str], kind: str) -> Slot:
    return Slot(kind, match["word"] if kind == "name" else match["word"].lower())


def _kind(match: re.Match[str]) -> str | None:
    written, word = match["word"], match["word"].lower()
    if word.isdigit():
        return "number"
    if words.is_stop_word(word.split()[0]):
        return None
    lemma = lemma_table().get(word, word)
    is_known = any(words.can_be(part, lemma) for part in ("noun", "verb", "adj", "adv"))
    if written[0].isupper() and (match.start() > 0 or not is_known):
        return "name"
    earlier = match.string[: match.start("word")].lower().split()
    opens_phrase = not earlier or earlier[-1] in _NOUN_OPENERS
    ends_sentence = match.end() == len(match.string) and earlier[-1:] != ["to"]
    if not words.can_be("noun", lemma) or not (opens_phrase or ends_sentence):
        return None
    if not ends_sentence and words.can_be("adj", word) and not words.is_countable(word):
        return None
    if word == words.plural(lemma):
        return "plural"
    if word != lemma:
        return None
    is_bare = not match["article"] and earlier[-1:] not in (["the"], ["every"], ["each"])
    return "mass" if is_bare and not words.is_countable(word) else "countable"
