"""The Markdown table, and the lines on hardware and libraries under it."""

import importlib.metadata
import os
import platform
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

_LIBRARIES = ("tensorflow", "keras", "tensorflow-text", "torch", "numpy", "spacy")
_CPU_FEATURES = ("avx2", "avx512f", "avx512_bf16", "amx_bf16")


class Line(NamedTuple):
    work: str
    ours: str
    beside: str = ""
    ratio: float | None = None


def number(value: float) -> str:
    """Three figures, or all those before the point."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def format_line(line: Line) -> str:
    ratio = "" if line.ratio is None else f"{line.ratio:.2f}x"
    return f"| {' | '.join((line.work, line.ours, line.beside, ratio))} |"


def format_table(lines: Iterable[Line]) -> str:
    header = ["| Work | Ours | Beside it | Ratio |", "|---|---|---|---|"]
    return "\n".join([*header, *map(format_line, lines)])


def describe_machine() -> list[str]:
    cpu_file = Path("/proc/cpuinfo")
    cpu_info = cpu_file.read_text() if cpu_file.exists() else ""
    name = re.search(r"model name\s*: (.*)", cpu_info)
    features = [feature for feature in _CPU_FEATURES if feature in cpu_info.split()]
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    hardware = [name[1] if name else platform.machine(), f"{os.cpu_count()} cores", *features]
    versions = [f"{library} {_version(library)}" for library in _LIBRARIES]
    return [
        f"Hardware: {', '.join(hardware)}, {memory:.0f} GB. No GPU was measured.",
        f"Software: {platform.system()}, Python {platform.python_version()}, "
        f"{', '.join(versions)}.",
    ]


def _version(library: str) -> str:
    try:
        return importlib.metadata.version(library)
    except importlib.metadata.PackageNotFoundError:
        return "absent"
