"""The Children's Book Test: numbered sentences, then a numbered line with the question."""

from collections.abc import Iterator

from command_line.errors import UserError
from data_utils.files import NumberedLines
from data_utils.formats.question_fields import answer_index, tidy
from data_utils.records import Question

_QUESTION_LINE = "the question, a tab, the answer, two tabs, and the candidates joined by |"
_USUAL_SENTENCE_COUNT = 20


def read_cbt(lines: NumberedLines, name: str) -> Iterator[Question]:
    sentences: list[str] = []
    passage = ""
    count = number = 0
    for number, line in lines:
        label, _, text = line.strip().replace("\xa0", " ").partition(" ")
        if not label:
            continue
        if label != str(len(sentences) + 1):
            raise UserError(f"{name}:{number}: {_misnumbered(len(sentences))}")
        if "\t" not in text or ("|" not in text and len(sentences) != _USUAL_SENTENCE_COUNT):
            sentences.append(text.lstrip())
            continue
        origin = f"{name}:{number}"
        if (story := tidy(" ".join(sentences))) != passage:
            passage = story  # Neighbours that share a story share its memory too.
        if not passage:
            raise UserError(f"{origin}: the question has no sentences before it")
        count += 1
        fields = _question_line(text, origin)
        yield Question(passage, *fields, id=str(count), origin=origin, case_blind=True)
        sentences = []
    if sentences:
        raise UserError(f"{name}:{number}: the file ends before the line with {_QUESTION_LINE}")


def _misnumbered(sentence_count: int) -> str:
    if sentence_count > _USUAL_SENTENCE_COUNT:
        return f"the story before this line must end with {_QUESTION_LINE}"
    return f"expected a CBT line that starts with {sentence_count + 1} and a space"


def _question_line(text: str, origin: str) -> tuple[str, tuple[str, ...], int | None]:
    question, *rest = (field.strip() for field in tidy(text).split("\t"))
    fields = [field for field in rest if field]
    if not (len(fields) == 2 or (len(fields) == 1 and "|" in fields[0])):
        raise UserError(f"{origin}: expected {_QUESTION_LINE}")
    choices = tuple(filter(None, map(str.strip, fields[-1].split("|"))))
    if not choices:
        raise UserError(f"{origin}: the question has no candidates")
    if len(fields) == 1:
        return question, choices, None
    if fields[0] in choices:
        return question, choices, choices.index(fields[0])
    return question, choices, answer_index(fields[0], choices, origin)
