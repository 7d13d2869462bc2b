"""Writes input files, and runs commands as a user does."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def write_questions(path, questions):
    fields = ("passage", "question", "choices", "answer", "id")
    rows = (
        {name: getattr(q, name) for name in fields if getattr(q, name) is not None}
        for q in questions
    )
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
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
