"""A sheet of questions that is being answered while its owner watches."""

import asyncio
import io
import logging
import time
from typing import Any

from command_line.errors import UserError
from data_utils.records import Question
from reader_core.inference.answer_sheet import write_sheet
from reader_core.inference.predictor import Prediction, refusal
from reader_core.web.models import Knowledge, Models
from reader_core.web.uploads import Upload
from reader_core.web.worker import PacedModel, Worker

_log = logging.getLogger(__name__)

_ROWS_A_REPLY = 2000
_PREDICTION_BYTES = 1000


class Sheet:
    def __init__(self, upload: Upload[Question], knowledge: Knowledge, facts_size: int) -> None:
        self.name, self.questions, self.knowledge = upload.name, upload.rows, knowledge
        self.size = upload.size + facts_size + _PREDICTION_BYTES * len(self.questions)
        self._predictions: list[Prediction] = []
        self._watched_at = time.monotonic()
        self._failure = ""
        self._task: asyncio.Task[None] | None = None

    def start(self, models: Models, worker: Worker, unwatched_seconds: float) -> asyncio.Task[None]:
        self._task = asyncio.create_task(self._answer(models, worker, unwatched_seconds))
        return self._task

    def stop(self) -> None:
        if self._task:
            self._task.cancel()

    def progress(self, start: int) -> dict[str, Any]:
        """With the answers from number `start` on, or the first of them."""
        self._watched_at = time.monotonic()
        part = slice(start, start + _ROWS_A_REPLY)
        return {
            "name": self.name,
            "total": len(self.questions),
            "labelled": any(question.answer is not None for question in self.questions),
            "answered": len(self._predictions),
            "running": bool(self._task and not self._task.done()),
            "failure": self._failure,
            "rows": list(map(_row, self.questions[part], self._predictions[part], strict=False)),
        }

    def as_csv(self, min_confidence: float) -> str:
        """A row for every question, even if it was stopped, so that the rows match the user's."""
        predictions = self._predictions[:]
        predictions += [
            refusal(question, "", "it was not reached", keep_errors=True)
            for question in self.questions[len(predictions) :]
        ]
        text = io.StringIO(newline="")
        write_sheet(text, zip(self.questions, predictions, strict=True), min_confidence)
        return text.getvalue()

    async def _answer(self, models: Models, worker: Worker, unwatched_seconds: float) -> None:
        try:
            model = PacedModel(await worker.run(models.knowing, self.knowledge))
            while (done := len(self._predictions)) < len(self.questions):
                if time.monotonic() - self._watched_at > unwatched_seconds:
                    raise UserError("the page was closed or asleep for too long")
                turn = self.questions[done : done + model.turn_size]
                self._predictions += await worker.run(model.predict, turn)
        except UserError as error:
            self._failure = str(error)
        except Exception:
            _log.exception("A sheet could not be answered")
            self._failure = "the server failed; its log says why"


def _row(question: Question, prediction: Prediction) -> dict[str, Any]:
    if prediction.error:
        return {"error": prediction.error}
    row = {
        "id": prediction.id,
        "question": question.question,
        "answer": prediction.answer,
        "confidence": prediction.confidence,
    }
    if question.answer is None:
        return row | {"marks": []}
    if question.is_answer(prediction.answer_index):
        return row | {"marks": ["right"]}
    return row | {"marks": ["wrong"], "expected": question.choices[question.answer]}
