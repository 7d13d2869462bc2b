"""Reads a file that was sent to the page. Its name is only ever shown, never opened."""

import contextlib
import dataclasses
import logging
import re
import tempfile
import threading
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from command_line.errors import UserError
from data_utils.facts import read_facts
from data_utils.questions import read_questions
from data_utils.records import Fact, Question
from reader_core.text.chunks import characters
from reader_core.web.limits import Limits

_PACKED_SUFFIXES = (".zip", ".tar", ".tgz", ".gz")
_LONGEST_NAME = 100
_ROW_OVERHEAD = 300
"""Roughly the bytes that Python takes for a row, besides its text."""
_MOST_NOTES = 5
_NUMBERING_FLAG = re.compile(r"pass --answers_from=\d(?: or --answers_from=\d)?")
NUMBERING_ADVICE = "choose how the answers are numbered"


class Upload[Row: (Question, Fact)](NamedTuple):
    name: str
    rows: tuple[Row, ...]
    notes: list[str]
    size: int
    """Roughly the memory that it takes."""


def uploaded_questions(
    content: bytes, name: str, answers_from: int | None, limits: Limits
) -> Upload[Question]:
    with _saved(content, name) as file:
        questions = (
            dataclasses.replace(q, origin=file.plain(q.origin), error=file.plain(q.error))
            for q in read_questions(file.path, answers_from=answers_from, keep_errors=True)
        )
        return file.upload(questions, characters, "questions", limits.sheet_questions, limits)


def uploaded_facts(content: bytes, name: str, sentences: bool, limits: Limits) -> Upload[Fact]:
    with _saved(content, name) as file:
        facts = read_facts(file.path, sentences=sentences)
        return file.upload(facts, lambda f: sum(map(len, f)), "facts", limits.sheet_facts, limits)


class _SavedFile(logging.Handler):
    """Also hears the warnings of its thread's file readers, such as that a sheet was skipped."""

    def __init__(self, path: str, name: str, is_workbook: bool) -> None:
        super().__init__(logging.WARNING)
        self.path, self._shown_name = path, name
        self._unit = "row" if is_workbook else "line"
        self._place = re.compile(rf"{re.escape(path)}(\[[^\]]*\])?(?::(\d+))?")
        self._thread = threading.get_ident()
        self._notes: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread and len(self._notes) < _MOST_NOTES:
            self._notes.append(self.plain(record.getMessage()))

    def plain(self, message: str) -> str:
        """With the user's name for the file, and the page's advice in place of a flag."""

        def place(match: re.Match[str]) -> str:
            number = f", {self._unit} {match[2]}" if match[2] else ""
            return self._shown_name + (match[1] or "") + number

        return self._place.sub(place, _NUMBERING_FLAG.sub(NUMBERING_ADVICE, message))

    def upload[Row: (Question, Fact)](
        self,
        rows: Iterable[Row],
        length: Callable[[Row], int],
        noun: str,
        most: int,
        limits: Limits,
    ) -> Upload[Row]:
        kept, size = [], 0
        for row in rows:
            kept.append(row)
            size += length(row)
            if len(kept) > most or size > limits.sheet_characters:
                raise UserError(
                    f"{self.path} is over the page's limit of {most:,} {noun} or "
                    f"{limits.sheet_characters:,} characters; split it"
                )
        if not kept:
            raise UserError(f"{self.path}: there are no {noun} in it")
        return Upload(self._shown_name, tuple(kept), self._notes, size + _ROW_OVERHEAD * len(kept))


@contextlib.contextmanager
def _saved(content: bytes, name: str) -> Iterator[_SavedFile]:
    name = re.split(r"[/\\]", name)[-1][-_LONGEST_NAME:] or "the file"
    if name.lower().endswith(_PACKED_SUFFIXES):
        raise UserError(f"{name} is packed; unpack it, and choose the file inside")
    # Alone in its folder and with no suffix, it is no archive and has no answer key beside it.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "upload")
        path.write_bytes(content)
        file = _SavedFile(str(path), name, zipfile.is_zipfile(path))
        logger = logging.getLogger("data_utils")
        logger.addHandler(file)
        try:
            yield file
        except UserError as error:
            raise UserError(file.plain(str(error))) from None
        finally:
            logger.removeHandler(file)
