"""Runs flagfiles by seeds, and prints a table beside the paper's."""

import dataclasses
import json
import logging
import os
import queue
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from command_line.command import parse_settings
from command_line.errors import UserError
from command_line.flagfiles import find_flagfile, format_flagfile
from command_line.settings import setting
from reader_core.config import TrainingConfig
from reader_core.files import read_json, write_json
from reader_core.reader import Reader, find_reader
from reader_core.runs.folder import RunFolder
from reader_core.runtime import nvidia_gpus, usable_cores
from reader_core.training.results import Figures, markdown, read_figures, record

_log = logging.getLogger(__name__)

Results = dict[TrainingConfig, dict[str, Any]]
"""What each finished run's `result.json` holds."""


@dataclass(frozen=True)
class Settings:
    reader: str = setting("", "The reader's package, such as trian_tf.")
    seeds: str = setting("", "Seeds to run each flagfile with: 1,2,3. Left out: 1, or a run's own.")
    overlay: tuple[str, ...] = setting((), "A flagfile to lay over every row, such as other data.")
    set: tuple[str, ...] = setting((), "A flag to give every row, last: --set=max_steps=2000.")
    jobs: int = setting(0, "Runs side by side; 0 for one a GPU, or else one a core.", minimum=0)
    ensemble: bool = setting(False, "Also score each row's finished seeds together.")
    train: bool = setting(True, "Run what is unfinished; false only prints the table.")
    record: str = setting("", "A CSV file to add the figures to. With no flagfile, it is printed.")
    table: str = setting("", "Which of --record's tables the rows belong to.")


class Row(NamedTuple):
    """A flagfile's first comment is its title, and `# paper: DEV / TEST` gives the figures.

    `# paper's ensemble: DEV / TEST` gives those of its seeds together.
    """

    heading: Figures
    paper_ensemble: str
    runs: list[TrainingConfig]


def main(settings: Settings, flagfiles: list[str]) -> None:
    """Runs what is not yet run, resumes what is unfinished, and prints a Markdown table."""
    if not flagfiles:
        if not settings.record:
            raise UserError("name at least one flagfile")
        figures = read_figures(Path(settings.record))
        print(markdown([row for row in figures if settings.table in ("", row.table)]))
        return
    reader = find_reader(settings.reader)
    rows = read_rows(reader, settings, flagfiles)
    failed = _train_all(reader, settings, rows) if settings.train else []
    figures = [each for row in rows for each in _figures(reader, settings, row)]
    print(markdown(figures))
    if settings.record:
        record(Path(settings.record), figures)
    if failed:
        raise UserError(f"these runs failed: {', '.join(failed)}")


def read_rows(reader: Reader, settings: Settings, flagfiles: list[str]) -> list[Row]:
    """Seed N runs in `RUN_DIR-seedN`, and starts from that seed's run of an earlier row.

    A run that has finished in `RUN_DIR` itself, or whose own `flags.cfg` is named, stays there.
    """
    if not re.fullmatch(r"(\d+(,\d+)*)?", settings.seeds):
        raise UserError(f"--seeds={settings.seeds} must be whole numbers: 1,2,3")
    rows = []
    folders: dict[str, dict[int, str]] = {}
    for flagfile in flagfiles:
        words = [f"--flagfile={name}" for name in (flagfile, *settings.overlay)]
        words += [f"--{flag}" for flag in settings.set]
        config, _ = parse_settings(reader.config_type, words)
        if not config.run_dir or config.run_dir in folders:
            raise UserError(f"{flagfile} needs a --run_dir of its own")
        path = find_flagfile(flagfile)
        own = RunFolder(reader, path.parent)
        own_seed = own.config().seed if own.exists() and path == own.flags_file else None
        runs = []
        default = str(1 if own_seed is None else own_seed)
        for seed in dict.fromkeys(map(int, (settings.seeds or default).split(","))):
            parent = folders.get(config.init_from, {}).get(seed, config.init_from)
            run = dataclasses.replace(config, seed=seed, init_from=parent)
            if seed == own_seed:
                run = dataclasses.replace(run, run_dir=str(own.path))
            elif not _result(reader, run):
                stem = config.run_dir.removesuffix(f"-seed{own_seed}")
                run = dataclasses.replace(run, run_dir=f"{stem}-seed{seed}")
            runs.append(run)
        folders[config.run_dir] = {run.seed: run.run_dir for run in runs}
        text = path.read_text(encoding="utf-8-sig")
        title, paper, ensemble = (
            match[1].strip() if (match := re.search(rf"(?m)^#\s*{start}(.+)", text)) else ""
            for start in (r"(?!\s*paper(?:'s ensemble)?:)", "paper:", "paper's ensemble:")
        )
        flags = [flagfile, *(f"--overlay={name}" for name in settings.overlay)]
        flags += [f"--set={flag}" for flag in settings.set]
        heading = Figures(settings.table, title or flagfile, paper, " ".join(flags))
        rows.append(Row(heading, ensemble, runs))
    return rows


def _result(reader: Reader, config: TrainingConfig) -> dict[str, Any] | None:
    """The run's result, if it has finished with these settings."""
    folder = RunFolder(reader, config.run_dir)
    if not folder.result_file.exists():
        return None
    stored = dataclasses.replace(folder.config(), run_dir=config.run_dir, threads=config.threads)
    return read_json(folder.result_file) if stored == folder.as_begun(config) else None


def _train_all(reader: Reader, settings: Settings, rows: list[Row]) -> list[str]:
    waiting = [run for row in rows for run in row.runs if not _result(reader, run)]
    cores, gpus = usable_cores(), nvidia_gpus()
    jobs = min(settings.jobs or len(gpus) or cores, max(len(waiting), 1))
    # Each job gets one GPU, since it would otherwise spread over all of them.
    environments: queue.SimpleQueue[dict[str, str]] = queue.SimpleQueue()
    for job in range(jobs):
        environments.put({"CUDA_VISIBLE_DEVICES": gpus[job % len(gpus)]} if gpus else {})

    def train(config: TrainingConfig) -> bool:
        if config.init_from in started and not started[config.init_from].result():
            return False
        config = dataclasses.replace(config, threads=config.threads or max(cores // jobs, 1))
        log = Path(f"{config.run_dir}.log")
        log.parent.mkdir(parents=True, exist_ok=True)
        _log.info("Training %s; its progress is in %s", config.run_dir, log)
        with log.open("a") as output, tempfile.NamedTemporaryFile("w", encoding="utf-8") as flags:
            print(format_flagfile(config), file=flags, flush=True)
            command = [sys.executable, "-m", f"{reader.name}.train", f"--flagfile={flags.name}"]
            environment = environments.get()
            job = subprocess.run(
                command, stdout=output, stderr=output, env=os.environ | environment
            )
            environments.put(environment)
        return job.returncode == 0

    started: dict[str, Any] = {}
    pool = ThreadPoolExecutor(jobs)
    try:
        for run in waiting:
            started[run.run_dir] = pool.submit(train, run)
        return [f"{name}.log" for name, future in started.items() if not future.result()]
    finally:
        pool.shutdown(cancel_futures=True)


def _figures(reader: Reader, settings: Settings, row: Row) -> Iterator[Figures]:
    def percent(scores: dict[str, Any], name: str) -> str:
        return f"{100 * scores[name]:.2f}" if name in scores else ""

    results = {run: result for run in row.runs if (result := _result(reader, run))}
    yield row.heading
    for run, result in results.items():
        yield row.heading._replace(
            seed=str(run.seed),
            dev=percent(result, "dev_accuracy"),
            test=percent(result, "test_accuracy"),
            best_step=str(result["best_step"]),
            steps=str(result["steps"]),
            minutes=f"{result['train_seconds'] / 60:.0f}",
        )
    if settings.ensemble and len(results) > 1:
        scores = _ensemble_scores(reader, results, settings.train)
        yield row.heading._replace(
            title=f"↳ ensemble of {len(results)}",
            paper=row.paper_ensemble,
            seed=", ".join(str(run.seed) for run in results),
            dev=percent(scores, "dev"),
            test=percent(scores, "test"),
        )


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
    write_json(path, {"members": key, "scores": scores})
    return scores
