"""The explanation that users get, which can draw itself."""

from pathlib import Path

from reader_core.explaining.explanation import Explanation
from reader_core.explaining.report import render_frame, render_report
from reader_core.files import write_text


class ViewableExplanation(Explanation):
    def save_html(self, path: str | Path) -> None:
        """Writes a self-contained page."""
        write_text(Path(path), render_report([self]))

    def save_png(self, path: str | Path) -> None:
        """Writes a figure as wide as a paper's page."""
        from reader_core.explaining.figure import save_figure  # Matplotlib is slow to import.

        save_figure(self, Path(path))

    def _repr_html_(self) -> str:
        return render_frame(self)
