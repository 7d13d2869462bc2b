"""Questions in JSON or Parquet, where one record may hold a passage and several questions."""

import itertools
import logging
import reprlib
from collections.abc import Iterator
from typing import Any

from data_utils.containers.json_values import items_of
from data_utils.containers.rows import BadRow, Records
from data_utils.formats.question_fields import Draft, draft_from_record
from data_utils.formats.question_names import find_fields
from data_utils.formats.race import is_race_article, race_level, race_records

logger = logging.getLogger(__name__)

_GROUP_KEYS = ("questions", "qas", "data", "items", "examples", "results", "rows", "quiz")


def read_question_records(records: Records, answers_from: int | None) -> Iterator[Draft]:
    article, positions = None, itertools.count()
    for number, (origin, record) in enumerate(_flatten(records)):
        draft = draft_from_record(record, origin, answers_from)
        if not (number or draft.passage or draft.error):
            _note_unused_keys(record, origin)
        # Hugging Face's rows of RACE name only the article. They get the ids that RACE's files do.
        if draft.id and "example_id" in record and "article" in record and "id" not in record:
            if draft.id != article:
                article, positions = draft.id, itertools.count()
            draft.id, draft.kind = f"{draft.id},{next(positions)}", race_level(draft.id) or ""
        yield draft


def _note_unused_keys(record: dict[str, Any], origin: str) -> None:
    """One of them may be the passage, under a name that is not known."""
    used = find_fields(tuple(record)).used
    if unused := [key for place, key in enumerate(record) if place not in used]:
        logger.info("%s: no passage; keys not used: %s", origin, reprlib.repr(unused))


def _flatten(records: Records) -> Records:
    for origin, record in records:
        match record:
            case dict() if "question" in record:
                yield origin, record
            case [list(turns), list(questions), id_] if all(isinstance(t, str) for t in turns):
                # A dialogue of DREAM.
                yield from _group({"passage": "\n".join(turns)}, id_, items_of(questions, origin))
            case dict() if is_race_article(record):
                yield from race_records(record, origin)
            case dict() if key := next((k for k in _GROUP_KEYS if _is_group(record.get(k))), None):
                shared = {name: value for name, value in record.items() if name != key}
                members = _flatten(items_of(record[key], origin))
                yield from _group(_shared_fields(shared), shared.get("id"), members)
            case _:
                yield origin, record


def _is_group(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict | BadRow) for item in value)


def _shared_fields(record: dict[str, Any]) -> dict[str, Any]:
    # The added name keeps a passage called `text` from being taken for the question.
    names, values = (*record, "question"), [*record.values()]
    try:
        places = find_fields(names).fields
    except BadRow as error:
        return {"passage": error}
    return {field: values[places[field]] for field in ("passage", "facts") if field in places}


def _group(shared: dict[str, Any], group_id: object, members: Records) -> Records:
    for position, (origin, member) in enumerate(members):
        if isinstance(member, dict):
            own_id = {} if group_id is None else {"id": f"{group_id},{position}"}
            member = shared | own_id | member
        yield origin, member
