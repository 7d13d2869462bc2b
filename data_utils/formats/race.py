"""RACE: `SPLIT/LEVEL/N.txt`, each a JSON object with an article and its questions."""

from collections.abc import Iterator
from pathlib import PurePath

from command_line.errors import UserError
from data_utils.archives import listing, walk
from data_utils.files import entry_lines
from data_utils.formats.json_lines import parse_json
from data_utils.formats.question_fields import letter_index, question_from_mapping
from data_utils.records import Question

_SPLITS = ("train", "dev", "test")
_LEVELS = ("high", "middle")


def read_race(path: str, files: list[str]) -> Iterator[Question]:
    """The questions in `files`, which lie under `path`, in the order of the files' names."""
    splits = sorted({_split_folder(file) for file in files} - {""})
    if len(splits) > 1:
        raise UserError(f"{path} holds several splits of RACE; name one of them: {listing(splits)}")
    # An archive can be read quickly only in its own order.
    articles = {entry.path: "\n".join(entry_lines(entry)) for entry in walk(path)}
    for name in sorted(articles):
        yield from read_race_article(articles.pop(name), name)


def read_race_article(text: str, name: str) -> Iterator[Question]:
    origin = f"{name}:1"
    match record := parse_json(text, name):
        case {"article": article, "questions": list(questions), "options": list(options)}:
            letters = record.get("answers") or [None] * len(questions)
        case _:
            raise UserError(f'{origin}: a RACE file needs "article", "questions" and "options"')
    if not isinstance(letters, list) or not len(questions) == len(options) == len(letters):
        raise UserError(f'{origin}: "questions", "options" and "answers" differ in length')
    folder, file = PurePath(name).parent.name, PurePath(name).name
    article_id = str(record.get("id") or folder + file)
    level = next((x for x in _LEVELS if x == folder or article_id.startswith(x)), None)
    for position, letter in enumerate(letters):
        fields = {
            "id": f"{article_id},{position}",
            "passage": article,
            "question": questions[position],
            "choices": options[position],
            "answer": None if letter is None else letter_index(letter, origin),
            "type": level,
        }
        yield question_from_mapping(fields, origin)


def is_race_layout(files: list[str]) -> bool:
    """Whether any file sits where RACE keeps them, or is numbered as RACE's are."""
    return any(file.parent.name in _LEVELS or file.stem.isdigit() for file in map(PurePath, files))


def _split_folder(file: str) -> str:
    nearest = PurePath(file).parents[:2]
    return next((str(folder) for folder in nearest if folder.name in _SPLITS), "")
