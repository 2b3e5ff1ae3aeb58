"""Writing rows as CSV, XLSX or JSON Lines. In a spreadsheet, text that looks like a formula stays text."""

import codecs
import csv
import io
import math
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, BinaryIO, Literal

from pydantic_core import to_json

from branchmark.errors import BadInput
from branchmark.installs import require

Format = Literal["csv", "xlsx", "jsonl"]
FORMATS: tuple[Format, ...] = ("jsonl", "csv", "xlsx")
EXPORTED = ("id", "prompt", "expected", "behavior", "holdout")  # these columns mark a CSV as our own export

EXCEL_CELL = 32_767
EXCEL_ROWS = 1_048_576

_FORMULA = re.compile(r"'*(?:[\t\r]|\s*(?![+-]?\d+(?:\.\d+)?\Z)[=+\-@＝＋－＠])")  # noqa: RUF001


def guard(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def unguard(text: str) -> str:
    return text[1:] if text[:1] == "'" and _FORMULA.match(text) else text


def write_table(rows: Iterable[Mapping[str, Any]], columns: Sequence[str], format: Format, out: BinaryIO) -> None:
    """JSON Lines leaves out the columns that a row lacks. In a cell, a list or an object is written as JSON."""
    if format == "jsonl":
        for row in rows:
            out.write(to_json({key: row[key] for key in columns if key in row}, inf_nan_mode="null") + b"\n")
    elif format == "csv":
        _write_csv(rows, columns, out)
    elif format == "xlsx":
        _write_xlsx(rows, columns, out)
    else:
        raise BadInput(f"There is no format {format!r}. Choose {', '.join(FORMATS)}.")


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return ""
    return to_json(value, inf_nan_mode="null").decode()


def _write_csv(rows: Iterable[Mapping[str, Any]], columns: Sequence[str], out: BinaryIO) -> None:
    out.write(codecs.BOM_UTF8)  # without it, Excel reads the file in the computer's code page
    text = io.TextIOWrapper(out, "utf-8", newline="")
    try:
        # Every cell is quoted, or an Excel that splits at semicolons would find a formula in "a;=1+1".
        writer = csv.writer(text, quoting=csv.QUOTE_ALL)
        csv.writer(text).writerow(map(guard, columns))
        writer.writerows([guard(_text(row.get(column))) for column in columns] for row in rows)
    finally:
        text.detach()


def _write_xlsx(rows: Iterable[Mapping[str, Any]], columns: Sequence[str], out: BinaryIO) -> None:
    require("excel")
    from xlsxwriter import Workbook

    with tempfile.TemporaryDirectory() as scratch:
        book = Workbook(options={"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        sheet = book.add_worksheet()
        as_text = book.add_format({"num_format": "@"})  # so that 007 stays text when its cell is edited
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(columns), 28)
        for index, column in enumerate(columns):
            _write_text(sheet, 0, index, column, book.add_format({"bold": True}))
        for number, row in enumerate(rows, 1):
            if number >= EXCEL_ROWS:
                raise BadInput(f"A sheet holds {EXCEL_ROWS:,} rows, and this has more. Export CSV or JSON Lines.")
            for index, column in enumerate(columns):
                value = row.get(column)
                if isinstance(value, bool):
                    sheet.write_boolean(number, index, value)
                elif isinstance(value, int | float) and abs(value) < 1e15:
                    sheet.write_number(number, index, value)
                elif len(text := _text(value)) > EXCEL_CELL:
                    raise BadInput(
                        f"Row {number + 1} has {len(text):,} characters in {column!r}, and a cell of Excel holds "
                        f"{EXCEL_CELL:,}. Export CSV or JSON Lines."
                    )
                elif text:
                    _write_text(sheet, number, index, text, as_text)
        book.filename = out  # only now, so that a refusal writes nothing
        book.close()


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would pass this on as its own XML
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:], style)
    else:
        sheet.write_string(row, column, text, style)
