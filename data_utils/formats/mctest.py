"""MCTest: a story and its questions on each line of a `.tsv`, their answers in a `.ans`."""

import re
from collections.abc import Iterator

from command_line.errors import UserError
from data_utils.files import NumberedLines, answer_key_path, peek_lines
from data_utils.formats.question_fields import letter_index, question_from_mapping
from data_utils.records import Question

_STORY_FIELDS = 3  # Its id, its properties and its text.
_QUESTION_FIELDS = 5  # The question and four choices.
_KIND_AND_QUESTION = re.compile(r"\s*(?:(one|multiple):)?(.*)")


def read_mctest(lines: NumberedLines, name: str) -> Iterator[Question]:
    stories = [(number, line.strip()) for number, line in lines if line.strip()]
    answer_key = _read_answer_key(name, len(stories))
    for story_position, (number, line) in enumerate(stories):
        origin = f"{name}:{number}"
        fields = line.split("\t")
        starts = range(_STORY_FIELDS, len(fields), _QUESTION_FIELDS)
        if not starts or (len(fields) - _STORY_FIELDS) % _QUESTION_FIELDS:
            raise UserError(
                f"{origin}: found {len(fields)} tab-separated fields; MCTest has an id, "
                "properties and a story, then a question and four choices at a time"
            )
        answers = answer_key[story_position] if answer_key else [None] * len(starts)
        if len(answers) != len(starts):
            raise UserError(f"{origin}: {len(starts)} questions, but {len(answers)} answers")
        passage = fields[2].replace("\\newline", "\n").replace("\\tab", "\t")
        for position, start in enumerate(starts):
            kind, question = _KIND_AND_QUESTION.findall(fields[start])[0]
            mapping = {
                "id": f"{fields[0]},{position}",
                "passage": passage,
                "question": question,
                "choices": fields[start + 1 : start + _QUESTION_FIELDS],
                "answer": answers[position],
                "type": kind,
            }
            yield question_from_mapping(mapping, origin)


def _read_answer_key(stories_path: str, story_count: int) -> list[list[int]]:
    path = answer_key_path(stories_path)
    if path is None:
        return []
    answers = [
        [letter_index(letter, f"{path}:{number}") for letter in line.split()]
        for number, line in peek_lines(path)[1]
        if line.strip()
    ]
    if len(answers) != story_count:
        raise UserError(f"{path}: {len(answers)} lines of answers for {story_count} stories")
    return answers
