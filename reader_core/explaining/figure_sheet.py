"""A matplotlib figure to typeset on: points from the top left, and a height set at the end."""

from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D

from reader_core.explaining.report_style import COLOURS
from reader_core.files import writing

_LEADING = 1.4
_POINTS_PER_INCH = 72
_DPI = 300
_MARGIN = 10
_LONGEST_LINE = 250
"""In characters: more than fit, so that longer text need not be measured."""


class Font(NamedTuple):
    size: float
    colour: str = "ink"
    weight: str = "normal"

    def height(self, lines: float) -> float:
        return lines * _LEADING * self.size

    def width(self, text: str) -> float:
        font = FontProperties(size=self.size, weight=self.weight)
        return text_to_path.get_text_width_height_descent(_printable(text), font, ismath=False)[0]

    def shorten(self, text: str, width: float) -> str:
        shown = text[:_LONGEST_LINE]
        while len(shown) > 1 and (needed := self.width(shown)) > width:
            shown = text[: max(min(int(len(shown) * width / needed), len(shown) - 2), 0)] + "…"
        return shown

    def wrap(self, text: str, width: float, most: int) -> list[str]:
        """At most `most` lines; the last is cut short if need be."""
        lines: list[str] = []
        for word in text.split():
            if lines and (len(lines) == most or self.width(f"{lines[-1]} {word}") <= width):
                lines[-1] += f" {word}"
            else:
                lines.append(word)
        return [self.shorten(line, width) for line in lines]


class Sheet:
    """Colours are names in `COLOURS`."""

    def __init__(self, width: float) -> None:
        self._width = width
        self._figure = Figure(dpi=_DPI)
        self._to_inches = Affine2D()
        self._transform = self._to_inches + self._figure.dpi_scale_trans

    def text(self, x: float, y: float, text: str, font: Font, **options: Any) -> None:
        """`y` is the middle of the line."""
        options |= {"size": font.size, "color": COLOURS[font.colour], "weight": font.weight}
        baseline, shown = y + 0.35 * font.size, _printable(text)
        self._figure.text(x, baseline, shown, transform=self._transform, **options)

    def paragraph(self, x: float, y: float, lines: list[str], font: Font) -> float:
        """Takes the top, and returns the bottom."""
        for number, line in enumerate(lines):
            self.text(x, y + font.height(number + 0.5), line, font)
        return y + font.height(len(lines))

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
        with writing(path) as temporary:
            self._figure.savefig(temporary, format="png")


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
