"""The run folders under test, read without TensorFlow."""

import dataclasses
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import knreader_tf
import trian_tf
from data_utils.records import Question
from reader_core.api import functions as api
from reader_core.inference.predictor import Predictor
from reader_core.reader import Package
from reader_core.runs.folder import RunFolder

PACKAGES = {"knreader": knreader_tf.READER, "trian": trian_tf.READER}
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
    def package(self) -> Package:
        return PACKAGES[self.reader]

    @property
    def title(self) -> str:
        return _TITLES[self.reader]

    def config(self, **changes: Any) -> Any:
        stored = RunFolder(self.package, self.folder).config()
        return dataclasses.replace(stored, **(DEFAULTS | changes))

    def dev_questions(self) -> list[Question]:
        return list(api.read_questions(self.config().dev_file))

    def load(self) -> Predictor:
        options = {"annotator": "builtin"} if self.reader == "trian" else {}
        return api.load_model(self.package, self.folder, **options)

    def all_facts(self) -> dict[str, str]:
        """The options that load the whole of the run's fact file, if it does not hold that."""
        config = self.config()
        whole = {"facts": config.facts, "knowledge_source": "all"}
        return {} if config.knowledge_source == "all" else whole


def write_questions(questions: Iterable[Question], path: str | Path) -> None:
    names = ("passage", "question", "choices", "answer")
    with Path(path).open("w", encoding="utf-8") as file:
        for question in questions:
            print(json.dumps({name: getattr(question, name) for name in names}), file=file)
