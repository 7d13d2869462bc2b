"""Answers concurrent requests together."""

import asyncio
import collections
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from command_line.errors import UserError
from data_utils.records import Question
from reader_core.inference.predictor import Prediction, Predictor
from reader_core.web.limits import Refusal, busy
from reader_core.web.worker import PacedModel, Worker

_LINGER_SECONDS = 0.005


@dataclass(eq=False)
class _Order:
    questions: Sequence[Question]
    done: asyncio.Future[list[Prediction]]
    predictions: list[Prediction] = field(default_factory=list)


class Batcher:
    def __init__(self, model: Predictor, worker: Worker, most_waiting: int) -> None:
        self._model = PacedModel(model)
        self._worker = worker
        self._most_waiting = most_waiting
        self._waiting_questions = 0
        self._orders: collections.deque[_Order] = collections.deque()
        self._expected_orders = 0
        self._all_arrived = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    async def predict(self, questions: Sequence[Question]) -> list[Prediction]:
        if self._waiting_questions + len(questions) > self._most_waiting:
            raise busy()
        order = _Order(questions, asyncio.get_running_loop().create_future())
        self._orders.append(order)
        if len(self._orders) >= self._expected_orders:
            self._all_arrived.set()
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._work())
        self._waiting_questions += len(questions)
        try:
            return await order.done
        finally:
            self._waiting_questions -= len(questions)
            if order.done.cancelled() and order in self._orders:
                self._orders.remove(order)

    async def _work(self) -> None:
        while self._orders:
            await self._linger()
            if shares := self._next_batch():
                await self._answer(shares)

    async def _linger(self) -> None:
        """Clients that have just been answered tend to ask again. A lone one never waits."""
        if len(self._orders) < self._expected_orders:
            self._all_arrived.clear()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._all_arrived.wait(), _LINGER_SECONDS)

    def _next_batch(self) -> dict[_Order, Sequence[Question]]:
        shares, room = {}, self._model.turn_size
        while self._orders and room:
            order = self._orders.popleft()
            start = len(order.predictions)
            shares[order] = order.questions[start : start + room]
            room -= len(shares[order])
        return shares

    async def _answer(self, shares: dict[_Order, Sequence[Question]]) -> None:
        questions = [question for share in shares.values() for question in share]
        try:
            predictions = iter(await self._worker.run(self._model.predict, questions))
        except Exception as error:
            # Bad questions do not raise, so a `UserError` is about a server behind this one.
            failure = Refusal(502, str(error)) if isinstance(error, UserError) else error
            for order in shares:
                if not order.done.done():
                    order.done.set_exception(failure)
            return
        self._expected_orders = len(shares) + len(self._orders)
        for order, share in shares.items():
            order.predictions += [next(predictions) for _ in share]
            if order.done.done():
                continue
            if len(order.predictions) == len(order.questions):
                order.done.set_result(order.predictions)
            else:
                self._orders.append(order)  # At the back, so that small requests get past it.
