"""Reads questions in any of the supported formats, which are told apart by their content."""

import dataclasses
import logging
from collections.abc import Iterator, Mapping
from typing import Any

from command_line.errors import UserError
from data_utils.archives import list_files
from data_utils.containers.contents import Text, Workbook, read_contents
from data_utils.containers.delimited import split_table
from data_utils.containers.json_values import read_json_lines
from data_utils.containers.rows import Records, Table
from data_utils.files import NOT_TEXT, OpenFile, display_name, is_text, open_file
from data_utils.formats.answer_style import settle_alone, settle_stream, settle_whole
from data_utils.formats.cbt import is_cbt, read_cbt
from data_utils.formats.mcscript import read_mcscript
from data_utils.formats.mctest import is_mctest, read_mctest
from data_utils.formats.question_fields import draft_from_record
from data_utils.formats.question_records import read_question_records
from data_utils.formats.question_sheets import (
    has_header,
    header_evidence,
    no_header_error,
    read_question_sheet,
)
from data_utils.formats.race import is_race_layout, read_race
from data_utils.records import Question, question_error

logger = logging.getLogger(__name__)

_OTHER_FORMATS = ". JSON, Parquet, CBT text, MCScript XML, MCTest and RACE are read too"


def read_questions(
    path: str, *, answers_from: int | str | None = None, keep_errors: bool = False
) -> Iterator[Question]:
    """A file's questions, in order. One with no id of its own gets its number from 1.

    `answers_from` says whether answers that are numbers count from 0 or from 1, and may be the
    flag's text. With `keep_errors`, a bad row comes as a question with an `error`; else it raises.
    """
    if answers_from not in (None, 0, 1, "", "0", "1"):
        raise UserError(f"--answers_from must be 0 or 1, not {answers_from!r}")
    first_number = None if answers_from is None or answers_from == "" else int(answers_from)
    count = 0
    for count, question in enumerate(_read_any_format(path, first_number), 1):
        if question.error and not keep_errors:
            raise question_error(question, question.error)
        yield question if question.id else dataclasses.replace(question, id=str(count))
    if not count:
        raise UserError(f"{display_name(path)}: there are no questions in it")


def question_from_mapping(mapping: Mapping[str, Any], origin: str) -> Question:
    """The question in a mapping with the fields of a file. It has an `id` only if given one."""
    question = settle_alone(draft_from_record(mapping, origin))
    if question.error:
        raise question_error(question, question.error)
    return question


def _read_any_format(path: str, answers_from: int | None) -> Iterator[Question]:
    files = list_files(path)
    if len(files) > 1 and is_race_layout(files):
        yield from _read_records(read_race(path, files), answers_from)
        return
    with open_file(files[0] if len(files) == 1 else path) as file:
        match read_contents(file, lenient=True):
            case Workbook(sheets):
                yield from _read_sheets(sheets, answers_from)
            case Text() as text:
                yield from _read_text(text, file, answers_from)
            case records:
                yield from _read_records(records, answers_from, file.is_live)


def _read_text(text: Text, file: OpenFile, answers_from: int | None) -> Iterator[Question]:
    first_number, first = text.head[0]
    if first.lstrip().startswith("<"):
        return read_mcscript(text.lines, file.name)
    if is_cbt([line for _, line in text.head]):
        return read_cbt(text.lines, file.name)
    if is_mctest(first):
        return _read_records(read_mctest(text.lines, file.name), answers_from, file.is_live)
    table = split_table(text.head, text.lines, file.name, header_evidence)
    if has_header(table):
        return _read_sheets([table], answers_from)
    if not is_text(first):
        raise UserError(f"{file.name}:{first_number}: found {NOT_TEXT}")
    if file.is_live and not header_evidence(table.head):
        # Only one line has come, and it may be the one bad row of JSON Lines.
        return _read_records(read_json_lines(text.lines, file.name), answers_from, is_live=True)
    raise no_header_error(table, _OTHER_FORMATS)


def _read_records(
    records: Records, answers_from: int | None, is_live: bool = False
) -> Iterator[Question]:
    drafts = read_question_records(records, answers_from)
    return settle_stream(drafts, answers_from, may_read_ahead=not is_live)


def _read_sheets(sheets: list[Table], answers_from: int | None) -> Iterator[Question]:
    if not any(map(has_header, sheets)):
        raise no_header_error(max(sheets, key=lambda sheet: header_evidence(sheet.head)))
    drafts = []
    for sheet in sheets:
        if has_header(sheet):
            drafts += read_question_sheet(sheet, answers_from)
        else:
            logger.warning("%s: skipped, since no row of it is a header of questions", sheet.name)
    return settle_whole(drafts, answers_from)
