"""The Children's Book Test: numbered sentences, then a numbered line with the question."""

import re
from collections.abc import Iterator

from data_utils.containers.rows import BadRow
from data_utils.files import NumberedLines
from data_utils.formats.answer_readings import text_answer
from data_utils.formats.question_fields import check_choice_count
from data_utils.formats.values import text_of
from data_utils.records import MAX_PASSAGE_CHARACTERS, Question

_QUESTION_LINE = "the question, a tab, the answer, two tabs, and the candidates joined by |"
_USUAL_SENTENCE_COUNT = 20


def is_cbt(head: list[str]) -> bool:
    """Whether the first line and most of those after it start with a number."""
    numbered = [bool(re.match(r"\s*\d+[ \xa0]", line)) for line in head if line.strip()]
    return numbered[0] and 2 * sum(numbered) > len(numbered)


def read_cbt(lines: NumberedLines, name: str) -> Iterator[Question]:
    """After a fault in the numbering, reading goes on at the next line numbered 1."""
    sentences: list[str] = []
    passage = ""
    count = number = size = 0
    is_skipping = False
    for number, line in lines:
        label, _, text = line.strip().replace("\xa0", " ").partition(" ")
        if not label or (is_skipping and label != "1"):
            continue
        is_skipping = False
        if label != str(len(sentences) + 1) or size > MAX_PASSAGE_CHARACTERS:
            count += 1
            yield _bad_question(_fault(len(sentences), size), count, f"{name}:{number}")
            sentences, size = [], 0
            if is_skipping := label != "1":
                continue
        if "\t" not in text or ("|" not in text and len(sentences) != _USUAL_SENTENCE_COUNT):
            sentences.append(text.lstrip())
            size += len(text)
            continue
        count += 1
        origin = f"{name}:{number}"
        try:
            story = text_of(" ".join(sentences), "the passage", MAX_PASSAGE_CHARACTERS)
            if story != passage:
                passage = story  # Neighbours that share a story share its memory too.
            if not passage:
                raise BadRow("the question has no sentences before it")
        except BadRow as error:
            yield _bad_question(str(error), count, origin)
        else:
            yield _question(passage, text, count, origin)
        sentences, size = [], 0
    if sentences:
        message = f"the file ends before the line with {_QUESTION_LINE}"
        yield _bad_question(message, count + 1, f"{name}:{number}")


def _bad_question(error: str, count: int, origin: str) -> Question:
    return Question("", "", (), id=str(count), origin=origin, case_blind=True, error=error)


def _fault(sentence_count: int, size: int) -> str:
    if size > MAX_PASSAGE_CHARACTERS:
        return f"the passage is over the limit of {MAX_PASSAGE_CHARACTERS:,} characters"
    if sentence_count > _USUAL_SENTENCE_COUNT:
        return f"the story before this line must end with {_QUESTION_LINE}"
    return f"expected a CBT line that starts with {sentence_count + 1} and a space"


def _question(passage: str, line: str, count: int, origin: str) -> Question:
    question, error, answer = "", "", None
    choices: tuple[str, ...] = ()
    try:
        question, *rest = map(str.strip, text_of(line, "the question's line").split("\t"))
        fields = [field for field in rest if field]
        if not (len(fields) == 2 or (len(fields) == 1 and "|" in fields[0])):
            raise BadRow(f"expected {_QUESTION_LINE}")
        choices = tuple(filter(None, map(str.strip, fields[-1].split("|"))))
        check_choice_count(len(choices))
        if len(fields) == 2:
            answer = text_answer(fields[0], choices)
    except BadRow as fault:
        error = str(fault)
    return Question(
        passage, question, choices, answer, str(count), origin=origin, case_blind=True, error=error
    )
