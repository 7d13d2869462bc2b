"""Slow work, done off the event loop, one piece at a time and in turn."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from data_utils.records import Question
from reader_core.inference.predictor import Prediction, Predictor
from reader_core.web.limits import busy

_TURN_SECONDS = 1.5
_FEWEST_QUESTIONS = 4
_MOST_QUESTIONS = 512


class Worker:
    """One thread. Work whose caller has given up before its turn is not done."""

    def __init__(self, most_waiting: int) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._room = asyncio.Semaphore(most_waiting)

    async def run[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        """For callers that are few by design."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)

    async def run_or_refuse[Result](
        self, function: Callable[..., Result], *arguments: Any
    ) -> Result:
        if self._room.locked():
            raise busy()
        async with self._room:
            return await self.run(function, *arguments)


class PacedModel:
    """Learns how many questions fit in a short turn, so that a slow model keeps nobody waiting."""

    def __init__(self, model: Predictor) -> None:
        self._model = model
        self.turn_size = _FEWEST_QUESTIONS

    def predict(self, questions: Sequence[Question]) -> list[Prediction]:
        started = time.perf_counter()
        predictions = self._model.predict(questions, keep_errors=True)
        fitting = int(len(questions) * _TURN_SECONDS / (time.perf_counter() - started))
        most = min(max(self.turn_size, 4 * len(questions)), _MOST_QUESTIONS)
        self.turn_size = max(min(fitting, most), _FEWEST_QUESTIONS)
        return predictions
