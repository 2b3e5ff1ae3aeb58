"""CSV, TSV and plain lists of prompts."""

import csv
import re
from collections.abc import Callable
from itertools import islice
from typing import TextIO

from branchmark.testsets.columns import field_named, is_export
from branchmark.testsets.grid import Grid, grid_table
from branchmark.testsets.header import HEADER_WITHIN, HeaderHints
from branchmark.testsets.limits import MAX_ROWS, MAX_TEST_BYTES, megabytes
from branchmark.testsets.table import BadRow, Rows, Table, check_rows
from branchmark.testsets.writing import unguard

Text = Callable[[], TextIO]

_DELIMITERS = "\t;,"
_NO_DELIMITER = "\x1f"  # a character that no typed text holds
_SAMPLE = 4_000  # characters of the header


def delimited_table(name: str, text: Text, hints: HeaderHints, size: int) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TEST_BYTES))
    header = _header_line(text, hints)
    sniffer = csv.Sniffer()
    sniffer.preferred = [*_DELIMITERS, _NO_DELIMITER]
    # Only the header is sniffed, as prompts are full of punctuation. A lone column has no delimiter.
    dialect = sniffer.sniff(header + _NO_DELIMITER, _DELIMITERS + _NO_DELIMITER)
    exported = is_export(header.replace('"', "").split(dialect.delimiter))

    def grid() -> Grid:
        reader = csv.reader(text(), delimiter=dialect.delimiter, skipinitialspace=dialect.skipinitialspace, strict=True)
        while True:
            line = reader.line_num + 1
            try:
                for row in reader:
                    yield line, list(map(unguard, row)) if exported else row
                    line = reader.line_num + 1
                return
            except csv.Error as error:
                yield line, BadRow(_error_text(error))

    if size > 2 * MAX_ROWS:
        check_rows(name, sum(1 for _ in islice((row for _, row in grid() if row), MAX_ROWS + HEADER_WITHIN)) - 1)
    return grid_table(name, grid, hints, "line")


def list_table(name: str, text: Text, hints: HeaderHints, size: int) -> Table:
    """A prompt on each line. Excel's "Unicode Text" has this extension too, and is a table with tabs."""
    header = _header_line(text, hints)
    if hints.row or ("\t" in header and any(hints.names_column(cell) for cell in header.split("\t"))):
        return delimited_table(name, text, hints, size)

    def rows() -> Rows:
        lines = ((number, line.rstrip("\r\n")) for number, line in enumerate(text(), 1) if line.strip())
        for index, (number, line) in enumerate(lines):
            if index or not (line.strip().isidentifier() and field_named(line) == "prompt"):
                yield number, {"prompt": line}

    if size > 2 * MAX_ROWS:
        check_rows(name, sum(1 for _ in islice(rows(), MAX_ROWS + 1)))
    return Table(name, ["prompt"], rows, flat=True)


def _header_line(text: Text, hints: HeaderHints) -> str:
    """The line to sniff the delimiter from: one that names columns, or has as many delimiters as the lines below."""
    filled = filter(str.strip, islice(text(), (hints.row or 1) - 1, None))
    lines = [line[:_SAMPLE].rstrip("\r\n") for line in islice(filled, 1 if hints.row else HEADER_WITHIN)]
    counts = [[re.sub('"[^"]*"', "", line).count(delimiter) for line in lines] for delimiter in _DELIMITERS]

    def header_score(index: int) -> tuple[bool, bool, int]:
        cells = re.split(f"[{_DELIMITERS}]", lines[index])
        known = sum(hints.names_column(cell) for cell in cells)
        alike = (sum(1 if n == own[index] else -1 for n in own[index:]) for own in counts if own[index])
        return known > 0, len(cells) > 1 and known != 1, 0 if known else max(alike, default=0)

    return lines[max(range(len(lines)), key=header_score)] if lines else ""


def _error_text(error: csv.Error) -> str:
    if "field limit" in str(error):
        return f"a cell is larger than {megabytes(MAX_TEST_BYTES)}, which is the limit, or a quote is never closed"
    if "end of data" in str(error):
        return "a quote opens here and is never closed"
    return 'text follows a closing quote. Put quotes around the whole cell, and write each quote inside it as ""'
