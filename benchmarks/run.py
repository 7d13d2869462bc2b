"""The command that runs the benchmark and prints its table."""

import logging
import os
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.rows import ROWS, Benchmark
from benchmarks.runs import READERS, Run
from benchmarks.table import Line, describe_machine, format_line, format_table
from benchmarks.timing import FLOAT32_ONLY_HELP
from command_line.command import run_command, setting
from command_line.errors import UserError

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BenchmarkSettings:
    knreader: str = setting("", "A Knowledgeable Reader run folder, whose data is still in place.")
    trian: str = setting("", "A TriAN run folder, whose data is still in place.")
    only: str = setting(
        "",
        f"Rows joined by commas, of: {', '.join(ROWS)}. Without its reader, such as `predict`, "
        "a name stands for both readers' rows.",
    )
    seconds: float = setting(
        2.0, "About how long each speed is timed. More also means more batches.", minimum=0.001
    )
    books: str = setting("data/cbt/books", "For make_cloze: a book, or a folder's first three.")
    float32_only: bool = setting(False, FLOAT32_ONLY_HELP)


def main(settings: BenchmarkSettings) -> None:
    """Times the papers' readers beside plain PyTorch, and prints one Markdown table.

    Run it on an idle machine, from the folder that the runs were trained in.
    """
    rows = {name: _arguments(name, settings) for name in _chosen_rows(settings.only)}
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # The baselines run on the CPU, so the product must.
    lines, failed = [], []
    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="reader-benchmark-") as scratch:
        benchmark = Benchmark(
            settings.seconds, settings.books, Path(scratch), settings.float32_only
        )
        for name, arguments in rows.items():
            _log.info("%s (at %.0f s)", name, time.monotonic() - began)
            try:
                for line in ROWS[name](benchmark, *arguments):
                    _log.info("  %s", format_line(line))
                    lines.append(line)
            except UserError as error:
                _log.error("%s", error)
                lines.append(Line(name, "**failed**"))
                failed.append(name)
    took = f"The benchmark took {time.monotonic() - began:.0f} s at --seconds={settings.seconds:g}."
    notes = [*describe_machine(), took]
    print(format_table(lines), "", *(f"- {note}" for note in notes), sep="\n")
    if failed:
        raise UserError(f"these rows failed: {', '.join(failed)}")


def _chosen_rows(only: str) -> list[str]:
    chosen = set()
    for word in only.replace(",", " ").split():
        names = {word, *(f"{reader}_{word}" for reader in READERS)} & ROWS.keys()
        if not names:
            raise UserError(f"--only: there is no row {word}; use some of: {', '.join(ROWS)}")
        chosen |= names
    return [name for name in ROWS if name in chosen or not chosen]


def _arguments(row: str, settings: BenchmarkSettings) -> list[Run]:
    reader = row.partition("_")[0]
    if reader not in READERS:
        return []
    if not getattr(settings, reader):
        raise UserError(f"the row {row} needs --{reader}=RUN_FOLDER; --only chooses other rows")
    run = Run(reader, getattr(settings, reader))
    run.config()  # A wrong folder is reported before the slow part.
    return [run]


if __name__ == "__main__":
    run_command(main, BenchmarkSettings)
