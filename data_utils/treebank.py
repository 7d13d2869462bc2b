"""Penn Treebank tokens and sentences, by the conventions of the Children's Book Test."""

import re
import unicodedata

_BRACKETS = {"(": "-LRB-", ")": "-RRB-", "[": "-LSB-", "]": "-RSB-", "{": "-LCB-", "}": "-RCB-"}
_PLAIN_FORMS = {name: bracket for bracket, name in _BRACKETS.items()} | {
    "``": '"',
    "''": '"',
    "`": "'",
}
_CLOSERS = frozenset({"''", "'", "-RRB-", "-RSB-", "-RCB-"})
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("‘’‚‛ʼ´`", "'")
    | dict.fromkeys("“”„‟«»", '"')
    | dict.fromkeys("–—―", "--")
    | dict.fromkeys("‐‑", "-")
    # Underscores mark italics; the rest are invisible.
    | dict.fromkeys("_\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff", "")
    | {"…": "..."}
)
TITLES = "Mr|Mrs|Ms|Messrs|Mme|Mlle|Dr|St|Mt|Rev|Prof|Capt|Col|Gen|Lieut|Sgt|Hon|Esq|Jr|Sr|etc|vs"
_SENTENCE_OPENERS = (
    "A|About|After|An|As|At|But|He|Her|Here|However|If|In|It|Last|Many|More|Now|Once|One|Other"
    "|Our|She|Since|So|Some|Such|That|The|Their|Then|There|These|They|This|We|What|When|While"
    "|Yet|You"
)
_CLITIC = r"(?i:n't|'(?:s|m|d|ll|re|ve))\b"
_WORD_PART = rf"(?:[dDoOlL]'(?=\w\w))?(?:(?!{_CLITIC})\w)+"
_TOKEN = re.compile(
    rf"""
      (?i:{TITLES})\.
    | (?:[A-Za-z]\.){{2,}}                                          # a.m.
    | [A-Za-z]\.(?=\s)(?!\s+(?=[A-Z])(?i:{_SENTENCE_OPENERS})\s)    # an initial
    | \d+(?:[.,:/]\d+)+
    | (?<=\w){_CLITIC} | (?i:n't)\b
    | (?i:can(?=not\b)|gon(?=na\b)|wan(?=na\b)|'t(?=(?:is|was)\b))
    | (?i:'(?:em|till?|cause)\b|'n'|ol'(?!\w))
    | (?!\w+{_CLITIC})(?:\w+[aeiouy]'[aeiou]\w*|[A-HJ-XZ]'\w\w+)    # ma'am, M'Coy
    | {_WORD_PART}(?:-{_WORD_PART})*
    | (?P<opening>"(?=[\w$])|(?<!\w)'(?=[^\W\d]\S))
    | (?P<ellipsis>\.{{3,}}|\.(?:\s\.){{2,}})
    | (?P<dash>-{{2,}})
    | [!?]+ | \*+ | \S
    """,
    re.VERBOSE,
)


def tokenize(text: str) -> list[str]:
    """Tokens of ordinary prose. Neither line wrapping nor the style of quotes changes them.

    As in CBT, a quote mark opens only right before a word, and a single one only before a word of
    two characters or more: the mark in `'I know` counts as closing.
    """
    text = unicodedata.normalize("NFC", text).replace("``", '"').translate(_TYPOGRAPHY)
    text = re.sub(r"(?<=\w-)[ \t]*\n[ \t]*(?=\w)", "", text)
    text = " ".join(text.replace("''", '"').split())
    return [_spell(match) for match in _TOKEN.finditer(text)]


def split_sentences(tokens: list[str]) -> list[list[str]]:
    """Cuts after each `.`, `!` or `?` and the closing marks that follow it, and nowhere else."""
    sentences: list[list[str]] = [[]]
    has_ended = False
    for token in tokens:
        is_stop = token == "." or token[0] in "!?"
        if has_ended and not is_stop and token not in _CLOSERS:
            sentences.append([])
            has_ended = False
        sentences[-1].append(token)
        has_ended |= is_stop
    return sentences if tokens else []


def plain_form(token: str) -> str:
    """A token with ordinary quotes and brackets, as taggers know them."""
    return _PLAIN_FORMS.get(token, token)


def _spell(match: re.Match[str]) -> str:
    token = match[0]
    match match.lastgroup:
        case "opening":
            return "``" if token == '"' else "`"
        case "ellipsis":
            return "..."
        case "dash":
            return "--"
    return "''" if token == '"' else _BRACKETS.get(token, token)
