"""Runs' figures as rows of a CSV file, and the Markdown tables that are printed from them."""

import csv
import io
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from command_line.errors import UserError
from reader_core.files import write_text

_HEADER = (
    "Run",
    "Paper dev / test",
    "Our dev",
    "Our test",
    "Seeds",
    "Best step / steps",
    "Minutes",
)


class Figures(NamedTuple):
    """One run, or one ensemble, as text. One that is not run has no `dev`."""

    table: str
    title: str
    paper: str
    flags: str
    """What `sweep` was given for it."""
    seed: str = ""
    dev: str = ""
    test: str = ""
    best_step: str = ""
    steps: str = ""
    minutes: str = ""


def read_figures(path: Path) -> list[Figures]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = list(filter(None, csv.reader(file))) or [[]]
    if header != list(Figures._fields) or any(len(row) != len(header) for row in rows):
        raise UserError(f"{path} is not a file of results: its columns must be {Figures._fields}")
    return [Figures(*row) for row in rows]


def record(path: Path, figures: Iterable[Figures]) -> None:
    """Adds finished runs. One with the same table, title, flags and seed is replaced."""
    earlier = read_figures(path) if path.exists() else []
    rows = {row[:5]: row for row in (*earlier, *figures) if row.dev}
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([Figures._fields, *rows.values()])
    write_text(path, text.getvalue())


def markdown(figures: list[Figures]) -> str:
    """A line for each title and flags, with its seeds' mean ± standard deviation, and then each."""
    groups = dict.fromkeys(row[:4] for row in figures)
    lines = [_cells([row for row in figures if row[:4] == group]) for group in groups]
    table = (_HEADER, ["---"] * len(_HEADER), *lines)
    escaped = ((cell.strip().replace("|", r"\|") for cell in cells) for cells in table)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in escaped)


def _cells(rows: list[Figures]) -> list[str]:
    cells, done = [rows[0].title, rows[0].paper], [row for row in rows if row.dev]
    if not done:
        return [*cells, "not run", "", "", "", ""]

    def accuracies(texts: list[str]) -> str:
        values = [float(text) for text in texts if text]
        if len(values) < 2:
            return "".join(texts)
        return (
            f"{statistics.mean(values):.2f} ± {statistics.stdev(values):.2f} ({', '.join(texts)})"
        )

    def each(texts: Iterable[str]) -> str:
        listed = list(texts)
        return ", ".join(listed[:1] if len(set(listed)) == 1 else listed)

    return [
        *cells,
        accuracies([row.dev for row in done]),
        accuracies([row.test for row in done]),
        each(row.seed for row in done),
        each(row.steps and f"{row.best_step} / {row.steps}" for row in done),
        each(row.minutes for row in done),
    ]
