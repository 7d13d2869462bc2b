"""A run folder: its files, its format, and who may write to it."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from command_line.command import parse_settings
from command_line.errors import UserError
from command_line.flagfiles import expand_flagfiles, format_flagfile
from reader_core.config import RESUMABLE_CHANGES, TrainingConfig
from reader_core.files import read_json, write_json, write_text
from reader_core.reader import Reader
from reader_core.runs.arrays import arrays_digest, save_arrays
from reader_core.text.tables import Arrays, Table

FORMAT_VERSION = 2
NOTICE_FILE = Path(__file__).with_name("NOTICE.txt")
BUNDLED = "bundled"

_FORMAT_1_SETTINGS = """train_file dev_file test_file facts knowledge_source min_fact_weight vectors
general_words run_dir init_from seed embedding_dim hidden_dim dropout output_dropout fact_dropout
batch_size length_jitter epochs max_steps eval_every patience optimizer learning_rate warmup_steps
decay_steps halve_after_epochs clip_value clip_norm embedding_steps average_decay precision
recurrence threads checkpoint_seconds"""


def check_format(description: Any, reader: Reader, place: object, newest: int) -> None:
    """Refuses another reader's model, and a format that a later release wrote."""
    if not isinstance(description, dict) or not isinstance(description.get("format_version"), int):
        raise UserError(f"{place} has no format version, so this project did not write it")
    if description["format_version"] > newest:
        raise UserError(
            f"{place} has format version {description['format_version']}, but this release reads "
            f"up to version {newest}; upgrade commonsense-readers"
        )
    if description.get("reader") != reader.name:
        raise UserError(f"{place} is a {description.get('reader')} model, not a {reader.name} one")


def model_paths(reader: Reader, model: str) -> list[Path]:
    """The folders in a comma-separated list. `./bundled` names a folder of that name."""
    names = [model] if Path(model).is_dir() else [name.strip() for name in model.split(",")]
    paths = [reader.bundled_model if not model or name == BUNDLED else Path(name) for name in names]
    for name, path in zip(names, paths, strict=True):
        if (model and not name) or not path.is_dir():
            raise UserError(f"there is no model folder {name or BUNDLED!r}")
    return paths


class RunFolder:
    def __init__(self, reader: Reader, path: str | Path) -> None:
        self.reader = reader
        self.path = Path(path)
        self.description_file = self.path / "run.json"
        self.flags_file = self.path / "flags.cfg"
        self.vocabulary_file = self.path / "vocabulary.npz"
        self.facts_file = self.path / "facts.npz"
        self.frozen_file = self.path / "frozen_weights.npz"
        self.best_file = self.path / "best_weights.npz"
        self.state_file = self.path / "training_state.npz"
        self.metrics_file = self.path / "metrics.jsonl"
        self.result_file = self.path / "result.json"
        self.events_folder = self.path / "tensorboard"
        self._begun_marker = self.path / ".being-created"

    def exists(self) -> bool:
        """`run.json` is written last, so a folder that has it has the tables too."""
        return self.description_file.is_file()

    def description(self) -> dict[str, Any]:
        if not self.exists():
            raise UserError(f"{self.path} is not a run folder: it has no run.json")
        description = read_json(self.description_file)
        check_format(description, self.reader, self.path, FORMAT_VERSION)
        if description["format_version"] == 1:
            description["settings"] = f"{_FORMAT_1_SETTINGS} {self.reader.format_1_settings}"
        for key, kind in (("tables", str), ("inputs", dict), ("settings", str)):
            if not isinstance(description.get(key), kind):
                raise UserError(f'{self.description_file} is damaged: it lacks "{key}"')
        return description

    def config(self) -> TrainingConfig:
        expected, flagfile = self.description()["settings"].split(), f"--flagfile={self.flags_file}"
        present = {word.text[2:].partition("=")[0] for word in expand_flagfiles([flagfile])}
        if lost := [f"--{name}" for name in expected if not {name, f"no{name}"} & present]:
            raise UserError(
                f"{self.flags_file} has lost {', '.join(lost)}; the model would answer wrongly "
                "without its own settings, so restore the file"
            )
        earlier = [f"--{name}={value}" for name, value in self._earlier_defaults().items()]
        return parse_settings(self.reader.config_type, [*earlier, flagfile])[0]

    def as_begun(self, config: TrainingConfig) -> TrainingConfig:
        """`config`, with the defaults that held when the run began in place of today's."""
        stored, defaults = self.config(), self.reader.config_type()
        kept = {
            name: value
            for name, value in self._earlier_defaults().items()
            if getattr(stored, name) == value and getattr(config, name) == getattr(defaults, name)
        }
        return dataclasses.replace(config, **kept)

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

    def create(
        self,
        config: TrainingConfig,
        vocabulary: Table,
        facts: Table,
        frozen: Arrays,
        inputs: dict[str, str],
        best: Arrays | None = None,
        compress: bool = False,
    ) -> None:
        """Writes all but the training state. `inputs` has the digests of the run's data."""
        self.check_free()
        write_text(self._begun_marker, "")
        self.write_config(config)
        write_text(self.path / NOTICE_FILE.name, NOTICE_FILE.read_text())
        save_arrays(self.vocabulary_file, vocabulary.arrays(), compress=True)
        save_arrays(self.facts_file, facts.arrays())
        save_arrays(self.frozen_file, frozen, compress)
        if best is not None:
            save_arrays(self.best_file, best, compress)
        description = {
            "format_version": FORMAT_VERSION,
            "reader": self.reader.name,
            "tables": arrays_digest(vocabulary.arrays(), facts.arrays()),
            "inputs": inputs,
            "settings": " ".join(dataclasses.asdict(config)),
        }
        write_json(self.description_file, description)
        self._begun_marker.unlink()

    def check_free(self) -> None:
        """Only what an interrupted `create` left may be written over."""
        others = sorted(self.path.glob("[!.]*"))
        if others and (self.exists() or not self._begun_marker.exists()):
            raise UserError(
                f"{self.path} is not empty: it holds {others[0].name}; use a new or empty folder"
            )

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Holds the folder for one writer. The system lets go if the process is killed."""
        self.path.mkdir(parents=True, exist_ok=True)
        if not self.exists():
            self.check_free()
        try:
            held = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise UserError(f"another process is training in {self.path}") from None
        with held:
            for leftover in self.path.glob(".partial-*"):
                leftover.unlink()
            yield

    def _earlier_defaults(self) -> dict[str, Any]:
        if self.description()["format_version"] > 1:
            return {}
        source, weight = self.reader.conceptnet_cut
        cuts = {"knowledge_source": source, "min_fact_weight": weight}
        return {**cuts, **self.reader.format_1_defaults}
