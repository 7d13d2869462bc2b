"""Reads and writes flagfiles."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from command_line.errors import UserError

_ROOT = Path(__file__).resolve().parent.parent
# The project's own `flags/` is at the top of a checkout, and inside `reader_core` in a wheel.
_PROJECT_FOLDERS = (_ROOT / "reader_core", _ROOT)
_FLAG_LINE = re.compile(r"--?([\w-]+)(?:(?:\s*=\s*|\s+)(.*))?")
_VALUE = re.compile(r"""(?:"(.*)"|'(.*)'|(.*?))(?:(?:^|\s+)#.*)?""")


class Argument(NamedTuple):
    """A command-line word, and the `file:line` it came from if a flagfile held it."""

    text: str
    origin: str = ""


def expand_flagfiles(words: Sequence[str]) -> list[Argument]:
    """Replaces each `--flagfile` by the flags that it holds, in place, so later flags win."""
    arguments: list[Argument] = []
    remaining = iter(words)
    for word in remaining:
        name, has_value, value = word.partition("=")
        if name in ("--flagfile", "-flagfile"):
            arguments += _read(value if has_value else next(remaining, ""), "", ())
        else:
            arguments.append(Argument(word))
    return arguments


def format_flagfile(settings: Any) -> str:
    """Every field of a settings dataclass, as text that `expand_flagfiles` reads back."""
    lines = []
    for name, value in dataclasses.asdict(settings).items():
        if isinstance(value, bool):
            value = str(value).lower()
        elif isinstance(value, str) and re.search(r"""[\s#"']""", value):
            value = f'"{value}"'
        lines.append(f"--{name}={value}\n")
    return "".join(lines)


def find_flagfile(name: str, beside: Sequence[Path] = (), place: str = "") -> Path:
    """Looks beside the including file, in the working folder, then among the project's own."""
    folders = [*(path.parent for path in beside), Path(), *_PROJECT_FOLDERS]
    for folder in folders:
        if (folder / name).is_file():
            return folder / name
    raise UserError(f"{place}flagfile not found: {name!r}")


def _read(name: str, origin: str, parents: tuple[Path, ...]) -> Iterator[Argument]:
    place = f"{origin}: " if origin else ""
    path = find_flagfile(name, parents[-1:], place)
    if any(path.samefile(parent) for parent in parents):
        raise UserError(f"{place}flagfile {name} includes itself")
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    for number, line in enumerate(map(str.strip, lines), start=1):
        if not line or line.startswith(("#", "//")):
            continue
        here = f"{path}:{number}"
        flag = _FLAG_LINE.fullmatch(line)
        if flag is None:
            raise UserError(f"{here}: expected --name=value or a # comment, found {line[:60]!r}")
        key, value = flag[1].lower().replace("-", "_"), _unquote(flag[2] or "")
        if key == "flagfile":
            yield from _read(value, here, (*parents, path))
        elif value or "=" in line.partition("#")[0]:
            yield Argument(f"--{key}={value}", here)
        else:
            yield Argument(f"--{key}", here)


def _unquote(text: str) -> str:
    """A value without its quotes or trailing comment."""
    match = _VALUE.fullmatch(text)
    assert match is not None  # The last alternative matches any line.
    return match[1] or match[2] or match[3] or ""
