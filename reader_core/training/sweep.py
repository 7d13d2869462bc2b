"""Runs flagfiles by seeds, and prints a table beside the paper's."""

import dataclasses
import json
import logging
import re
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from command_line.command import parse_settings
from command_line.errors import UserError
from command_line.flagfiles import find_flagfile, format_flagfile
from command_line.settings import setting
from reader_core.config import TrainingConfig
from reader_core.files import read_json, write_text
from reader_core.reader import Reader, find_reader
from reader_core.runs.folder import RunFolder
from reader_core.runtime import usable_cores

_log = logging.getLogger(__name__)

Results = dict[TrainingConfig, dict[str, Any]]
"""What each finished run's `result.json` holds."""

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
    ensemble: bool = setting(False, "Also score each row's finished seeds together.")
    train: bool = setting(True, "Run what is unfinished; false only prints the table.")


class Row(NamedTuple):
    """A flagfile's first comment is its title, and `# paper: DEV / TEST` gives the figures.

    `# paper's ensemble: DEV / TEST` gives those of its seeds together.
    """

    title: str
    paper: str
    paper_ensemble: str
    runs: list[TrainingConfig]


def main(settings: Settings, flagfiles: list[str]) -> None:
    """Runs what is not yet run, resumes what is unfinished, and prints a Markdown table."""
    if not flagfiles:
        raise UserError("name at least one flagfile")
    reader = find_reader(settings.reader)
    rows = read_rows(reader, settings, flagfiles)
    failed = _train_all(reader, settings, rows) if settings.train else []
    lines = [list(_COLUMNS), ["---"] * len(_COLUMNS)]
    for row in rows:
        results = {run: result for run in row.runs if (result := _result(reader, run))}
        lines.append(_cells(row, results))
        if settings.ensemble and len(results) > 1:
            scores = _ensemble_scores(reader, results, settings.train)
            lines.append(_ensemble_cells(row, list(results), scores))
    for cells in lines:
        padded = [*cells, *[""] * (len(_COLUMNS) - len(cells))]
        print("|", " | ".join(cell.strip().replace("|", r"\|") for cell in padded), "|")
    if failed:
        raise UserError(f"these runs failed: {', '.join(failed)}")


def read_rows(reader: Reader, settings: Settings, flagfiles: list[str]) -> list[Row]:
    """Seed N runs in `RUN_DIR-seedN`, and starts from that seed's run of an earlier row."""
    if not re.fullmatch(r"\d+(,\d+)*", settings.seeds):
        raise UserError(f"--seeds={settings.seeds} must be whole numbers: 1,2,3")
    seeds = list(dict.fromkeys(map(int, settings.seeds.split(","))))
    rows, folders = [], set()
    for flagfile in flagfiles:
        words = [f"--flagfile={name}" for name in (flagfile, *settings.overlay)]
        words += [f"--{flag}" for flag in settings.set]
        config, _ = parse_settings(reader.config_type, words)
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
        title, *figures = (
            match[1] if (match := re.search(rf"(?m)^#\s*{start}(.+)", text)) else ""
            for start in (r"(?!\s*paper(?:'s ensemble)?:)", "paper:", "paper's ensemble:")
        )
        rows.append(Row(title or flagfile, figures[0], figures[1], runs))
    return rows


def _result(reader: Reader, config: TrainingConfig) -> dict[str, Any] | None:
    """The run's result, if it has finished with these settings."""
    folder = RunFolder(reader, config.run_dir)
    if not folder.result_file.exists():
        return None
    stored = dataclasses.replace(folder.config(), run_dir=config.run_dir, threads=config.threads)
    return read_json(folder.result_file) if stored == config else None


def _train_all(reader: Reader, settings: Settings, rows: list[Row]) -> list[str]:
    waiting = [run for row in rows for run in row.runs if not _result(reader, run)]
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
            command = [sys.executable, "-m", f"{reader.name}.train", f"--flagfile={flagfile}"]
            return subprocess.run(command, stdout=output, stderr=output).returncode == 0

    started: dict[str, Any] = {}
    pool = ThreadPoolExecutor(jobs)
    try:
        for run in waiting:
            started[run.run_dir] = pool.submit(train, run)
        return [f"{name}.log" for name, future in started.items() if not future.result()]
    finally:
        pool.shutdown(cancel_futures=True)


def _ensemble_scores(reader: Reader, members: Results, run_missing: bool) -> dict[str, float]:
    """Accuracy by split. It is kept beside the runs, so that test is scored once."""
    first = next(iter(members))
    path = Path(f"{first.run_dir}-ensemble-of-{len(members)}.json")
    key = {run.run_dir: result for run, result in members.items()}
    if path.exists() and (stored := read_json(path))["members"] == key:
        return stored["scores"]
    if not run_missing:
        return {}
    scores = {}
    for split, file in (("dev", first.dev_file), ("test", first.test_file)):
        if file:
            flags = f"--model={','.join(key)}", f"--input={file}"
            command = [sys.executable, "-m", f"{reader.name}.evaluate", *flags]
            scored = subprocess.run(command, stdout=subprocess.PIPE)
            if scored.returncode:
                raise UserError(f"the ensemble of {', '.join(key)} could not be scored")
            scores[split] = json.loads(scored.stdout)["accuracy"]
    write_text(path, json.dumps({"members": key, "scores": scores}, indent=2) + "\n")
    return scores


def _ensemble_cells(row: Row, runs: list[TrainingConfig], scores: dict[str, float]) -> list[str]:
    cells = [f"↳ ensemble of {len(runs)}", row.paper_ensemble]
    if not scores:
        return [*cells, "not run"]
    figures = (f"{100 * scores[split]:.2f}" if split in scores else "" for split in ("dev", "test"))
    return [*cells, *figures, ", ".join(str(run.seed) for run in runs)]


def _cells(row: Row, results: Results) -> list[str]:
    cells = [row.title, row.paper]
    if not results:
        return [*cells, "not run"]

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
        ", ".join(str(run.seed) for run in results),
        ", ".join(f"{result['best_step']} / {result['steps']}" for result in results.values()),
        ", ".join(f"{result['train_seconds'] / 60:.0f}" for result in results.values()),
    ]
