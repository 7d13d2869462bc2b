"""The Python interface, which each reader's package binds to itself and the commands call."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from command_line.command import parse_settings
from command_line.errors import UserError
from data_utils import questions
from data_utils.records import Question
from data_utils.sample import resolve_sample
from reader_core.config import ModelOptions, TrainingConfig
from reader_core.predictor import Predictor
from reader_core.reader import Package
from reader_core.run_folder import model_paths
from reader_core.runtime import start_tensorflow
from reader_core.serving.serving_format import changed_options, find_export


def read_questions(path: str | Path) -> Iterator[Question]:
    """The questions of a file in any format, or of `sample:NAME`."""
    return questions.read_questions(resolve_sample(str(path)))


def read_config(package: Package, flagfile: str | Path, **changes: Any) -> TrainingConfig:
    """A flagfile's settings, with some changed."""
    config, _ = parse_settings(package.config_type, [f"--flagfile={flagfile}"])
    return dataclasses.replace(config, **changes)


def load_model(package: Package, model: str | Path = "", **options: Any) -> Predictor:
    """`model` and `options` are as the flags of `predict`."""
    return load(package, package.options_type(str(model), **options))


def export_model(
    package: Package, model: str | Path, export_dir: str | Path, **options: Any
) -> Path:
    """Writes the next version in `export_dir`, and returns its folder."""
    return export(package, package.options_type(str(model), **options), export_dir)


def load(package: Package, options: ModelOptions) -> Predictor:
    if options.model.lower().startswith(("http://", "https://")):
        from reader_core.serving.client import ServerPredictor

        _refuse_changes(package, options, "a server")
        return ServerPredictor(options.model, options.timeout)
    paths = model_paths(options.model or str(package.bundled_model))
    if exports := [export for path in paths if (export := find_export(Path(path)))]:
        if len(paths) > 1:
            raise UserError("an ensemble is made of run folders; export them together instead")
        _refuse_changes(package, options, "an export")
        start_tensorflow(options.threads)
        from reader_core.serving.export_predictor import ExportPredictor

        return ExportPredictor(package, exports[0])
    reader = package.reader(options.threads)
    from reader_core.run_predictor import RunPredictor
    from reader_core.trained import open_runs

    return RunPredictor(reader, open_runs(reader, paths, options))


def train(package: Package, config: TrainingConfig) -> dict[str, Any]:
    reader = package.reader(config.threads)
    from reader_core.training import trainer

    return trainer.train(reader, config)


def export(package: Package, options: ModelOptions, export_dir: str | Path) -> Path:
    paths = model_paths(options.model or str(package.bundled_model))
    reader = package.reader(options.threads)
    from reader_core.serving.export import write_export
    from reader_core.trained import open_runs

    # The fast recurrence is plain ops; Keras's layers would bring cuDNN along from a GPU.
    return write_export(reader, open_runs(reader, paths, options, "fast"), Path(export_dir))


def _refuse_changes(package: Package, options: ModelOptions, kind: str) -> None:
    if changed := changed_options(package, options):
        raise UserError(f"--{changed[0]} cannot change {kind}; give it to the export command")
