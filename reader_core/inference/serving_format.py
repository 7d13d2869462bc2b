"""What an export and its clients agree on. No TensorFlow is needed here."""

from collections.abc import Sequence
from pathlib import Path

from data_utils.records import Question
from reader_core.text.facts import fact_lines

FORMAT_VERSION = 1
DESCRIPTION_FILE = "assets.extra/export.json"
DEFAULT_SIGNATURE = "serving_default"
EVIDENCE_SIGNATURE = "evidence"
ANNOTATED_SIGNATURE = "annotated"
FACTS_SIGNATURE = "with_facts"
"""As `evidence`, with the further input `facts`: a question's own, a sentence a line."""
INPUT_NAMES = ("passage", "question", "choices")
EVIDENCE_FACTS = 100


def request_of(questions: Sequence[Question]) -> tuple[str, dict[str, list[str]]]:
    """A signature and its inputs: one string each an example, so that any requests batch."""

    def joined(choices: Sequence[str]) -> str:
        return "|".join(choice.replace("\\", "\\\\").replace("|", "\\|") for choice in choices)

    inputs = {
        "passage": [question.passage for question in questions],
        "question": [question.question for question in questions],
        "choices": [joined(question.choices) for question in questions],
    }
    if any(question.facts for question in questions):
        return FACTS_SIGNATURE, {**inputs, "facts": list(map(fact_lines, questions))}
    return EVIDENCE_SIGNATURE, inputs


def versions(export_dir: Path) -> list[int]:
    return sorted(int(path.name) for path in export_dir.iterdir() if path.name.isdecimal())


def find_export(path: Path) -> Path | None:
    """The SavedModel at `path`, or its highest version."""
    if not (path / "saved_model.pb").exists() and (numbers := versions(path)):
        path /= str(numbers[-1])
    return path if (path / "saved_model.pb").exists() else None
