"""Prints answers as they arrive, in each of `predict`'s formats."""

import io
import json
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable

from data_utils.records import Question, question_error
from reader_core.inference.answer_sheet import write_sheet
from reader_core.inference.predictor import Prediction

Answers = Iterable[tuple[Question, Prediction]]

_SHOWN_FACTS = 3
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]+")


def _json_lines(answers: Answers, min_confidence: float) -> None:
    for _, prediction in answers:
        line = prediction.to_json()
        if min_confidence and not prediction.error:
            line["review"] = prediction.confidence < min_confidence
        print(json.dumps(line))


def _semeval(answers: Answers, min_confidence: float) -> None:
    for question, prediction in answers:
        if prediction.error:
            print(f"error: {prediction.error}", file=sys.stderr)
        elif prediction.id.count(",") == 1:
            print(f"{prediction.id},{prediction.answer_index}")
        else:
            raise question_error(question, "--format=semeval needs ids like MCScript's: 12,3")


def _sheet(answers: Answers, min_confidence: float) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    write_sheet(sys.stdout, answers, min_confidence)


def _readable(answers: Answers, min_confidence: float) -> None:
    width = min(shutil.get_terminal_size().columns, 100)

    def show(text: str, indent: int = 4) -> None:
        # Control characters in a user's text could command the terminal.
        plain = _CONTROLS.sub(" ", text)
        print(textwrap.fill(plain, width, initial_indent=" " * indent, subsequent_indent=" " * 6))

    marks = []
    for question, prediction in answers:
        show(f"{prediction.id}. {question.question}", indent=0)
        if prediction.error:
            show(f"error: {prediction.error}")
            continue
        line = f"{prediction.answer} ({prediction.confidence:.0%})"
        if question.answer is not None:
            marks.append(question.is_answer(prediction.answer_index))
            line += "  ✓ right" if marks[-1] else f"  ✗ wrong: {question.choices[question.answer]}"
        show(line + "  ? review" * (prediction.confidence < min_confidence))
        for fact in prediction.facts[:_SHOWN_FACTS]:
            show(f"fact: {fact.subject} {fact.relation} {fact.object}")
    if len(marks) > 1:
        print(f"\n{sum(marks):,} of {len(marks):,} right")


PRINTERS: dict[str, Callable[[Answers, float], None]] = {
    "jsonl": _json_lines,
    "text": _readable,
    "csv": _sheet,
    "semeval": _semeval,
}
