"""The manual's links and printed tables."""

import re

import pytest

from tests.files import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("*_tf/bundled/*.md")]


def test_the_results_page_prints_the_recorded_figures(command):
    tables = re.findall(r"<!-- (\w+) -->\n((?:\|.*\n)+)", (ROOT / "docs/results.md").read_text())
    assert len(tables) == 4
    for name, table in tables:
        record = f"--record={ROOT}/docs/results.csv"
        assert command("reader_core.sweep", record, f"--table={name}") == table


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_has_its_target(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text())
            slugs = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
            assert anchor in slugs, f"{path}#{anchor}"
