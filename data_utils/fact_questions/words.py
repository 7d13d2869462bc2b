"""English word forms, invented words, and words to keep out."""

import functools
import random
import re
import zlib

from wordfreq import zipf_frequency

from data_utils.lexicon import _lookup, lemma_table, stop_words

SPLITS = ("train", "dev", "test")
_DEAL = ("train", "train", "train", "dev", "test")

_OFFENSIVE = re.compile(
    r"""fuck|shit|cunt|nigg|porn|whore|slut|bitch|masturb|\b(?:sex|rap(?:e|ing|ist)|fag|retard
    |genital|penis|vagin|dildo|orgasm|erot|ejacul|copulat|fornicat|prostitu|incest|molest|nazi
    |suicid|murder|tortur|terroris|slave|lesbian|homosex|piss|bastard|testic|condom\b|nipple|adulter
    |kill|stab(?:s|bing)?\b|racis|vibrator|brothel|hooker|stripper|pimp|procreat|genocid)|\b(?:ass
    |asshole|arse|anus|anal|butt|cock|dick|pussy|tit|boob|breast|crap|poop|turd|fart|cum|semen|sperm
    |gay|queer|dyke|jew|gypsy|negro|chink|coon|spic|kike|wank|horny|naked|nude|idiot|moron|midget
    |cripple|drown|peeing|pee|urine|herpes|cannabis|drowning|dying|corpse|heroin|cocaine
    |urinate|defecate|nudity|arousal|screwing|erection)s?\b""",
    re.VERBOSE | re.IGNORECASE,
)
_ONSETS = "b bl br ch d dr f fl g gl gr j k kr l m n p pl pr r s sk sn st t tr v w z".split()  # noqa: SIM905
_VOWELS = "a e i o u a e i o oo ee".split()  # noqa: SIM905
_ENDINGS = "b ck d f g k l m mp n nd nt p r sh t x".split()  # noqa: SIM905


def dealt_split(position: int) -> str:
    """Deals three of every five to train, one to dev and one to test."""
    return _DEAL[position % len(_DEAL)]


def split_of_new_word(word: str) -> str:
    return dealt_split(zlib.crc32(word.encode()))


def is_offensive(text: str) -> bool:
    return _OFFENSIVE.search(text) is not None


@functools.cache
def is_stop_word(word: str) -> bool:
    return word in _stop_words()


@functools.cache
def content_lemmas(text: str) -> frozenset[str]:
    words = re.findall(r"\w+", text.lower())
    kept = [word for word in words if not is_stop_word(word)] or words
    return frozenset(lemma_table().get(word, word) for word in kept)


@functools.cache
def frequency(word: str) -> float:
    """On the Zipf scale: 3 is once in a million words."""
    return zipf_frequency(word, "en")


def can_be(part_of_speech: str, word: str) -> bool:
    """Whether the dictionary has the word as a `noun`, `verb` or `adj`."""
    return word in _dictionary()[part_of_speech]


def plural(noun: str) -> str:
    if re.search("(s|x|z|sh|ch)$", noun):
        return noun + "es"
    return re.sub("(?<=[^aeiou])y$", "ie", noun) + "s"


def gerund(action: str) -> str:
    verb, space, rest = action.partition(" ")
    regular = re.sub("(?<=[^e])e$", "", verb) + "ing"
    spellings = [regular, verb + verb[-1] + "ing", re.sub("ie$", "y", verb) + "ing"]
    known = [word for word in spellings if lemma_table().get(word) == verb]
    return max(known or spellings, key=frequency) + space + rest


def is_countable(noun: str) -> bool:
    """Whether it is a singular noun whose plural is in ordinary use."""
    return _is_singular(noun) and frequency(plural(noun)) > max(frequency(noun) - 0.9, 0)


def is_mass_noun(noun: str) -> bool:
    return _is_singular(noun) and frequency(plural(noun)) < frequency(noun) - 1.1


def _is_singular(noun: str) -> bool:
    return can_be("noun", noun) and noun not in lemma_table() and not re.search("...ing$", noun)


def is_mostly_verb(word: str, margin: float = 0.1) -> bool:
    """Whether its -ing form is about as common as its -s form, which a noun has too."""
    return can_be("verb", word) and frequency(gerund(word)) > frequency(plural(word)) - margin


def is_mostly_noun(word: str) -> bool:
    return can_be("noun", word) and not is_mostly_verb(word) and not can_be("adj", word)


def article(text: str) -> str:
    vowel_sound = re.match("(?!uni|us[eu]|ut[ei]|eu|one)[aeiou]|hour|hon[eo]|heir", text.lower())
    return "an" if vowel_sound else "a"


def invent_word(generator: random.Random, split: str) -> str:
    """A word that English lacks, and that no other split can get."""
    while True:
        parts = [_ONSETS, _VOWELS] * generator.choice((1, 2, 2, 2)) + [_ENDINGS]
        word = "".join(map(generator.choice, parts))
        if split_of_new_word(word) == split and not frequency(word) and not is_offensive(word):
            return word


@functools.cache
def _stop_words() -> frozenset[str]:
    return frozenset(stop_words())


@functools.cache
def _dictionary() -> dict[str, frozenset[str]]:
    return {name: frozenset(words) for name, words in _lookup("lemma_index").items()}
