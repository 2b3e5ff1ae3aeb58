"""Finding the header row of a CSV file or a sheet. If its names and shape leave it unclear, the user is asked."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from branchmark.errors import BadInput
from branchmark.formats import shorten
from branchmark.testsets.columns import INPUTS, field_named, is_promptfoo, plain_name

HEADER_WITHIN = 30  # non-empty rows
_LONGEST_NAME = 200


class HeaderHints:
    """What the user has said: the header's row, or the names of some of its columns."""

    def __init__(self, names: Iterable[str] = (), row: int | None = None) -> None:
        if row is not None and row < 1:
            raise BadInput("The header's row is counted from 1.")
        self.row = row
        self._names = set(map(plain_name, names)) - {""}

    def given(self, cell: str) -> bool:
        return len(cell) < _LONGEST_NAME and plain_name(cell) in self._names

    def names_column(self, cell: str) -> bool:
        return _field(cell) is not None or self.given(cell)


class UnclearHeader(BadInput):
    def __init__(self, name: str, unit: str, rows: dict[int, str]) -> None:
        self.unit, self.rows = unit, rows  # how each row that could be the header reads, by its number
        options = " or ".join(f"{unit} {number} ({text})" for number, text in rows.items())
        super().__init__(f"{name}: the header could be {options}. Choose one (--header-row {max(rows)})")


@dataclass(frozen=True)
class _Row:
    number: int
    cells: list[str]  # the non-empty ones
    spans: bool  # it has a cell in every column that the rows below use; headers do, and most titles do not
    after_gap: bool  # an empty row is above it, and none below
    given: int  # cells that the user named
    fields: int  # cells that are named like a field
    has_input: bool  # one is named like a prompt

    @property
    def only_fields(self) -> bool:
        return self.fields == len(self.cells)


def find_header(name: str, unit: str, top: list[tuple[int, list[str]]], hints: HeaderHints) -> int:
    """The header's row number, given the first non-empty rows."""
    rows = [_describe(top, index, hints) for index in range(len(top))]
    named = next((row for index, row in enumerate(rows) if row.has_input and not _is_title(row, rows[index:])), None)
    above = [row for row in rows if row.spans and row.number < named.number] if named else []
    if given := [row for row in ([*above, named] if named else rows) if row.given]:
        return max(given, key=lambda row: (row.given, row.spans, row.only_fields)).number
    if named is None:
        wide = [row for row in rows if len(row.cells) > 1] or rows
        return next((row for row in wide if row.spans), wide[0]).number
    if not above or (named.only_fields and len(named.cells) > 1) or named.cells == ["prompt"]:
        return named.number
    if (len(above) == 1) + named.after_gap + named.only_fields >= 2:  # any one of these signs can be chance
        return named.number
    if len(above) > 1 and len(named.cells) > 2 and not named.after_gap:  # no title fills several wide rows
        return above[0].number
    raise UnclearHeader(name, unit, {row.number: shorten(" | ".join(row.cells), 80) for row in (above[0], named)})


def _is_title(row: _Row, below: list[_Row]) -> bool:
    """Whether a row with a word such as "Prompt" is only a title above a wider header."""
    wider = [other for other in below if other.has_input and len(other.cells) > len(row.cells)]
    return any(len(row.cells) == 1 or (not row.spans and other.fields > row.fields) for other in wider)


def _describe(top: list[tuple[int, list[str]]], index: int, hints: HeaderHints) -> _Row:
    number, row = top[index]
    cells, below = [cell.strip() for cell in row if cell.strip()], top[index + 1 :]
    used = Counter(column for _, other in below for column in _columns(other))
    # One stray cell makes no column, and pandas leaves the first without a name.
    needed = {column for column, rows in used.items() if column and rows >= min(2, len(below))}
    return _Row(
        number=number,
        cells=cells,
        spans=needed <= _columns(row),
        after_gap=_follows_gap(top, index) and not _follows_gap(top, index + 1),
        given=sum(map(hints.given, cells)),
        fields=sum(_field(cell) is not None for cell in cells),
        has_input=any(_field(cell) in INPUTS or is_promptfoo(cell) for cell in cells),
    )


def _follows_gap(top: list[tuple[int, list[str]]], index: int) -> bool:
    if not 0 < index < len(top):
        return False
    number, previous = top[index - 1]
    return top[index][0] > number + 1 + "".join(previous).count("\n")


def _columns(row: list[str]) -> set[int]:
    return {column for column, cell in enumerate(row) if cell.strip()}


def _field(cell: str) -> str | None:
    return field_named(cell.strip()) if len(cell) < _LONGEST_NAME else None
