"""Writes input files, and runs commands as a user does."""

import contextlib
import importlib.util
import json
import logging
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

needs_pipeline = pytest.mark.skipif(
    importlib.util.find_spec("en_core_web_sm") is None, reason="needs spaCy's en_core_web_sm"
)


def write_questions(path, questions):
    fields = ("passage", "question", "choices", "answer", "id")
    rows = (
        {name: getattr(q, name) for name in fields if getattr(q, name) is not None}
        for q in questions
    )
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


@contextlib.contextmanager
def logged(caplog):
    """Commands keep the project's notes from the root logger, where `caplog` listens."""
    logger = logging.getLogger("reader_core")
    logger.addHandler(caplog.handler)
    with caplog.at_level(logging.INFO, logger.name):
        yield
    logger.removeHandler(caplog.handler)


def write_workbook(path, sheets, change=None):
    """`sheets` maps titles to rows. `change` may edit the workbook before it is saved."""
    import openpyxl

    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(list(row))
    if change:
        change(workbook)
    workbook.save(path)
    return str(path)


def write_parquet(path, rows):
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.Table.from_pylist(rows), path)
    return str(path)


def start(module, *arguments, environment=None, **options):
    return subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": str(ROOT), **(environment or {})},
        text=True,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
    )


def finish(process, stdin=None):
    try:
        stdout, stderr = process.communicate(stdin, timeout=400)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def wait_for(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        if process.poll() is not None or time.monotonic() > deadline:
            process.kill()
            raise AssertionError(f"gave up waiting: {finish(process).stderr}")
        time.sleep(0.01)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]
