"""The visible sheets of an XLSX workbook, with each cell as the text that it shows."""

import contextlib
import datetime
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

from command_line.errors import UserError
from data_utils.containers.rows import HEAD_ROWS, Row, Table, filled
from data_utils.files import MAX_HELD_SIZE, too_large

MAX_UNPACKED_BYTES = 100_000_000
MAX_CELLS = 5_000_000

_MAX_COLUMNS = 256
_UNCALCULATED = "#UNCALCULATED!"
# openpyxl's streaming mode reports neither of these.
_MERGED_RANGE = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})"')
_FORMULA_WITHOUT_VALUE = re.compile(
    rb'<c r="([A-Z]{1,3}\d{1,7})"(?![^<>]*t="str")[^<>]*><f[^<>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)


def read_workbook(content: bytes, name: str) -> list[Table]:
    """A table for each sheet that is not empty. Among several, each is named `FILE[SHEET]`."""
    from openpyxl.reader.excel import ExcelReader

    with _unpacking(name):
        _check_archive(content, name)
        reader = ExcelReader(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
        reader.read()
        paths = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
        sheets: dict[str, list[Row]] = {}
        cell_count = size = 0
        for sheet in reader.wb.worksheets:
            if sheet.sheet_state != "visible":
                continue
            for number, cells in _rows(sheet, reader.archive.read(paths[sheet.title])):
                cell_count += len(cells) or 1
                size += sum(map(len, cells))
                if cell_count > MAX_CELLS:
                    raise too_large(name, MAX_CELLS, "cells")
                if size > MAX_HELD_SIZE:
                    raise too_large(name, MAX_HELD_SIZE, "characters")
                if filled(cells):
                    sheets.setdefault(sheet.title, []).append((number, cells))
    if not sheets:
        raise UserError(f"{name}: the workbook is empty")
    return [
        Table(f"{name}[{title}]" if len(sheets) > 1 else name, rows[:HEAD_ROWS], iter(rows))
        for title, rows in sheets.items()
    ]


@contextlib.contextmanager
def _unpacking(name: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles and extensions.
            yield
    except UserError:
        raise
    except Exception as error:  # openpyxl has no exception of its own for a damaged file.
        raise UserError(
            f"{name}: cannot read the workbook; truncated or corrupt? ({error})"
        ) from None


def _check_archive(content: bytes, name: str) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = archive.infolist()
    if not any(re.fullmatch(r"xl/workbook\w*\.xml", member.filename) for member in members):
        raise UserError(f"{name}: this is a document or an archive; save it as .xlsx or as CSV")
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise too_large(name, MAX_UNPACKED_BYTES, "unpacked bytes")


def _rows(sheet: Any, xml: bytes) -> Iterator[Row]:
    from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

    uncalculated = {coordinate_to_tuple(at.decode()) for at in _FORMULA_WITHOUT_VALUE.findall(xml)}
    merged_down_to = {
        (top, left): bottom
        for left, top, _, bottom in map(
            range_boundaries, map(bytes.decode, _MERGED_RANGE.findall(xml))
        )
    }
    carried: dict[int, tuple[int, str]] = {}
    sheet.reset_dimensions()  # Some programs state them wrongly.
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [*map(_shown, itertools.islice(row, _MAX_COLUMNS))]
        if filled(cells):
            # A merged cell, such as a passage beside its questions, holds for each of its rows.
            for column, (bottom, text) in carried.items():
                if number <= bottom:
                    cells += [""] * (column - len(cells))
                    cells[column - 1] = text
        for column, text in enumerate(cells, 1):
            if (number, column) in uncalculated:
                cells[column - 1] = _UNCALCULATED
            if (number, column) in merged_down_to:
                carried[column] = merged_down_to[number, column], text
        yield number, cells


def _shown(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float() if "%" in cell.number_format:
            return f"{100 * value:.12g}%"
        case float():
            return f"{value:.15g}"
        case datetime.datetime() | datetime.time():
            return str(value).removesuffix(" 00:00:00").removesuffix(":00")
    return str(value).replace("_x000D_", "")  # Excel's spelling of a carriage return.
