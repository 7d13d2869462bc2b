"""Plain sentences in a text file: one a line, in a list, or in paragraphs."""

import itertools
import re
from collections.abc import Iterator

from data_utils.containers.json_values import parse_json
from data_utils.files import NumberedLines
from data_utils.treebank import TITLES

_BULLET = re.compile(r"(?:[-*•–◦▪]|\(?\d{1,3}[.)])\s+")
_HEADING = re.compile(r"#+(?: .*)?|[-=*_]{3,}|```\w*")
_QUOTED = re.compile(r'"((?:[^"\\]|"")*+)",?|“([^“”]*)”')
_ENDS_SENTENCE = re.compile(r"""[.!?]["'”’)]*$""")
_BREAK = re.compile(r"""([.!?]["'”’)]*)\s+(?=["“(]?[A-Z])""")
_ABBREVIATION = re.compile(rf"(?:\b(?:{TITLES}|[A-Z]|No|Fig|approx|cf)|\.[A-Za-z])\.$")
_UNFINISHED = re.compile(r"(?:[,.]| (?:the|an?|and|or|of|to|in|on|at|by|for|from|with|is|are))$")
_NARROWEST_PAGE = 30
_WIDEST_PAGE = 200
_LONGEST_PARAGRAPH = 10_000
_SHARE_OF_A_FULL_LINE = 0.8


def read_sentences(lines: NumberedLines) -> Iterator[tuple[int, str]]:
    """Each sentence, with the line on which it or its paragraph starts."""
    for block in _blocks(lines):
        for number, text in _unwrapped(block):
            if quoted := _QUOTED.fullmatch(text):
                yield number, (quoted[1] or quoted[2] or "").replace('""', '"')
            elif text.startswith('"') and isinstance(string := parse_json(text), str):
                yield number, string
            else:
                bullet = _BULLET.match(text)
                for sentence in _split(text[bullet.end() :] if bullet else text):
                    yield number, sentence


def _blocks(lines: NumberedLines) -> Iterator[list[tuple[int, str]]]:
    """The runs of lines that may each be one paragraph."""
    block: list[tuple[int, str]] = []
    for number, line in lines:
        text = line.strip()
        is_break = not text or bool(_HEADING.fullmatch(text))
        if not is_break:
            block.append((number, text))
        if block and (is_break or len(text) > _WIDEST_PAGE or len(block) == _LONGEST_PARAGRAPH):
            yield block
            block = []
    if block:
        yield block


def _unwrapped(block: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """Joins the lines of a block that was wrapped to a page's width. Others stay apart."""
    texts = [text for _, text in block]
    width = max(map(len, texts))
    open_ends = {
        position: (text, following)
        for position, (text, following) in enumerate(itertools.pairwise(texts))
        if not _ends_sentence(text) and not _BULLET.match(following)
    }
    full = {
        position
        for position, (text, following) in open_ends.items()
        if len(text) + 1 + len(following.split()[0]) >= _SHARE_OF_A_FULL_LINE * width
    }
    is_wrapped = (
        width >= _NARROWEST_PAGE
        and _ends_sentence(texts[-1])
        and set(open_ends) - full <= {0}  # The first line may be a title.
        and any(texts[n + 1][0].islower() or _UNFINISHED.search(texts[n][-10:]) for n in full)
    )
    if not is_wrapped:
        return block
    starts = [position for position in range(len(block)) if position - 1 not in full]
    ends = [*starts[1:], len(block)]
    return [(block[a][0], " ".join(texts[a:b])) for a, b in zip(starts, ends, strict=True)]


def _ends_sentence(text: str) -> bool:
    return bool(_ENDS_SENTENCE.search(text[-10:])) and not _ABBREVIATION.search(text[-10:])


def _split(text: str) -> Iterator[str]:
    start = 0
    for match in _BREAK.finditer(text):
        if _ends_sentence(text[max(start, match.end(1) - 10) : match.end(1)]):
            yield text[start : match.end(1)]
            start = match.end()
    yield text[start:]
