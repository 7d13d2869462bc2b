"""Reads questions in any of the supported formats, which are told apart by their content."""

import dataclasses
import re
from collections.abc import Iterator

from command_line.errors import UserError
from data_utils.archives import list_files
from data_utils.files import display_name, peek_lines
from data_utils.formats.cbt import read_cbt
from data_utils.formats.json_lines import read_json_lines
from data_utils.formats.mcscript import read_mcscript
from data_utils.formats.mctest import read_mctest
from data_utils.formats.question_fields import question_from_mapping
from data_utils.formats.race import is_race_layout, read_race, read_race_article
from data_utils.records import Question

__all__ = ["question_from_mapping", "read_questions"]

_FEWEST_MCTEST_TABS = 7


def read_questions(path: str) -> Iterator[Question]:
    """The questions of a CBT, JSON Lines, MCScript or MCTest file, or of a split of RACE."""
    count = 0
    for count, question in enumerate(_read_any_format(path), 1):
        yield question if question.id else dataclasses.replace(question, id=str(count))
    if not count:
        raise UserError(f"{display_name(path)}: there are no questions in it")


def _read_any_format(path: str) -> Iterator[Question]:
    files = list_files(path)
    if len(files) > 1 and is_race_layout(files):
        return read_race(path, files)
    path = files[0] if len(files) == 1 else path
    name = display_name(path)
    first, lines = peek_lines(path)
    first = first.strip()
    if first.startswith("{"):
        if '"article"' in first and '"options"' in first and '"passage"' not in first:
            return read_race_article("\n".join(line for _, line in lines), name)
        return read_json_lines(lines, name)
    if first.startswith("<"):
        return read_mcscript(lines, name)
    if re.match(r"\d+[ \xa0]", first):
        return read_cbt(lines, name)
    if first.count("\t") >= _FEWEST_MCTEST_TABS:
        return read_mctest(lines, name)
    origin = f"{name}:{next(lines)[0]}"
    if first.startswith("["):
        raise UserError(f"{origin}: this is a JSON list; write one object a line, without [ and ]")
    raise UserError(
        f"{origin}: {first[:40]!r} does not start a file of questions; "
        "expected JSON Lines, CBT text, MCScript XML, MCTest TSV or RACE"
    )
