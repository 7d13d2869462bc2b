"""One explanation as a figure for a paper: seven inches wide, at 300 dots an inch."""

import logging
import string
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np

from reader_core.explaining import report_style
from reader_core.explaining.explanation import Explanation, Matrix, WeightedText, leading_choices
from reader_core.explaining.figure_sheet import Font, Sheet

_log = logging.getLogger(__name__)

_WIDTH = 484.0
_GAP = 20.0
_HALF = (_WIDTH - _GAP) / 2
_ROW = 11.5
_CELL = 10.0
_SHOWN_CHOICES = 6
_SHOWN_FACTS = 8
_SHOWN_TOKENS = 220
_CONTEXT_TOKENS = 12
_WITHOUT_FACTS = {"hatch": "////////", "edgecolor": "white"}
_QUESTION, _TITLE = Font(8.5, weight="bold"), Font(7.5, weight="bold")
_VERDICT, _BODY, _ROW_NAME = Font(7.5), Font(7.0), Font(6.5)
_SMALL, _MUTED = Font(6.0), Font(6.0, "muted")
_BOLD, _TOKEN_WEIGHT = Font(7.0, weight="bold"), Font(5.0, weight="bold")


def save_figure(explanation: Explanation, path: Path) -> None:
    # The layout is measured, so the user's own matplotlib settings must not apply.
    settings = {"text.hinting": "no_hinting", "text.parse_math": False, "hatch.linewidth": 0.5}
    with (
        matplotlib.style.context(["default", settings]),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.filterwarnings("always", "Glyph .* missing")
        sheet = Sheet(_WIDTH)
        sheet.save(path, height=_Panels(sheet, explanation).draw())
    if any("Glyph" in str(warning.message) for warning in caught):
        _log.warning("The figure's font lacks some characters; an .html report shows them all")


class _Panels:
    """Each panel's method takes its top left corner, and returns its bottom."""

    def __init__(self, sheet: Sheet, explanation: Explanation) -> None:
        self._sheet = sheet
        self._explanation = explanation
        self._letters = iter(string.ascii_lowercase)

    def draw(self) -> float:
        sheet, explanation = self._sheet, self._explanation
        y = sheet.paragraph(0, 0, _QUESTION.wrap(explanation.question_text, _WIDTH, 8), _QUESTION)
        y = sheet.paragraph(0, y + 2, _VERDICT.wrap(explanation.verdict, _WIDTH, 4), _VERDICT)
        y = (self._passage(0, y + 8) if explanation.passage.tokens else y) + 8
        bottoms = [self._choices(0, y), self._facts(_HALF + _GAP, y)]
        for first in range(0, len(explanation.matrices), 2):
            y = max(bottoms) + 10
            pair = enumerate(explanation.matrices[first : first + 2])
            bottoms = [self._matrix(side * (_HALF + _GAP), y, matrix) for side, matrix in pair]
        return max(bottoms)

    def _heading(self, x: float, y: float, title: str, caption: str, width: float = _HALF) -> float:
        y = self._sheet.paragraph(x, y, [f"({next(self._letters)}) {title}"], _TITLE)
        self._sheet.box(x, y + 1, width, 0.5, "rule")
        return self._sheet.paragraph(x, y + 3, _MUTED.wrap(caption, width, 3), _MUTED) + 3

    def _passage(self, left: float, y: float) -> float:
        sheet, passage = self._sheet, self._explanation.passage
        title = "Passage" if len(passage.tokens) <= _SHOWN_TOKENS else "Passage (excerpts)"
        y = self._heading(left, y, title, passage.caption, _WIDTH) + _ROW / 2
        space_width = _BODY.width("n n") - _BODY.width("nn")
        x = left
        for space, token, shade, label, marked in _excerpts(passage):
            token = _BODY.shorten(token, _HALF)
            width = _BODY.width(token)
            whole = width + (_TOKEN_WEIGHT.width(label) + 1.5 if label else 0)
            x += space_width * len(space) if x > left else 0
            # Punctuation may hang into the margin, so that no line starts with it.
            if x + whole > left + _WIDTH + (0 if space else 6):
                x, y = left, y + _ROW
            sheet.box(x - 0.8, y, whole + 1.6, _ROW - 2, "highlight", alpha=shade)
            sheet.text(x, y, token, _BODY)
            if marked:
                sheet.box(x, y + 4.2, width, 0.4, "ink")
            if label:
                sheet.text(x + width + 1.5, y, label, _TOKEN_WEIGHT)
            x += whole
        return y + _ROW / 2

    def _choices(self, x: float, y: float) -> float:
        sheet, explanation = self._sheet, self._explanation
        choices, gold = explanation.question.choices, explanation.question.answer
        needed = explanation.answer_index, explanation.answer_index_without_facts, gold
        shown = leading_choices(explanation.probabilities, _SHOWN_CHOICES, *needed)
        notes = [f"{len(shown)} of {len(choices)} choices."] * (len(shown) < len(choices))
        notes += ["Bold is the model's answer."] + ["✓ is the right one."] * (gold is not None)
        title = report_style.CHOICES_TITLE if explanation.facts else "Answer"
        y = self._heading(x, y, title, " ".join(notes))
        series: list[tuple[str, list[float], str, dict[str, Any]]]
        series = [("with facts", explanation.probabilities, "blue", {})]
        if explanation.facts:
            without = explanation.probabilities_without_facts
            series.append(("without facts", without, "baseline", _WITHOUT_FACTS))
        widest = max(_BOLD.width(f"✓ {choices[choice]}") for choice in shown)
        label_width = min(widest + 1, 105)
        start, length, end = x + label_width + 16, _HALF - label_width - 42, x + _HALF
        if explanation.facts:
            for number, (name, _, colour, options) in enumerate(series):
                sheet.box(start + 52 * number, y + 4, 10, 5, colour, **options)
                sheet.text(start + 52 * number + 13, y + 4, name, _MUTED)
            y += _ROW
        for choice in shown:
            font = _BOLD if choice == explanation.answer_index else _BODY
            lines = font.wrap("✓ " * (choice == gold) + choices[choice], label_width, 3)
            text_height = font.height(len(lines))
            middle = y + max(text_height, 14) / 2
            sheet.text(x, middle, str(choice + 1), _MUTED)
            sheet.paragraph(x + 11, middle - text_height / 2, lines, font)
            for number, (_, values, colour, options) in enumerate(series):
                line, value = middle + 6.6 * (number - (len(series) - 1) / 2), values[choice]
                sheet.box(start, line, length, 5, "wash")
                sheet.box(start, line, length * value, 5, colour, **options)
                sheet.text(end, line, f"{value:.1%}", _MUTED if number else _SMALL, ha="right")
            y = 2 * middle - y + 3
        return y

    def _facts(self, x: float, y: float) -> float:
        sheet, facts = self._sheet, self._explanation.facts[:_SHOWN_FACTS]
        if not facts:
            return self._heading(x, y, "Facts", "The model used no facts for this question.")
        caption = report_style.FACTS_CAPTION
        if any(fact.decisive for fact in facts):
            caption += f" {report_style.DECISIVE_CAPTION}"
        y = self._heading(x, y, report_style.FACTS_TITLE, caption) + 4
        attention_end, axis, reach, end = x + 156, x + 180, 19, x + _HALF
        count = len(self._explanation.facts)
        first = f"Top {len(facts)} of {count} facts" if count > len(facts) else "Fact"
        sheet.text(x, y, first, _MUTED)
        sheet.text(attention_end, y, "Attention", _MUTED, ha="right")
        sheet.text(end, y, "Effect", _MUTED, ha="right")
        full = max(report_style.SMALLEST_FULL_EFFECT, *(abs(fact.effect or 0) for fact in facts))
        overhang = 0.0
        for fact in facts:
            lines = _ROW_NAME.wrap(f"{fact.subject} {fact.relation} {fact.object}", 132, 3)
            y += _ROW + overhang
            overhang = _ROW_NAME.height(len(lines) - 1)
            sheet.paragraph(x, y - _ROW_NAME.height(0.5), lines, _ROW_NAME)
            sheet.text(attention_end, y, f"{fact.attention:.1%}", _SMALL, ha="right")
            sheet.box(axis - 0.2, y, 0.4, _ROW, "baseline")
            if fact.effect is None:
                sheet.text(end, y, "n/a", _MUTED, ha="right")
                continue
            colour = "blue" if fact.effect > 0 else "vermilion"
            sheet.box(axis, y, reach * fact.effect / full, 5, colour)
            points = f"{100 * fact.effect:+z.2f}".replace("-", "−").replace("+0.00", "0.00")
            sheet.text(end, y, "◆" * fact.decisive + points, _SMALL, ha="right")
        return y + overhang + _ROW / 2

    def _matrix(self, x: float, y: float, matrix: Matrix) -> float:
        sheet = self._sheet
        y = self._heading(x, y, matrix.title, matrix.caption)
        room = _HALF - 15 * len(matrix.columns) - 4
        rows = [_ROW_NAME.shorten(row, room) for row in matrix.rows]
        left = x + max(map(_ROW_NAME.width, rows)) + 4
        cell = min((x + _HALF - left) / len(matrix.columns), 36)
        columns = [_SMALL.shorten(column, 44) for column in matrix.columns]
        widest = max(map(_SMALL.width, columns))
        slanted = widest > cell - 2
        y += widest * 0.94 + 4 if slanted else 9
        for number, column in enumerate(columns):
            middle = left + (number + 0.5) * cell
            if slanted:
                sheet.text(middle - 1, y - 4, column, _SMALL, rotation=70, rotation_mode="anchor")
            else:
                sheet.text(middle, y - 5, column, _SMALL, ha="center")
        top = max(np.max(matrix.values), 1e-9)
        for row, values in zip(rows, matrix.values, strict=True):
            line = y + _CELL / 2
            sheet.text(left - 4, line, row, _ROW_NAME, ha="right")
            for number, value in enumerate(values):
                start, label = left + number * cell, f"{100 * value:.0f}"
                sheet.box(start, line, cell - 0.8, _CELL - 0.8, "wash")
                sheet.box(start, line, cell - 0.8, _CELL - 0.8, "heat", alpha=value / top)
                font = _SMALL._replace(colour="baseline") if label == "0" else _SMALL
                sheet.text(start + cell / 2 - 0.4, line, label, font, ha="center")
            y += _CELL
        return y


def _excerpts(text: WeightedText) -> Iterator[tuple[str, str, float, str, bool]]:
    """Space, token, shade, label and mark, for the stretches around the heaviest tokens."""
    shown = np.full(len(text.tokens), len(text.tokens) <= _SHOWN_TOKENS)
    for position in np.argsort(text.weights)[::-1].tolist():
        if shown.sum() >= _SHOWN_TOKENS - 2 * _CONTEXT_TOKENS or not text.weights[position]:
            break
        shown[max(position - _CONTEXT_TOKENS, 0) : position + _CONTEXT_TOKENS + 1] = True
    for position, (space, token, _, shade, label, marked) in enumerate(text.styled()):
        if shown[position]:
            yield space, token, shade, label, marked
        elif position == 0 or shown[position - 1]:
            yield " ", "[…]", 0.0, "", False
