"""Answers as a CSV sheet that opens in Excel."""

import csv
import re
from collections.abc import Iterable
from typing import TextIO

from data_utils.records import Question
from reader_core.inference.predictor import Prediction

_COLUMNS = ("id", "question", "answer", "probability", "expected", "right", "review", "error")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def write_sheet(
    file: TextIO, answers: Iterable[tuple[Question, Prediction]], min_confidence: float = 0.0
) -> None:
    file.write("\ufeff")  # Without this mark, Excel does not read the file as UTF-8.
    writer = csv.writer(file)
    writer.writerow(_COLUMNS)
    for question, prediction in answers:
        probability = expected = right = review = ""
        if not prediction.error:
            probability = f"{prediction.confidence:.4f}"
            review = "yes" if prediction.confidence < min_confidence else ""
            if question.answer is not None:
                expected = question.choices[question.answer]
                right = "yes" if question.is_answer(prediction.answer_index) else "no"
        texts = (prediction.id, question.question, prediction.answer)
        writer.writerow(
            map(_as_text, (*texts, probability, expected, right, review, prediction.error))
        )


def _as_text(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""
    cell = cell.encode(errors="replace").decode()
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
