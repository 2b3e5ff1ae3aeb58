"""Rows of text cells, from a CSV file or a sheet: naming each cell by the header."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import dropwhile, islice

from branchmark.errors import BadInput
from branchmark.testsets.cells import shown
from branchmark.testsets.header import HEADER_WITHIN, HeaderHints, find_header
from branchmark.testsets.table import BadRow, Rows, Table

_FENCE = "```"  # around a table that was copied from a chat

Grid = Iterator[tuple[int, list[str] | BadRow]]


def grid_table(name: str, grid: Callable[[], Grid], hints: HeaderHints, unit: str) -> Table:
    top: list[tuple[int, list[str]]] = []
    for number, row in islice(dropwhile(lambda found: found[0] < (hints.row or 0), _non_empty(grid())), HEADER_WITHIN):
        if not isinstance(row, BadRow):
            top.append((number, row))
        elif not top:
            raise BadInput(f"{name} {unit} {number}: {row}.")
    if hints.row and hints.row not in dict(top):
        raise BadInput(f"{name} has nothing that starts on {unit} {hints.row}, so the header cannot be there.")
    if not top:
        raise BadInput(f"{name} is empty.")
    start = hints.row or find_header(name, unit, top, hints)
    written = dict(top)[start]
    header = [cell.strip() for cell in written]
    if header[0] == "Unnamed: 0":
        header[0] = ""
    while header and not header[-1]:
        header.pop()
    columns = [column for column in header if column]
    if twice := [column for column, times in Counter(columns).items() if times > 1]:
        raise BadInput(f"{name} {unit} {start}: two columns are named {shown(twice[0])}. Rename one.")
    fenced = top[0][1][0].startswith(_FENCE)

    def rows() -> Rows:
        width, all_named = len(header), len(header) == len(columns)
        for number, row in _non_empty(grid()):
            if number <= start or (width > 1 and row == written):  # joined files repeat their header
                continue
            if fenced and row == [_FENCE]:
                continue
            if isinstance(row, BadRow):
                yield number, row
            elif all_named and len(row) == width:
                yield number, dict(zip(header, row, strict=True))
            else:
                yield number, _irregular_row(header, row, unit)

    notes = [f"The header is on {unit} {start}. What stands above it was left out."] if start > top[0][0] else []
    return Table(name, columns, rows, unit, flat=True, notes=notes)


def _non_empty(grid: Grid) -> Grid:
    return ((number, row) for number, row in grid if isinstance(row, BadRow) or "".join(row).strip())


def _irregular_row(header: list[str], row: list[str], unit: str) -> dict[str, str] | BadRow:
    """Excel leaves out empty cells at the end of a row, and pandas puts its index in a first column without a name."""
    if unit == "line" and any(map(str.strip, row[len(header) :])):
        return BadRow(
            f"{len(row)} fields, but the header has {len(header)}. Put quotes around a cell that holds the delimiter"
        )
    if unit == "line" and len(row) == 1:  # it may as well be a footer, or the second line of a cell
        return BadRow(
            f"1 field, but the header has {len(header)}. End a test's line with the delimiter, "
            "and put quotes around a cell that holds a line break"
        )
    for index, cell in enumerate(row):
        if cell.strip() and not (index < len(header) and header[index]) and not (index == 0 and cell.isdigit()):
            return BadRow(f"column {index + 1} holds {shown(cell)}, but has no name in the header")
    return {column: row[index] if index < len(row) else "" for index, column in enumerate(header) if column}
