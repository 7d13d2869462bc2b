"""Tables in text, as people type them and spreadsheets save them."""

import csv
import itertools
import re
from collections.abc import Callable, Iterator

from data_utils.containers.rows import HEAD_ROWS, BadRow, Row, Table, filled
from data_utils.files import MAX_LINE_CHARACTERS, NumberedLines

DELIMITERS = "\t;,|"

_HEAD_CHARACTERS = 1_000_000
_FEWEST_CELLS_IN_A_ROW = 3

csv.field_size_limit(MAX_LINE_CHARACTERS)  # The default is less than a passage may be.


def peek_head(
    lines: NumberedLines, count: int = HEAD_ROWS
) -> tuple[list[tuple[int, str]], NumberedLines]:
    """The first lines, and all the lines."""
    head, size = [], 0
    for line in lines:
        head.append(line)
        size += len(line[1])
        if len(head) == count or size > _HEAD_CHARACTERS:
            break
    return head, itertools.chain(head, lines)


def split_table(
    head: list[tuple[int, str]],
    lines: NumberedLines,
    name: str,
    evidence: Callable[[list[Row]], float],
) -> Table:
    """The table, under the delimiter whose first rows give the most `evidence`."""
    heads = {
        delimiter: [
            (number, cells)
            for number, cells in _rows(iter(head), delimiter)
            if isinstance(cells, list) and filled(cells)
        ]
        for delimiter in DELIMITERS
    }
    delimiter = max(DELIMITERS, key=lambda d: (evidence(heads[d]), _rows_split_by(d, head)))
    return Table(name, heads[delimiter], _rows(lines, delimiter), delimiter)


def looks_tabular(head: list[tuple[int, str]], delimiter: str) -> bool:
    """Whether the delimiter separates cells in most lines, and is not just their punctuation."""
    return 2 * _rows_split_by(delimiter, head) > sum(bool(line.strip()) for _, line in head)


def _rows_split_by(delimiter: str, head: list[tuple[int, str]]) -> int:
    return sum(bool(_separators(line, delimiter)) for _, line in head)


def _separators(line: str, delimiter: str) -> int:
    if delimiter in "\t|":
        return line.count(delimiter)
    # Prose has a space or a closing quote after a comma, unless the comma is inside a number.
    return len(re.findall(rf'{delimiter}(?!\s|["”’](?:\s|$)|(?<=\d,)\d{{3}}\b)', line))


def _rows(lines: NumberedLines, delimiter: str) -> Iterator[tuple[int, list[str] | BadRow]]:
    given_back: list[tuple[int, str]] = []
    while line := given_back.pop() if given_back else next(lines, None):
        number, text = line
        if '"' not in text:
            yield number, text.split(delimiter)
            continue
        taken = [line]
        cells = _split(_continued(taken, given_back, lines), delimiter)
        if cells is None or _swallows_rows(taken, cells, delimiter):
            given_back += reversed(taken[1:])
            yield number, _split_loosely(text, delimiter)
        else:
            yield number, cells


def _continued(
    taken: list[tuple[int, str]], given_back: list[tuple[int, str]], lines: NumberedLines
) -> Iterator[str]:
    """A row's line, then as many more as its quoted cells ask for, which are added to `taken`."""
    size = 0
    yield taken[0][1].rstrip(" ") + "\n"
    while size < MAX_LINE_CHARACTERS and (
        line := given_back.pop() if given_back else next(lines, None)
    ):
        taken.append(line)
        size += len(line[1]) + 1
        yield line[1].rstrip(" ") + "\n"


def _split(lines: Iterator[str], delimiter: str) -> list[str] | None:
    try:
        return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return None


def _swallows_rows(taken: list[tuple[int, str]], cells: list[str], delimiter: str) -> bool:
    """Whether two stray quote marks have made one cell of lines that are each a whole row."""
    if len(taken) == 1 or len(cells) < _FEWEST_CELLS_IN_A_ROW:
        return False
    in_a_row = len(cells) - 1
    return any("\n" in cell and cell.count(delimiter) >= in_a_row for cell in cells) and all(
        _separators(text, delimiter) == in_a_row for _, text in taken if text
    )


def _split_loosely(text: str, delimiter: str) -> list[str] | BadRow:
    """For a line whose quote marks are part of its text, as in `"Stop!" she said`."""
    # Typed tables may have spaces between a closing quote and the delimiter.
    if cells := _split(iter([re.sub(rf'" +(?=[{delimiter}]|$)', '"', text)]), delimiter):
        return cells
    cells = text.split(delimiter)
    if any(cell.lstrip().startswith('"') and cell.count('"') == 1 for cell in cells):
        return BadRow('a cell opens with " and does not close before the next row')
    return [re.sub(r'^\s*"([^"]*)"\s*$', r"\1", cell) for cell in cells]
