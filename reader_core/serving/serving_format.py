"""What an export and its clients agree on. No TensorFlow is needed here."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from data_utils.records import Question, question_error
from reader_core.config import ModelOptions
from reader_core.reader import Package

FORMAT_VERSION = 1
DESCRIPTION_FILE = "assets.extra/export.json"
DEFAULT_SIGNATURE, EVIDENCE_SIGNATURE, ANNOTATED_SIGNATURE = (
    "serving_default",
    "evidence",
    "annotated",
)
INPUT_NAMES = ("passage", "question", "choices")


def request_inputs(questions: Sequence[Question]) -> dict[str, list[str]]:
    """One string for each example and input, so that a server can batch any requests together."""
    inputs: dict[str, list[str]] = {name: [] for name in INPUT_NAMES}
    for question in questions:
        escaped = (choice.replace("\\", "\\\\").replace("|", "\\|") for choice in question.choices)
        values = (question.passage, question.question, "|".join(escaped))
        for name, value in zip(INPUT_NAMES, values, strict=True):
            try:
                value.encode()
            except UnicodeEncodeError:
                raise question_error(question, "the text is not valid UTF-8") from None
            inputs[name].append(value)
    return inputs


def versions(export_dir: Path) -> list[int]:
    return sorted(int(path.name) for path in export_dir.iterdir() if path.name.isdecimal())


def find_export(path: Path) -> Path | None:
    """The SavedModel at `path`, or its highest version."""
    if not (path / "saved_model.pb").exists() and (numbers := versions(path)):
        path /= str(numbers[-1])
    return path if (path / "saved_model.pb").exists() else None


def changed_options(package: Package, options: ModelOptions) -> list[str]:
    """The options in use that only a run folder can follow."""
    return [
        field.name
        for field in dataclasses.fields(package.options_type)
        if field.name not in ("model", "timeout", "threads") and getattr(options, field.name)
    ]
