"""Sorts words into CBT's four classes. The rules for NE are fitted to its official dev set."""

import collections
import functools
import itertools
import re
from collections.abc import Iterator

NAMED_ENTITY, COMMON_NOUN, VERB, PREPOSITION = WORD_CLASSES = ("NE", "CN", "V", "P")

_WORD = re.compile(r"[^\W\d_][\w'-]*")
# Besides names, CBT's entities take in spans of time, ordinals, directions, events and rare nouns.
_ENTITY_NOUNS = re.compile(
    r"(minute|hour|day|night|week|month|year)s?|morning|afternoon|evening|midnight|fortnight"
    r"|daylight|twilight|fire|storm|war|fall|escape"
)
_NOT_BEFORE_ENTITY_NOUNS = frozenset({"next", "following", "good", "whole"})
_ENTITY_WORDS = frozenset({"first", "second", "third", "fourth", "fifth", "left", "right"})
_WEEKDAY = re.compile(r"(Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)days?")
# On the Zipf scale, where 3 is once in a million words.
_RARE_BELOW = 3.25


def classify_words(sentences: list[list[str]], tags: list[list[str]]) -> list[list[str]]:
    """The class of each token of one book, or `""` for a token in none."""
    names = _find_names(sentences)
    return [list(_classify(*pair, names)) for pair in zip(sentences, tags, strict=True)]


def _classify(tokens: list[str], tags: list[str], names: set[str]) -> Iterator[str]:
    for previous, token, following, tag in zip(
        ["", *tokens], tokens, [*tokens[1:], ""], tags, strict=False
    ):
        if not _WORD.fullmatch(token) or _WEEKDAY.fullmatch(token):
            yield ""
        elif _is_capitalized(token) and (token in names or tag.startswith("NNP")):
            # Only a name's last word counts: `Chuck`, but not `Johnny`, in `Johnny Chuck`.
            yield "" if _is_capitalized(following) else NAMED_ENTITY
        elif token in _ENTITY_WORDS:
            yield NAMED_ENTITY
        elif tag.startswith("NN"):
            yield NAMED_ENTITY if _is_entity_noun(token, previous) else COMMON_NOUN
        elif tag.startswith("VB"):
            yield VERB
        else:
            yield PREPOSITION if tag == "IN" else ""


def _find_names(sentences: list[list[str]]) -> set[str]:
    """Words that the book mostly capitalises in mid-sentence. Taggers miss some: `Cecily`."""
    counts = collections.Counter(
        token
        for tokens in sentences
        for previous, token in itertools.pairwise(tokens)
        if previous.islower() or previous == ","
    )
    return {
        token
        for token, count in counts.items()
        if _is_capitalized(token) and not token.isupper() and count > counts[token.lower()]
    }


def _is_capitalized(token: str) -> bool:
    return token[:1].isupper() and token != "I"


def _is_entity_noun(noun: str, previous: str) -> bool:
    if _ENTITY_NOUNS.fullmatch(noun):
        return previous.lower() not in _NOT_BEFORE_ENTITY_NOUNS
    return "-" in noun or _is_rare(noun)


@functools.cache
def _is_rare(word: str) -> bool:
    from wordfreq import zipf_frequency

    return zipf_frequency(word, "en") < _RARE_BELOW
