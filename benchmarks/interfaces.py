"""`python -m benchmarks.interfaces`: times a cold `predict`, `explain`, and a sheet on the page."""

import dataclasses
import json
import statistics
import tempfile
import time
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from benchmarks import timing
from benchmarks.processes import LOOPBACK, ROUNDS, local_server, time_command
from benchmarks.runs import write_questions
from benchmarks.table import number
from command_line.command import run_command, setting
from command_line.errors import UserError
from data_utils.records import Question
from reader_core.api import functions
from reader_core.inference.predictor import Predictor
from reader_core.reader import find_reader

_EXPLAINED_QUESTIONS = 16
_POLL_SECONDS = 0.1


@dataclasses.dataclass(frozen=True)
class Settings:
    reader: str = setting("", "A reader's package, such as trian_tf. Its bundled model is timed.")
    input: str = setting("", "A file of labelled questions.")
    facts: str = setting("", "Facts for all but the cold start.")
    questions: int = setting(1000, "How many of the file's first questions to use.", minimum=2)
    float32_only: bool = setting(False, timing.FLOAT32_ONLY_HELP)


def main(settings: Settings) -> None:
    """Also says how many answers bfloat16 leaves as they are."""
    if not (settings.reader and settings.input):
        raise UserError("--reader and --input are needed")
    questions = list(functions.read_questions(settings.input))[: settings.questions]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "questions.jsonl")
        write_questions(questions[:1], path)
        _cold_start(settings.reader, path)
        write_questions(questions, path)
        _sheet(settings, path)
    _in_process(settings, questions)


def _cold_start(reader: str, path: Path) -> None:
    commands = ("-m", f"{reader}.predict", f"--input={path}"), ("-c", "import tensorflow")
    rounds = [[time_command(*words) for words in commands] for _ in range(ROUNDS)]
    ours, importing = (number(statistics.median(each)) for each in zip(*rounds, strict=True))
    print(f"Cold predict: {ours} s, where importing TensorFlow takes {importing} s")


def _sheet(settings: Settings, path: Path) -> None:
    """From the upload to the last answer, by the requests that the page makes."""
    with local_server(settings.reader, f"--facts={settings.facts}") as (_, port):

        def ask(method: str, address: str, body: bytes = b"") -> Any:
            connection = HTTPConnection(LOOPBACK, port)
            connection.request(method, f"/api/{address}", body)
            if (reply := connection.getresponse()).status != 200:
                raise UserError(f"the server refused: {reply.read().decode()}")
            return json.load(reply)

        def answer() -> float:
            started = time.perf_counter()
            upload = ask("POST", f"questions?name={path.name}", path.read_bytes())
            sheet = ask("POST", "sheets", json.dumps({"questions": upload["key"]}).encode())
            progress = {"running": True, "answered": 0}
            while progress["running"]:
                time.sleep(_POLL_SECONDS)
                progress = ask("GET", f"sheets/{sheet['key']}?from={progress['answered']}")
            return progress["answered"] / (time.perf_counter() - started)

        print(f"Sheet:        {number(answer())} q/s the first time, then {number(answer())} q/s")


def _in_process(settings: Settings, questions: list[Question]) -> None:
    reader = find_reader(settings.reader)

    def load(precision: str) -> Predictor:
        options = reader.options_type(facts=settings.facts, precision=precision)
        return functions.load(reader, options)

    explain, some = load("").explain, timing.spread(questions, _EXPLAINED_QUESTIONS)
    explain(some[:2])
    print(f"Explain:      {number(len(some) / timing.timed(explain, some))} q/s")
    if not settings.float32_only:
        answers = (load(precision).predict(questions) for precision in timing.PRECISIONS)
        pairs = zip(*answers, strict=True)
        same = sum(one.answer_index == other.answer_index for one, other in pairs)
        print(f"bfloat16:     the same answer to {same:,} of {len(questions):,}")


if __name__ == "__main__":
    run_command(main, Settings)
