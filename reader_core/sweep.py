"""`python -m reader_core.sweep`: runs flagfiles by seeds, and prints a table beside the paper's."""

import dataclasses
import importlib
import logging
import re
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from data_utils.command import parse_settings, run_command
from data_utils.errors import UserError
from data_utils.flagfiles import find_flagfile, format_flagfile
from data_utils.settings import setting
from reader_core.config import TrainingConfig
from reader_core.reader import Package
from reader_core.run_folder import RunFolder, read_json
from reader_core.runtime import usable_cores

_log = logging.getLogger(__name__)

_COLUMNS = (
    "Run",
    "Paper dev / test",
    "Our dev",
    "Our test",
    "Seeds",
    "Best step / steps",
    "Minutes",
)


@dataclass(frozen=True)
class Settings:
    reader: str = setting("", "The reader's package: knreader_tf or trian_tf.")
    seeds: str = setting("1", "Seeds to run each flagfile with: 1,2,3.")
    overlay: tuple[str, ...] = setting((), "A flagfile to lay over every row, such as other data.")
    set: tuple[str, ...] = setting((), "A flag to give every row, last: --set=max_steps=2000.")
    jobs: int = setting(0, "Runs side by side, sharing the cores; 0 for one a core.", minimum=0)
    train: bool = setting(True, "Train what is unfinished; false only prints the table.")


class Row(NamedTuple):
    """A flagfile's first comment is its title, and `# paper: DEV / TEST` gives the figures."""

    title: str
    paper: str
    runs: list[TrainingConfig]


def main(settings: Settings, flagfiles: list[str]) -> None:
    """Runs what is not yet run, resumes what is unfinished, and prints a Markdown table."""
    if not flagfiles:
        raise UserError("name at least one flagfile")
    try:
        package = importlib.import_module(f"{settings.reader}.config").PACKAGE
    except (ImportError, AttributeError, TypeError):
        raise UserError("--reader must be knreader_tf or trian_tf") from None
    rows = read_rows(package, settings, flagfiles)
    failed = _train_all(package, settings, rows) if settings.train else []
    lines = [_COLUMNS, ["---"] * len(_COLUMNS), *(_cells(package, row) for row in rows)]
    print("\n".join(f"| {' | '.join(cells)} |" for cells in lines))
    if failed:
        raise UserError(f"these runs failed: {', '.join(failed)}")


def read_rows(package: Package, settings: Settings, flagfiles: list[str]) -> list[Row]:
    """Seed N runs in `RUN_DIR-seedN`, and starts from that seed's run of an earlier row."""
    if not re.fullmatch(r"\d+(,\d+)*", settings.seeds):
        raise UserError(f"--seeds={settings.seeds} must be whole numbers: 1,2,3")
    seeds = list(dict.fromkeys(map(int, settings.seeds.split(","))))
    rows, folders = [], set()
    for flagfile in flagfiles:
        words = [f"--flagfile={name}" for name in (flagfile, *settings.overlay)]
        words += [f"--{flag}" for flag in settings.set]
        config, _ = parse_settings(package.config_type, words)
        if not config.run_dir or config.run_dir in folders:
            raise UserError(f"{flagfile} needs a --run_dir of its own")
        runs = [
            dataclasses.replace(
                config,
                seed=seed,
                run_dir=f"{config.run_dir}-seed{seed}",
                init_from=config.init_from
                + (f"-seed{seed}" if config.init_from in folders else ""),
            )
            for seed in seeds
        ]
        folders.add(config.run_dir)
        text = find_flagfile(flagfile).read_text(encoding="utf-8-sig")
        title = re.search(r"(?m)^#\s*(?!\s*paper:)(.+)", text)
        paper = re.search(r"(?m)^#\s*paper:\s*(.+)", text)
        rows.append(Row(title[1] if title else flagfile, paper[1] if paper else "", runs))
    return rows


def _result(package: Package, config: TrainingConfig) -> dict[str, Any] | None:
    """The run's result, if it has finished with these settings."""
    folder = RunFolder(package, config.run_dir)
    if not folder.result_file.exists():
        return None
    stored = dataclasses.replace(folder.config(), run_dir=config.run_dir, threads=config.threads)
    return read_json(folder.result_file) if stored == config else None


def _train_all(package: Package, settings: Settings, rows: list[Row]) -> list[str]:
    waiting = [run for row in rows for run in row.runs if not _result(package, run)]
    cores = usable_cores()
    jobs = min(settings.jobs or cores, max(len(waiting), 1))

    def train(config: TrainingConfig) -> bool:
        if config.init_from in started and not started[config.init_from].result():
            return False
        config = dataclasses.replace(config, threads=config.threads or max(cores // jobs, 1))
        flagfile, log = Path(f"{config.run_dir}.cfg"), Path(f"{config.run_dir}.log")
        flagfile.parent.mkdir(parents=True, exist_ok=True)
        flagfile.write_text(format_flagfile(config), encoding="utf-8")
        _log.info("Training %s; its progress is in %s", config.run_dir, log)
        with log.open("a") as output:
            command = [sys.executable, "-m", f"{package.name}.train", f"--flagfile={flagfile}"]
            return subprocess.run(command, stdout=output, stderr=output).returncode == 0

    started: dict[str, Any] = {}
    pool = ThreadPoolExecutor(jobs)
    try:
        for run in waiting:
            started[run.run_dir] = pool.submit(train, run)
        return [f"{name}.log" for name, future in started.items() if not future.result()]
    finally:
        pool.shutdown(cancel_futures=True)


def _cells(package: Package, row: Row) -> list[str]:
    results = {run.seed: result for run in row.runs if (result := _result(package, run))}
    cells = [row.title.strip().replace("|", r"\|"), row.paper.strip().replace("|", r"\|")]
    if not results:
        return [*cells, "not run", "", "", "", ""]

    def accuracies(name: str) -> str:
        values = [100 * result[name] for result in results.values() if name in result]
        each = ", ".join(f"{value:.2f}" for value in values)
        if len(values) < 2:
            return each
        return f"{statistics.mean(values):.2f} ± {statistics.stdev(values):.2f} ({each})"

    return [
        *cells,
        accuracies("dev_accuracy"),
        accuracies("test_accuracy"),
        ", ".join(map(str, results)),
        ", ".join(f"{result['best_step']} / {result['steps']}" for result in results.values()),
        ", ".join(f"{result['train_seconds'] / 60:.0f}" for result in results.values()),
    ]


if __name__ == "__main__":
    run_command(main, Settings, positional="FLAGFILE...")
