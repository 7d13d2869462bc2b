"""Runs each measurement in a process of its own, and waits for it."""

import importlib
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.timing import Figures


class MeasurementFailed(Exception):
    """Holds the end of the process's output."""


def measure(function: str, *arguments: Any, **keywords: Any) -> Figures:
    """Calls `benchmarks.<function>`. It goes by name, so that this process imports no framework."""
    with tempfile.TemporaryDirectory() as folder:
        exchange = Path(folder, "call")
        exchange.write_bytes(pickle.dumps((function, arguments, keywords)))
        time_command(["benchmarks.processes", str(exchange)])
        return pickle.loads(exchange.read_bytes())


def time_command(
    words: Sequence[str], until: bytes = b"", environment: Mapping[str, str] | None = None
) -> float:
    """The seconds that `python -m WORDS` takes to end or, if given, to print `until`."""
    started = time.perf_counter()
    output = b""
    with subprocess.Popen(
        [sys.executable, "-m", *words],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={**os.environ, **(environment or {})},
    ) as process:
        assert process.stdout is not None
        try:
            while chunk := os.read(process.stdout.fileno(), 1 << 16):
                output += chunk
                if until and until in output:
                    return time.perf_counter() - started
            if process.wait() or until:
                ending = output[-3000:].decode(errors="replace")
                raise MeasurementFailed(f"{words[0]} ended with {process.returncode}:\n{ending}")
            return time.perf_counter() - started
        finally:
            process.kill()


def _serve(exchange: Path) -> None:
    function, arguments, keywords = pickle.loads(exchange.read_bytes())
    module, name = function.split(".")
    result = getattr(importlib.import_module(f"benchmarks.{module}"), name)(*arguments, **keywords)
    exchange.write_bytes(pickle.dumps(result))


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
