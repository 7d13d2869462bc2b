"""A run folder: its files, its format version, and who may write to it."""

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from command_line.command import parse_settings
from command_line.errors import UserError
from command_line.flagfiles import format_flagfile
from data_utils.cache import atomic_path
from reader_core.config import RESUMABLE_CHANGES, TrainingConfig
from reader_core.reader import Package

FORMAT_VERSION = 1


def check_format(description: Any, package: Package, place: object, newest: int) -> None:
    """Refuses another reader's model, and a format that a later release wrote."""
    if not isinstance(description, dict) or not isinstance(description.get("format_version"), int):
        raise UserError(f"{place} has no format version, so this project did not write it")
    if description["format_version"] > newest:
        raise UserError(
            f"{place} has format version {description['format_version']}, but this release reads "
            f"up to version {newest}; upgrade commonsense-readers"
        )
    if description.get("reader") != package.name:
        raise UserError(f"{place} is a {description.get('reader')} model, not a {package.name} one")


def model_paths(model: str) -> list[str]:
    """The folders in a comma-separated list."""
    paths = [model] if Path(model).is_dir() else [path.strip() for path in model.split(",")]
    for path in paths:
        if not path or not Path(path).is_dir():
            raise UserError(f"there is no model folder {path!r}")
    return paths


def write_text(path: Path, text: str) -> None:
    try:
        with atomic_path(path) as temporary:
            temporary.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror or error}") from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is cut short or damaged ({error})") from None


class RunFolder:
    def __init__(self, package: Package, path: str | Path) -> None:
        self.package = package
        self.path = Path(path)
        self.description_file = self.path / "run.json"
        self.flags_file = self.path / "flags.cfg"
        self.assets_file = self.path / "vocabulary.npz"
        self.facts_file = self.path / "facts.npz"
        self.frozen_file = self.path / "frozen_weights.npz"
        self.best_file = self.path / "best_weights.npz"
        self.state_file = self.path / "training_state.npz"
        self.metrics_file = self.path / "metrics.jsonl"
        self.result_file = self.path / "result.json"
        self.events_folder = self.path / "tensorboard"

    def exists(self) -> bool:
        """`run.json` is written last, so a folder that has it has the tables too."""
        return self.description_file.is_file()

    def description(self) -> dict[str, Any]:
        if not self.exists():
            raise UserError(f"{self.path} is not a run folder: it has no run.json")
        description = read_json(self.description_file)
        check_format(description, self.package, self.path, FORMAT_VERSION)
        return description

    def config(self) -> TrainingConfig:
        self.description()
        return parse_settings(self.package.config_type, [f"--flagfile={self.flags_file}"])[0]

    def check_resumable(self, config: TrainingConfig) -> None:
        stored, wanted = dataclasses.asdict(self.config()), dataclasses.asdict(config)
        differences = [
            f"--{name}={wanted[name]} (the run has {stored[name]!r})"
            for name in wanted
            if name not in RESUMABLE_CHANGES and wanted[name] != stored[name]
        ]
        if differences:
            raise UserError(
                f"{self.path} holds a run with other settings: {', '.join(differences)}. "
                "Use the same flags to resume it, or another --run_dir."
            )

    def check_inputs(self, digests: dict[str, str]) -> None:
        stored = self.description()["inputs"]
        if changed := [f"--{name}" for name in digests if digests[name] != stored.get(name)]:
            raise UserError(
                f"the contents of {', '.join(changed)} have changed since the run in {self.path} "
                "began. Use another --run_dir; --init_from starts it from this run's weights."
            )

    def write_config(self, config: TrainingConfig) -> None:
        write_text(self.flags_file, format_flagfile(config))

    def write_description(self, tables_digest: str, digests: dict[str, str]) -> None:
        description = {
            "format_version": FORMAT_VERSION,
            "reader": self.package.name,
            "tables": tables_digest,
            "inputs": digests,
        }
        write_text(self.description_file, json.dumps(description, indent=2) + "\n")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Holds the folder for one writer. The system lets go if the process is killed."""
        self.path.mkdir(parents=True, exist_ok=True)
        if not self.exists():
            early = {self.flags_file, self.assets_file, self.facts_file, self.frozen_file}
            if others := [path for path in self.path.glob("[!.]*") if path not in early]:
                raise UserError(
                    f"{self.path} is not a run folder, yet holds {others[0].name}; "
                    "use a new or empty --run_dir"
                )
        lock = filelock.FileLock(self.path / ".lock", blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise UserError(f"another process is training in {self.path}") from None
        try:
            for leftover in self.path.glob(".partial-*"):
                leftover.unlink()
            yield
        finally:
            lock.release()
