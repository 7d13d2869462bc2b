"""RACE: `SPLIT/LEVEL/N.txt`, each a JSON object with an article and its questions."""

from pathlib import PurePath
from typing import Any

from command_line.errors import UserError
from data_utils.archives import listing, walk
from data_utils.containers.json_values import parse_json
from data_utils.containers.rows import BadRow, Records
from data_utils.files import MAX_HELD_SIZE, entry_text, too_large
from data_utils.formats.choice_lists import lettered

_SPLITS = ("train", "dev", "test")
_LEVELS = ("high", "middle")


def read_race(path: str, files: list[str]) -> Records:
    """The articles in `files`, which lie under `path`, in the order of the files' names."""
    splits = sorted({_split_folder(file) for file in files} - {""})
    if len(splits) > 1:
        raise UserError(f"{path} holds several splits of RACE; name one of them: {listing(splits)}")
    # An archive can be read quickly only in its own order.
    articles, size = {}, 0
    for entry in walk(path):
        articles[entry.path] = entry_text(entry)
        size += len(articles[entry.path])
        if size > MAX_HELD_SIZE:
            raise too_large(path, MAX_HELD_SIZE, "characters")
    for name in sorted(articles):
        record = parse_json(articles.pop(name))
        if not isinstance(record, BadRow) and not is_race_article(record):
            record = BadRow('a RACE file needs "article", "questions" and "options"')
        yield f"{name}:1", record


def is_race_article(record: object) -> bool:
    match record:
        case {"article": _, "questions": list(), "options": list()}:
            return True
    return False


def race_records(article: dict[str, Any], origin: str) -> Records:
    """A record for each of the article's questions."""
    questions, options = article["questions"], article["options"]
    letters = article.get("answers") or [None] * len(questions)
    if not isinstance(letters, list) or not len(questions) == len(options) == len(letters):
        yield origin, BadRow('"questions", "options" and "answers" differ in length')
        return
    file = PurePath(origin.rpartition(":")[0])
    article_id = str(article.get("id") or file.parent.name + file.name)
    for position, letter in enumerate(letters):
        record = {
            "id": f"{article_id},{position}",
            "passage": article["article"],
            "question": questions[position],
            "choices": lettered(options[position]),
            "answer": letter,
            "type": race_level(file.parent.name) or race_level(article_id),
        }
        yield origin, record


def race_level(name: str) -> str | None:
    return next((level for level in _LEVELS if name.startswith(level)), None)


def is_race_layout(files: list[str]) -> bool:
    """Whether any file sits where RACE keeps them, or is numbered as RACE's are."""
    return any(file.parent.name in _LEVELS or file.stem.isdigit() for file in map(PurePath, files))


def _split_folder(file: str) -> str:
    nearest = PurePath(file).parents[:2]
    return next((str(folder) for folder in nearest if folder.name in _SPLITS), "")
