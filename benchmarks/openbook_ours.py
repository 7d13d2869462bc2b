"""The open-book reader as a contender. It predicts from text, retrieval included."""

import dataclasses
import itertools
import json
import tempfile
from pathlib import Path
from typing import Any

import openbook_tf
from data_utils.facts import read_facts
from data_utils.records import Question
from openbook_tf.reader import READER


class Contender:
    def __init__(self, model: str, book: str, threads: int) -> None:
        self._path = model or "bundled"
        self._model = openbook_tf.load(self._path, facts="none", threads=threads)
        self._with_book = self._model.with_facts(read_facts(book, sentences=True))
        self._folder = tempfile.TemporaryDirectory()
        self._steps = itertools.count()

    def settings(self) -> dict[str, Any]:
        return {**vars(self._model.runs[0].config), "precision": self._model.precision}

    def with_retrieved_facts(self, questions: list[Question]) -> list[Question]:
        return [
            dataclasses.replace(question, facts=tuple(fact.subject for fact in prediction.facts))
            for question, prediction in self._with_book.stream(questions)
        ]

    def predict(self, questions: list[Question]) -> None:
        self._model.predict(questions)

    def predict_with_book(self, questions: list[Question]) -> None:
        self._with_book.predict(questions)

    def predict_singly(self, questions: list[Question]) -> None:
        for question in questions:
            self._model.predict([question])

    def prepare_tuning(self, questions: list[Question]) -> None:
        """Sets up a run as `train` does."""
        from reader_core.runs.folder import RunFolder
        from reader_core.training.run_setup import set_up_run

        file, fields = (
            Path(self._folder.name, "train.jsonl"),
            ("passage", "question", "choices", "answer"),
        )
        rows = ({name: getattr(question, name) for name in fields} for question in questions)
        file.write_text("".join(json.dumps(row) + "\n" for row in rows))
        config = dataclasses.replace(
            self._model.runs[0].config,
            train_file=str(file),
            dev_file=str(file),
            run_dir=str(file.with_name("run")),
            init_from=self._path,
            length_jitter=0.0,
        )
        folder = RunFolder(READER, config.run_dir)
        with folder.locked():
            self._run = set_up_run(READER, config, folder)
        self._batches = iter(self._run.splits["train_file"].for_training(config, 0))

    def tune(self, _: list[Question]) -> None:
        """One pass over the prepared questions."""
        for step in itertools.islice(self._steps, self._run.steps.per_epoch):
            self._run.steps.train(next(self._batches), step)
