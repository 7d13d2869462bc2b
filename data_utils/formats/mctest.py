"""MCTest: a story and its questions on each line of a `.tsv`, their answers in a `.ans`."""

import re

from command_line.errors import UserError
from data_utils.containers.rows import BadRow, Records
from data_utils.files import NumberedLines, answer_key_path, read_lines
from data_utils.formats.choice_lists import lettered

_STORY_FIELDS = 3  # Its id, its properties and its text.
_QUESTION_FIELDS = 5  # The question and four choices.
_KIND_AND_QUESTION = re.compile(r"\s*(?:(one|multiple):)?(.*)")


def is_mctest(first_line: str) -> bool:
    return bool(re.match(r'(?:[^\t]*\t){3}[ "]*(?:one|multiple):', first_line))


def read_mctest(lines: NumberedLines, name: str) -> Records:
    answer_key = _read_answer_key(name)
    stories = ((number, line.strip()) for number, line in lines if line.strip())
    story_count = 0
    for story_count, (number, line) in enumerate(stories, 1):
        if answer_key is None or story_count <= len(answer_key):
            answers = answer_key[story_count - 1] if answer_key else None
            yield from _questions(line.split("\t"), answers, f"{name}:{number}")
    if answer_key is not None and len(answer_key) != story_count:
        raise UserError(
            f"{answer_key_path(name)}: {len(answer_key)} lines of answers for {story_count} stories"
        )


def _questions(fields: list[str], answers: list[str] | None, origin: str) -> Records:
    starts = range(_STORY_FIELDS, len(fields), _QUESTION_FIELDS)
    if not starts or (len(fields) - _STORY_FIELDS) % _QUESTION_FIELDS:
        message = (
            f"found {len(fields)} tab-separated fields; MCTest has an id, "
            "properties and a story, then a question and four choices at a time"
        )
        yield origin, BadRow(message)
        return
    if answers is not None and len(answers) != len(starts):
        yield origin, BadRow(f"{len(starts)} questions, but {len(answers)} answers")
        return
    passage = fields[2].replace("\\newline", "\n").replace("\\tab", "\t")
    for position, start in enumerate(starts):
        kind, question = _KIND_AND_QUESTION.findall(fields[start])[0]
        record = {
            "id": f"{fields[0]},{position}",
            "passage": passage,
            "question": question,
            "choices": lettered(fields[start + 1 : start + _QUESTION_FIELDS]),
            "answer": answers[position] if answers else None,
            "type": kind,
        }
        yield origin, record


def _read_answer_key(stories_path: str) -> list[list[str]] | None:
    path = answer_key_path(stories_path)
    return None if path is None else [line.split() for line in read_lines(path) if line.strip()]
