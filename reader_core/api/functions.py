"""What the commands and each reader's package call. TensorFlow loads only when it is needed."""

import dataclasses
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from command_line.command import parse_settings
from command_line.errors import UserError
from data_utils import questions
from data_utils.records import Question
from data_utils.sample import resolve_sample
from reader_core.config import ModelOptions, TrainingConfig
from reader_core.inference.predictor import Predictor
from reader_core.inference.serving_format import find_export
from reader_core.reader import Reader
from reader_core.runs.folder import model_paths
from reader_core.runtime import start_tensorflow


class Interface:
    """A reader's functions, for its package to offer. `options` are as the flags of `predict`."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        if package := sys.modules.get(reader.name):
            package.__class__ = _Package

    def read_config(self, flagfile: str | Path, **changes: Any) -> Any:
        """A flagfile's settings, with some changed."""
        config, _ = parse_settings(self._reader.config_type, [f"--flagfile={flagfile}"])
        return dataclasses.replace(config, **changes)

    def train(self, config: TrainingConfig) -> dict[str, Any]:
        """Trains or resumes a run, and returns what its `result.json` holds."""
        return train(self._reader, config)

    def load(self, model: str | Path = "", **options: Any) -> Any:
        """A model, from anything that `--model` takes."""
        return load(self._reader, self._reader.options_type(str(model), **options))

    def export(self, model: str | Path, export_dir: str | Path, **options: Any) -> Path:
        """Writes the next version in `export_dir`, and returns its folder."""
        return export(self._reader, self._reader.options_type(str(model), **options), export_dir)


class _Package(types.ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        # Importing the command `train` would otherwise hide the function `train`.
        if not (isinstance(value, types.ModuleType) and callable(getattr(self, name, None))):
            super().__setattr__(name, value)


def read_questions(
    path: str | Path, *, answers_from: int | str | None = None, keep_errors: bool = False
) -> Iterator[Question]:
    """The questions of a file in any format, or of `sample:NAME`."""
    path = resolve_sample(str(path))
    return questions.read_questions(path, answers_from=answers_from, keep_errors=keep_errors)


def load(reader: Reader, options: ModelOptions) -> Predictor:
    if options.model.lower().startswith(("http://", "https://")):
        from reader_core.inference.client import ServerPredictor

        _refuse_changes(options, "a server")
        return ServerPredictor(reader, options.model, options.timeout)
    paths = model_paths(reader, options.model)
    start_tensorflow(options.threads, reader.parallel_ops)
    if exports := list(filter(None, map(find_export, paths))):
        from reader_core.inference.export_predictor import ExportPredictor

        if len(paths) > 1:
            raise UserError("an ensemble is made of run folders; export them together instead")
        _refuse_changes(options, "an export")
        return ExportPredictor(reader, exports[0])
    from reader_core.api.model import Model
    from reader_core.runs.opening import open_runs

    return Model(reader, open_runs(reader, paths, options), options.precision)


def train(reader: Reader, config: TrainingConfig) -> dict[str, Any]:
    start_tensorflow(config.threads, reader.parallel_ops)
    from reader_core.training import trainer

    return trainer.train(reader, config)


def export(reader: Reader, options: ModelOptions, export_dir: str | Path) -> Path:
    if options.precision == "bfloat16":
        raise UserError("an export is float32, which every server can run; leave out --precision")
    paths = model_paths(reader, options.model)
    start_tensorflow(options.threads, reader.parallel_ops)
    from reader_core.inference.export import write_export
    from reader_core.runs.opening import open_runs

    runs = open_runs(reader, paths, dataclasses.replace(options, precision="float32"))
    return write_export(reader, runs, Path(export_dir))


def _refuse_changes(options: ModelOptions, kind: str) -> None:
    for name, value in vars(options).items():
        if value and name not in ("model", "timeout", "threads"):
            raise UserError(f"--{name} cannot change {kind}, which is fixed when it is exported")
