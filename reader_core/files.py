"""Writes files whole or not at all, and reads JSON, with messages for users."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from command_line.errors import UserError
from data_utils.cache import atomic_path


@contextlib.contextmanager
def writing(path: Path, advice: str = "") -> Iterator[Path]:
    try:
        with atomic_path(path) as temporary:
            yield temporary
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror or error}{advice}") from None


def write_text(path: Path, text: str) -> None:
    with writing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is cut short or damaged ({error})") from None


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2) + "\n")
