"""CBT's recipe: a word of one sentence is blanked, and the 20 sentences before are the story."""

import random
from collections.abc import Iterator
from typing import NamedTuple

from data_utils.records import BLANK, MAX_OTHER_TOKENS, MAX_PASSAGE_TOKENS
from data_utils.word_classes import COMMON_NOUN, NAMED_ENTITY, WORD_CLASSES

STORY_SENTENCES = 20
CANDIDATES = 10


class ClassifiedBook:
    """A book's sentences, and the class of each token."""

    def __init__(self, sentences: list[list[str]], classes: list[list[str]]) -> None:
        self.sentences = sentences
        self.classes = classes

    def story(self, end: int) -> list[list[str]]:
        """The sentences before sentence `end`."""
        return self.sentences[end - STORY_SENTENCES : end]

    def story_words(self, end: int) -> dict[str, dict[str, str]]:
        """For each class, the story's distinct words, keyed by their lower-case forms."""
        words: dict[str, dict[str, str]] = {word_class: {} for word_class in WORD_CLASSES}
        for index in range(end - STORY_SENTENCES, end):
            for token, word_class in zip(self.sentences[index], self.classes[index], strict=True):
                if word_class and token != BLANK:
                    words[word_class].setdefault(token.lower(), token)
        return words


class Blank(NamedTuple):
    """The place of a word that can be asked for."""

    book: ClassifiedBook
    sentence: int
    position: int


def find_blanks(book: ClassifiedBook, word_class: str) -> Iterator[Blank]:
    """Every word of the class that is in that class in its story too, beside nine others."""
    for index in range(STORY_SENTENCES, len(book.sentences)):
        tokens, classes, story = book.sentences[index], book.classes[index], book.story(index)
        if word_class not in classes or BLANK in tokens:
            continue
        if len(tokens) > MAX_OTHER_TOKENS or sum(map(len, story)) > MAX_PASSAGE_TOKENS:
            continue
        words = book.story_words(index)
        if len(set().union(*words.values())) < CANDIDATES:
            continue
        for position, token in enumerate(tokens):
            is_in_class = classes[position] == word_class and token.lower() in words[word_class]
            if is_in_class and any(token in sentence for sentence in story):
                yield Blank(book, index, position)


def format_question(blank: Blank, generator: random.Random) -> str:
    """The question in CBT's format, with candidates drawn by `generator`."""
    tokens = list(blank.book.sentences[blank.sentence])
    answer, tokens[blank.position] = tokens[blank.position], BLANK
    lines = [" ".join(sentence) for sentence in blank.book.story(blank.sentence)]
    candidates = "|".join(_draw_candidates(blank, answer, generator))
    lines.append(f"{' '.join(tokens)}\t{answer}\t\t{candidates}")
    return "".join(f"{number} {line}\n" for number, line in enumerate(lines, start=1)) + "\n"


def _draw_candidates(blank: Blank, answer: str, generator: random.Random) -> list[str]:
    """Words of the answer's class first, each as likely as another, however often it occurs."""
    words = blank.book.story_words(blank.sentence)
    word_class = blank.book.classes[blank.sentence][blank.position]
    pools = [words[word_class]]
    if word_class == NAMED_ENTITY:
        pools.append(words[COMMON_NOUN])
    pools.append({key: word for pool in words.values() for key, word in pool.items()})
    chosen = {answer.lower(): answer}
    for pool in pools:
        unused = [entry for entry in pool.items() if entry[0] not in chosen]
        chosen.update(generator.sample(unused, min(len(unused), CANDIDATES - len(chosen))))
    return sorted(chosen.values())
