"""A matplotlib figure to typeset on: points from the top left, and a height set at the end."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D

from reader_core.explaining.report_style import COLOURS

SIZE = 7.0
LEADING = 1.4
_POINTS_PER_INCH = 72
_DPI = 300
_MARGIN = 10
_LONGEST_LINE = 250
"""In characters: more than fit, so that longer text need not be measured."""


def text_width(text: str, size: float = SIZE, bold: bool = False) -> float:
    font = FontProperties(size=size, weight="bold" if bold else "normal")
    return text_to_path.get_text_width_height_descent(_printable(text), font, ismath=False)[0]


def shorten(text: str, width: float, size: float = SIZE, bold: bool = False) -> str:
    shown = text[:_LONGEST_LINE]
    while len(shown) > 1 and (needed := text_width(shown, size, bold)) > width:
        shown = text[: max(min(int(len(shown) * width / needed), len(shown) - 2), 0)] + "…"
    return shown


def wrap(text: str, width: float, most: int, size: float = SIZE, bold: bool = False) -> list[str]:
    """At most `most` lines; the last is cut short if need be."""
    lines: list[str] = []
    for word in text.split():
        if lines and (len(lines) == most or text_width(f"{lines[-1]} {word}", size, bold) <= width):
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return [shorten(line, width, size, bold) for line in lines]


class Sheet:
    """Colours are names in `COLOURS`."""

    def __init__(self, width: float) -> None:
        self._width = width
        self._figure = Figure(dpi=_DPI)
        self._to_inches = Affine2D()
        self._transform = self._to_inches + self._figure.dpi_scale_trans

    def text(
        self,
        x: float,
        y: float,
        text: str,
        size: float = SIZE,
        colour: str = "ink",
        bold: bool = False,
        **options: Any,
    ) -> None:
        """`y` is the middle of the line."""
        self._figure.text(
            x,
            y + 0.35 * size,
            _printable(text),
            size=size,
            color=COLOURS[colour],
            weight="bold" if bold else "normal",
            transform=self._transform,
            parse_math=False,
            **options,
        )

    def paragraph(
        self,
        x: float,
        y: float,
        lines: list[str],
        size: float = SIZE,
        colour: str = "ink",
        bold: bool = False,
    ) -> float:
        """Takes the top, and returns the bottom."""
        for number, line in enumerate(lines):
            self.text(x, y + (number + 0.5) * LEADING * size, line, size, colour, bold)
        return y + len(lines) * LEADING * size

    def box(
        self, x: float, y: float, width: float, height: float, colour: str, **options: Any
    ) -> None:
        """`y` is its middle."""
        style: dict[str, Any] = {"facecolor": COLOURS[colour], "linewidth": 0} | options
        self._figure.add_artist(
            Rectangle((x, y - height / 2), width, height, transform=self._transform, **style)
        )

    def save(self, path: Path, height: float) -> None:
        self._to_inches.clear().scale(1, -1).translate(_MARGIN, height + _MARGIN)
        self._to_inches.scale(1 / _POINTS_PER_INCH)
        width, height = ((side + 2 * _MARGIN) / _POINTS_PER_INCH for side in (self._width, height))
        self._figure.set_size_inches(width, height)
        self._figure.savefig(path, format="png")


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
