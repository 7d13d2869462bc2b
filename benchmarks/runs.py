"""The run folders under test, read without TensorFlow."""

import dataclasses
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import knreader_tf
import trian_tf
from data_utils.records import Question
from reader_core.api import functions
from reader_core.inference.predictor import Predictor
from reader_core.reader import Reader
from reader_core.runs.folder import RunFolder

READERS = {"knreader": knreader_tf.READER, "trian": trian_tf.READER}
_TITLES = {"knreader": "KnReader", "trian": "TriAN"}

DEFAULTS: dict[str, Any] = {
    "threads": 0,
    "precision": "auto",
    "recurrence": "auto",
    "test_file": "",
    "init_from": "",
}
"""These replace a run's own settings: all cores, and nothing read that training does not need."""


@dataclasses.dataclass(frozen=True)
class Run:
    reader: str
    folder: str

    @property
    def interface(self) -> Reader:
        return READERS[self.reader]

    @property
    def title(self) -> str:
        return _TITLES[self.reader]

    def config(self, **changes: Any) -> Any:
        stored = RunFolder(self.interface, self.folder).config()
        return dataclasses.replace(stored, **(DEFAULTS | changes))

    def dev_questions(self) -> list[Question]:
        return list(functions.read_questions(self.config().dev_file))

    def options(self, **options: Any) -> Any:
        own: dict[str, Any] = {"annotator": "builtin"} if self.reader == "trian" else {}
        return self.interface.options_type(self.folder, **own, **options)

    def load(self, **options: Any) -> Predictor:
        return functions.load(self.interface, self.options(**options))


def write_questions(questions: Iterable[Question], path: str | Path) -> None:
    names = ("passage", "question", "choices", "answer")
    with Path(path).open("w", encoding="utf-8") as file:
        for question in questions:
            print(json.dumps({name: getattr(question, name) for name in names}), file=file)
