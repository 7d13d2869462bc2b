"""The page's addresses for uploads, and for the sheets that are answered from them."""

import asyncio
import math
from collections.abc import Callable
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from command_line.errors import UserError
from data_utils.records import Fact, Question
from reader_core.web.limits import Limits, Refusal
from reader_core.web.messages import Bodies, in_time, json_object, json_reply
from reader_core.web.models import Knowledge, Models
from reader_core.web.sheets import Sheet
from reader_core.web.store import Store
from reader_core.web.uploads import NUMBERING_ADVICE, Upload, uploaded_facts, uploaded_questions
from reader_core.web.worker import Worker

_FILE_GONE = "the server no longer has this file; choose it again"
_SHEET_GONE = "the server no longer has these answers; answer the sheet again"


class SheetRoutes:
    def __init__(self, models: Models, worker: Worker, bodies: Bodies, limits: Limits) -> None:
        self._models, self._model_worker = models, worker
        self._bodies, self._limits = bodies, limits
        self._file_worker = Worker(limits.waiting_tasks)
        self._questions: Store[Upload[Question]] = Store(limits, "questions-file", _FILE_GONE)
        self._facts: Store[Upload[Fact]] = Store(limits, "facts-file", _FILE_GONE)
        self._sheets: Store[Sheet] = Store(limits, "", _SHEET_GONE)
        self._running: set[asyncio.Task[None]] = set()

    def routes(self) -> list[Route]:
        return [
            Route("/api/questions", self._add_questions, methods=["POST"]),
            Route("/api/facts", self._add_facts, methods=["POST"]),
            Route("/api/sheets", self._start, methods=["POST"]),
            Route("/api/sheets/{key}", self._progress),
            Route("/api/sheets/{key}/stop", self._stop, methods=["POST"]),
            Route("/api/sheets/{key}/evidence/{row:int}", self._evidence),
            Route("/api/sheets/{key}/answers.csv", self._download),
        ]

    async def _add_questions(self, request: Request) -> Response:
        answers_from = {"0": 0, "1": 1}.get(request.query_params.get("answers_from", ""))
        try:
            upload = await self._read(request, uploaded_questions, answers_from)
        except UserError as error:
            field = "numbering" if NUMBERING_ADVICE in str(error) else ""
            raise Refusal(400, str(error), field) from None
        errors = [f"{q.origin}: {q.error}" for q in upload.rows if q.error]
        if errors:
            count = f"{len(errors):,} of the questions cannot be read"
            upload.notes.append(f"{count}. The first: {errors[0]}")
        asks_numbering = any(NUMBERING_ADVICE in error for error in errors)
        return _receipt(self._questions.add(upload), upload, asksNumbering=asks_numbering)

    async def _add_facts(self, request: Request) -> Response:
        if not self._models.takes_facts:
            raise Refusal(400, "this model's facts are fixed, so it cannot take yours")
        upload = await self._read(request, uploaded_facts, self._models.reader.takes_sentences)
        return _receipt(self._facts.add(upload), upload)

    async def _read(self, request: Request, read: Callable[..., Any], option: object) -> Any:
        name = request.query_params.get("name", "")
        async with self._bodies.hold(request, self._limits.upload_bytes) as body:
            return await self._file_worker.run_or_refuse(read, body, name, option, self._limits)

    async def _start(self, request: Request) -> Response:
        async with self._bodies.hold(request, self._limits.request_bytes) as body:
            form = json_object(body)
        questions = self._questions.find(form.get("questions"))
        knowledge, facts_size = Knowledge(), 0
        if form.get("facts"):
            facts = self._facts.find(form["facts"])
            knowledge, facts_size = Knowledge(facts.rows, bool(form.get("keepOwn"))), facts.size
        if len(self._running) >= self._limits.running_sheets:
            raise Refusal(503, "the server is answering other sheets; try again when one is done")
        sheet = Sheet(questions, knowledge, facts_size)
        task = sheet.start(self._models, self._model_worker, self._limits.unwatched_seconds)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return json_reply({"key": self._sheets.add(sheet)})

    async def _progress(self, request: Request) -> Response:
        return json_reply(self._sheet(request).progress(int(_number(request, "from"))))

    async def _stop(self, request: Request) -> Response:
        self._sheet(request).stop()
        return json_reply({})

    async def _evidence(self, request: Request) -> Response:
        sheet, row = self._sheet(request), request.path_params["row"]
        if row >= len(sheet.questions):
            raise Refusal(404, "the sheet has no such question")
        async with in_time(self._limits):
            work = self._models.evidence, sheet.questions[row], sheet.knowledge
            return json_reply(await self._model_worker.run_or_refuse(*work))

    async def _download(self, request: Request) -> Response:
        work = self._sheet(request).as_csv, _number(request, "min_confidence")
        async with in_time(self._limits):
            return Response(await self._file_worker.run_or_refuse(*work), media_type="text/csv")

    def _sheet(self, request: Request) -> Sheet:
        return self._sheets.find(request.path_params["key"])


def _receipt(key: str, upload: Upload[Any], **more: object) -> Response:
    described = {"name": upload.name, "count": len(upload.rows), "notes": upload.notes}
    return json_reply({"key": key, **described, **more})


def _number(request: Request, name: str) -> float:
    try:
        number = float(request.query_params.get(name, 0))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise Refusal(400, f"{name} must be a number, 0 or more")
    return number
