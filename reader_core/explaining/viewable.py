"""The explanation that users get, which can draw itself."""

from pathlib import Path

from reader_core.explaining.explanation import Explanation
from reader_core.explaining.report import render_report, templates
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
        """For a notebook. A frame keeps its styles and scripts apart from those of the page."""
        page = render_report([self], embedded=True)
        return templates().get_template("frame.html").render(page=page)
