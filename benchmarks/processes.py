"""Runs each contender in a process of its own, and has them take turns."""

import contextlib
import importlib
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from benchmarks.timing import Figures
from command_line.errors import UserError
from reader_core.inference.client import TOKEN_VARIABLE

ROUNDS = 3
LOOPBACK = "127.0.0.1"

Call = tuple[Any, ...]
"""A function's name under `benchmarks`, and its arguments. No framework is imported here."""

_rounds: Iterator[Figures]


def measure(*call: Any) -> Any:
    with _process() as process:
        return process.submit(_call, call).result()


def take_turns(contenders: Mapping[str, Call]) -> dict[str, Figures]:
    """Each contender's median figures. Its function yields once when warm, then once a round."""
    with contextlib.ExitStack() as stack:
        processes = {name: stack.enter_context(_process()) for name in contenders}
        for name, process in processes.items():
            process.submit(_warm_up, contenders[name]).result()
        rounds = [
            {name: process.submit(_next_round).result() for name, process in processes.items()}
            for _ in range(ROUNDS)
        ]
    return {
        name: {
            key: statistics.median(each[name][key] for each in rounds) for key in rounds[0][name]
        }
        for name in contenders
    }


def time_command(*words: str, environment: Mapping[str, str] | None = None) -> float:
    """The seconds that `python WORDS` takes."""
    started = time.perf_counter()
    variables = {**os.environ, **(environment or {})}
    result = subprocess.run([sys.executable, *words], capture_output=True, text=True, env=variables)
    if result.returncode:
        raise UserError(f"{' '.join(words)} failed:\n{result.stderr[-3000:]}")
    return time.perf_counter() - started


@contextlib.contextmanager
def local_server(reader: str, *flags: str) -> Iterator[tuple[int, int]]:
    """Its process id and its port."""
    with subprocess.Popen(
        [sys.executable, "-m", f"{reader}.serve", *flags, f"--host={LOOPBACK}", "--port=0"],
        stdout=subprocess.PIPE,
        text=True,
        env={**os.environ, TOKEN_VARIABLE: ""},
    ) as process:
        try:
            assert process.stdout is not None
            if not (port := re.search(r":(\d+)/", process.stdout.readline())):
                raise UserError("the server did not start")
            yield process.pid, int(port[1])
        finally:
            process.kill()


def _process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _call(call: Call) -> Any:
    module, name = call[0].split(".")
    if not module.endswith(("torch", "files")):
        from reader_core.runtime import start_tensorflow

        start_tensorflow()
    return getattr(importlib.import_module(f"benchmarks.{module}"), name)(*call[1:])


def _warm_up(call: Call) -> None:
    global _rounds
    _rounds = _call(call)
    next(_rounds)


def _next_round() -> Figures:
    return next(_rounds)
