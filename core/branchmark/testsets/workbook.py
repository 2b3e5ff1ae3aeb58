"""Excel workbooks."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import time
from decimal import Decimal
from itertools import islice
from typing import Any

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import column_index_from_string
from openpyxl.workbook import Workbook

from branchmark.errors import BadInput
from branchmark.testsets.cells import plain
from branchmark.testsets.columns import listed
from branchmark.testsets.grid import Grid, grid_table
from branchmark.testsets.header import HEADER_WITHIN, HeaderHints
from branchmark.testsets.limits import MAX_COLUMNS, MEGABYTE
from branchmark.testsets.table import BadRow, Table, Upload, check_rows, check_unpacked

_ESCAPED = re.compile(r"_x(00[0-9A-Fa-f]{2}|FFF[EF])_")  # Excel's escape for characters that XML forbids
_STRINGS = "xl/sharedStrings.xml"
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})"')


def sheet_names(file: Upload) -> list[str]:
    return [sheet.title for sheet in _open(file).wb.worksheets]


def workbook_table(file: Upload, sheet: str | None, hints: HeaderHints) -> Table:
    reader = _open(file)
    book = reader.wb
    titles = [found.title for found in book.worksheets]
    if sheet is None:
        sheet = _only_sheet(file.name, book, hints)
    elif sheet not in titles:
        raise BadInput(f"{file.name} has no sheet {sheet!r}. Its sheets are {listed(titles)}.")
    merged = _merged_down(file.name, reader, sheet)
    table = grid_table(file.name, lambda: _fill_merged(_grid(file.name, book[sheet]), merged, hints), hints, "row")
    if len(titles) > 1:
        table.notes.insert(0, f"Read the sheet {sheet!r}.")
    return table


def _open(file: Upload) -> ExcelReader:
    # openpyxl warns of the styles and drawings that it skips.
    with _translating_errors(file.name), warnings.catch_warnings(action="ignore"):
        archive = zipfile.ZipFile(io.BytesIO(file.data))
        check_unpacked(file.name, sum(part.file_size for part in archive.infolist()))
        # A library that writes a formula saves 0 or nothing as its value, and leaves the calculation to Excel.
        calculated = b'fullCalcOnLoad="1"' not in archive.read("xl/workbook.xml")
        data = _with_escapes_kept(archive) or file.data
        reader = ExcelReader(io.BytesIO(data), read_only=True, data_only=calculated, keep_links=False)
        reader.read()
        return reader


def _with_escapes_kept(archive: zipfile.ZipFile) -> bytes | None:
    """openpyxl deletes each `x005F_`, which escapes an underscore, so the text `_x000D_` would become a line break."""
    if _STRINGS not in archive.namelist() or b"x005F_" not in archive.read(_STRINGS):
        return None
    with zipfile.ZipFile(out := io.BytesIO(), "w") as copy:
        for name in archive.namelist():
            part = archive.read(name)  # one is put inside each, so that deleting it leaves the original
            copy.writestr(name, part.replace(b"x005F_", b"xx005F_005F_") if name == _STRINGS else part)
    return out.getvalue()


def _only_sheet(name: str, book: Workbook, hints: HeaderHints) -> str:
    """The one visible sheet that holds anything or, of several, the one that has a header of tests."""
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if len(visible) == 1:
        return str(visible[0].title)
    tops = {
        sheet.title: [cell for _, row in islice(_grid(name, sheet), HEADER_WITHIN) if type(row) is list for cell in row]
        for sheet in visible
    }
    filled = [title for title, top in tops.items() if top]
    if not filled:
        raise BadInput(f"{name} is empty.")
    likely = [title for title in filled if any(hints.names_column(cell) for cell in tops[title])] or filled
    if len(likely) > 1:
        raise BadInput(f"{name} has the sheets {listed(likely, 'and')}. Choose one (--sheet NAME).")
    return str(likely[0])


def _grid(name: str, sheet: Any) -> Grid:
    sheet.reset_dimensions()  # some programs state a size that would cut rows off
    with _translating_errors(name):
        for number, row in enumerate(sheet.iter_rows(), 1):
            check_rows(name, number)
            cells = ["" if cell.value is None else _text(cell) for cell in row[:MAX_COLUMNS]]
            if len(row) > MAX_COLUMNS and any(cell.value is not None for cell in row[MAX_COLUMNS:]):
                yield number, BadRow(f"it has more than {MAX_COLUMNS:,} columns, which is the limit")
            elif formula := next((cell for cell in row if cell.data_type == "f"), None):
                advice = "Open and save the file in Excel, or store the cell as text"
                yield number, BadRow(f"{formula.coordinate} is a formula that was never calculated. {advice}")
            elif any(cells):
                yield number, cells


def _merged_down(name: str, reader: ExcelReader, title: str) -> dict[int, dict[int, int]]:
    """By first row and column index, the last row of each merged cell. openpyxl reads these only with a whole sheet."""
    merged: dict[int, dict[int, int]] = {}
    paths = {sheet.name: relation.target for sheet, relation in reader.parser.find_sheets()}
    with _translating_errors(name), reader.archive.open(paths[title]) as xml:
        tail = b""
        while piece := xml.read(MEGABYTE):
            for column, first, last in _MERGED.findall(tail + piece):
                merged.setdefault(int(first), {})[column_index_from_string(column.decode()) - 1] = int(last)
            tail = piece[-100:]
    return merged


def _fill_merged(grid: Grid, merged: dict[int, dict[int, int]], hints: HeaderHints) -> Grid:
    """Copies the text of a cell that is merged over several rows from its first row into the others."""
    above: dict[int, tuple[int, str]] = {}
    for number, row in grid:
        if merged and not isinstance(row, BadRow):
            above = {index: found for index, found in above.items() if found[0] >= number}
            for index, (_, text) in above.items():
                row += [""] * (index + 1 - len(row))
                row[index] = text
            for index, last in merged.get(number, {}).items():
                if index < len(row) and not hints.names_column(row[index]):
                    above[index] = last, row[index]
        yield number, row


def _text(cell: Any) -> str:
    """What was typed: Excel stores 50% as 0.5, and a padded 007 as 7."""
    value = cell.value
    if isinstance(value, str):
        return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), value) if "_x" in value else value
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if (
        isinstance(value, time)
        and not value.second
        and (shown := re.fullmatch("(hh?):mm(;@)?", cell.number_format.lower()))
    ):
        return f"{value.hour:0{len(shown[1])}}:{value.minute:02}"
    if not isinstance(value, int | float):
        return str(plain(value))
    number, shape = Decimal(value if isinstance(value, int) else f"{value:.15g}"), cell.number_format.partition(";")[0]
    if re.fullmatch(r"[0#,.]+ ?%", shape):
        return f"{(number * 100).normalize():f}%"
    return f"{number:f}".zfill(len(shape) if re.fullmatch("0+", shape) else 0)


@contextmanager
def _translating_errors(name: str) -> Iterator[None]:
    try:
        yield
    except BadInput:
        raise
    except Exception as error:  # damage fails in zipfile, zlib, the XML parser or openpyxl, each differently
        raise BadInput(
            f"{name} cannot be read as an Excel workbook: it is damaged, has a password or is of another format. "
            "Save it again as .xlsx or CSV."
        ) from error
