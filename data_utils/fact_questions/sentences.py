"""Finds two words in a sentence that can be exchanged for others, as a triple's ends can."""

import re
from typing import NamedTuple

from data_utils.fact_questions import words
from data_utils.lexicon import lemma_table

_MAX_WORDS = 40
_CANDIDATE = re.compile(
    r"(?<![^\s(])(?:(?P<article>[Aa]n?) )?"
    r"(?P<word>[A-Z][a-z]+(?: [A-Z][a-z]+)+|[A-Za-z]{2,}|\d+)(?=[,;:)]?(?: |$))"
)
_DETERMINERS = ("a", "an", "the", "every", "each", "all", "some", "most", "many", "our", "their")
_PREPOSITIONS = ("of", "in", "into", "on", "at", "for", "from", "with", "by", "than")


class Slot(NamedTuple):
    kind: str
    word: str


class Clause(NamedTuple):
    template: str
    subject: Slot
    object: Slot


def find_clause(sentence: str) -> Clause | None:
    """Opens the first and the last noun, name or number, if words stand between them."""
    text = re.sub(r" (?=,|'s\b)", "", sentence.rstrip(".! "))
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
    opening = before.partition(" ")[0]
    if opening != "I" and opening[1:] == opening[1:].lower() and _is_common(opening.lower()):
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
    if written[0].isupper() and (match.start() > 0 or not _is_common(word)):
        return "name"
    earlier = match.string[: match.start("word")].lower().split()
    previous = "".join(earlier[-1:])
    following = "".join(match.string[match.end() :].lower().split()[:1])
    if previous.isdigit() or not words.can_be("noun", lemma) or not _ends_noun_phrase(following):
        return None
    is_alone = previous in ("", *_DETERMINERS, *_PREPOSITIONS)
    if not is_alone and (words.is_stop_word(previous) or words.is_mostly_verb(lemma)):
        return None
    if word == words.plural(lemma):
        return "plural" if is_alone or not following or words.is_stop_word(following) else None
    if word != lemma:
        return None
    is_determined = not set(earlier[-2:]).isdisjoint(_DETERMINERS)
    if match["article"] or (is_determined and not words.is_mass_noun(word)):
        return "countable"
    is_mass = words.is_mass_noun(word) and not words.can_be("adj", word)
    return "mass" if is_mass and (is_alone or _is_verb(previous)) else None


def _ends_noun_phrase(following: str) -> bool:
    """Not so in `steam engine` or `a kind of`, where another first noun would make no sense."""
    if following == "of":
        return False
    is_noun = words.can_be("noun", lemma_table().get(following, following))
    return not is_noun or words.is_stop_word(following) or _is_verb(following)


def _is_verb(word: str) -> bool:
    lemma = lemma_table().get(word, word)
    return words.is_mostly_verb(lemma, margin=0.4) and not word.endswith("ing")


def _is_common(word: str) -> bool:
    """Whether a capital at the start of a sentence is no sign of a name."""
    lemma = lemma_table().get(word, word)
    is_known = any(words.can_be(part, lemma) for part in ("noun", "verb", "adj", "adv"))
    return is_known or words.is_stop_word(word)
