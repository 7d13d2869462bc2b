"""Finds the models that `--model` names, the bundled one included."""

import importlib.resources
from pathlib import Path

from data_utils.errors import UserError
from reader_core.reader import Package

BUNDLED = "bundled"


def bundled_folder(package: Package) -> Path:
    return Path(str(importlib.resources.files(package.name))) / BUNDLED


def model_paths(package: Package, model: str) -> list[str]:
    """The folders in a comma-separated list. Nothing, or `bundled`, is the bundled model."""
    if model in ("", BUNDLED):
        if not bundled_folder(package).is_dir():
            raise UserError("--model is needed: a run folder, an export or a TF Serving address")
        return [str(bundled_folder(package))]
    paths = [model] if Path(model).is_dir() else [path.strip() for path in model.split(",")]
    for path in paths:
        if not path or not Path(path).is_dir():
            raise UserError(f"there is no model folder {path!r}")
    return paths
