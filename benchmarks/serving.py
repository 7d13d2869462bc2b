"""`python -m benchmarks.serving`: loads the local server, and compares it with `predict`."""

import asyncio
import contextlib
import itertools
import json
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import uvloop

from benchmarks.processes import LOOPBACK, local_server, measure
from command_line.command import run_command, setting
from command_line.errors import UserError
from reader_core.api import functions
from reader_core.reader import find_reader

_MEMORY_SAMPLES = 6
_REPLY_SECONDS = 70
_TOLERANCES = {"float32": 1e-3, "bfloat16": 0.05}
"""How far rounding may move a probability when its batch is another."""


@dataclass(frozen=True)
class Settings:
    reader: str = setting("", "A reader's package, such as trian_tf.")
    input: str = setting("", "A file of questions, which is sent over and over.")
    model: str = setting("", "As for predict. Left out: the bundled model.")
    seconds: float = setting(60.0, "How long the load lasts.", minimum=1, below=3601)
    clients: int = setting(
        32, "Clients, which each send one question a request.", minimum=1, below=513
    )


class Case(NamedTuple):
    request: bytes
    answer_index: int
    probabilities: list[float]

    def is_met_by(self, reply: dict[str, Any], tolerance: float) -> bool:
        index, expected = reply["answer_index"], self.probabilities
        return (
            0 <= index < len(expected)
            and expected[self.answer_index] - expected[index] <= tolerance
            and all(
                abs(a - b) <= tolerance
                for a, b in zip(expected, reply["probabilities"], strict=False)
            )
        )


@dataclass
class Tally:
    waits: list[float] = field(default_factory=list)
    wrong: int = 0
    lost: int = 0
    megabytes: list[int] = field(default_factory=list)
    seconds: float = 0.0


def baseline(name: str, model_path: str, path: str, seconds: float) -> dict[str, Any]:
    """`predict`'s answers to the file, and its speed once it is warm and has read the file."""
    reader = find_reader(name)
    questions = list(functions.read_questions(path))
    model = functions.load(reader, reader.options_type(model_path))
    model.predict(questions[:32])
    started, count = time.perf_counter(), 0
    while not count or time.perf_counter() - started < seconds:
        predictions = model.predict(questions)
        count += len(questions)
    rate = count / (time.perf_counter() - started)
    instances = (
        {"passage": q.passage, "question": q.question, "choices": q.choices, "facts": q.facts}
        for q in questions
    )
    return {
        "rate": rate,
        "precision": getattr(model, "precision", "float32"),
        "cases": [
            (_request(instance), prediction.answer_index, prediction.probabilities)
            for instance, prediction in zip(instances, predictions, strict=True)
        ],
    }


def main(settings: Settings) -> None:
    """Holds concurrent clients on a server on loopback. Fails on a wrong or lost answer."""
    if not (settings.reader and settings.input):
        raise UserError("--reader and --input are needed")
    reader = find_reader(settings.reader)
    next(functions.read_questions(settings.input))
    expected: dict[str, Any] = measure(
        "serving.baseline", reader.name, settings.model, settings.input, settings.seconds / 3
    )
    cases = [Case(*case) for case in expected["cases"]]
    tolerance = _TOLERANCES[expected["precision"]]
    with local_server(settings.reader, f"--model={settings.model}") as (pid, port):
        tally = uvloop.run(_load(settings, pid, port, cases, tolerance))
    rate = len(tally.waits) / tally.seconds
    print(f"Load:       {settings.clients} clients for {tally.seconds:.0f} s, a question a request")
    print(f"Answers:    {len(tally.waits):,}; {tally.wrong:,} wrong, {tally.lost:,} lost")
    print(f"Memory:     {', '.join(map(str, tally.megabytes))} MB, at even steps from the start")
    print(
        f"Throughput: {rate:,.1f} questions a second, {rate / expected['rate']:.0%} of "
        f"predict's {expected['rate']:,.1f} ({expected['precision']})"
    )
    if len(tally.waits) > 1:
        cuts = statistics.quantiles(tally.waits, n=100)
        print(f"Waits:      median {1000 * cuts[49]:,.0f} ms, 99% under {1000 * cuts[98]:,.0f} ms")
    if tally.wrong or tally.lost:
        sys.exit(1)


def _request(instance: dict[str, Any]) -> bytes:
    body = json.dumps({"instances": [instance]})
    return (
        f"POST /v1/models/reader:predict HTTP/1.1\r\nHost: {LOOPBACK}\r\n"
        f"Content-Length: {len(body)}\r\n\r\n{body}"
    ).encode()


async def _load(
    settings: Settings, pid: int, port: int, cases: list[Case], tolerance: float
) -> Tally:
    tally, turns = Tally(), itertools.cycle(cases)
    started = time.perf_counter()

    # Bare sockets: an HTTP library would take more of the shared cores than the server does.
    async def client() -> None:
        replies, requests = await asyncio.open_connection(LOOPBACK, port)
        with contextlib.closing(requests):
            while (sent := time.perf_counter()) - started < settings.seconds:
                case = next(turns)
                requests.write(case.request)
                async with asyncio.timeout(_REPLY_SECONDS):
                    head = await replies.readuntil(b"\r\n\r\n")
                    length = head.partition(b"content-length: ")[2].partition(b"\r")[0]
                    (reply,) = json.loads(await replies.readexactly(int(length)))["predictions"]
                tally.waits.append(time.perf_counter() - sent)
                tally.wrong += not case.is_met_by(reply, tolerance)

    async def watch_memory() -> None:
        for step in range(_MEMORY_SAMPLES + 1):
            await asyncio.sleep(
                started + step * settings.seconds / _MEMORY_SAMPLES - time.perf_counter()
            )
            kilobytes = subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])
            tally.megabytes.append(int(kilobytes) // 1024)

    watcher = asyncio.create_task(watch_memory())
    endings = await asyncio.gather(
        *(client() for _ in range(settings.clients)), return_exceptions=True
    )
    tally.seconds = time.perf_counter() - started
    tally.lost = sum(ending is not None for ending in endings)  # A client ends at its first loss.
    await watcher
    return tally


if __name__ == "__main__":
    run_command(main, Settings)
