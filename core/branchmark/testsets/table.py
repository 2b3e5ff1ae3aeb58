"""What every file format is read into: named columns, and records with their line or row numbers."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from branchmark.errors import BadInput
from branchmark.testsets.limits import MAX_COLUMNS, MAX_ROWS, MAX_UNPACKED_BYTES, megabytes

WORKBOOKS = ("xlsx", "xlsm")
WITH_HEADER = ("csv", "tsv", "txt", *WORKBOOKS)
TEXT_EXTENSIONS = ("csv", "tsv", "json", "jsonl", "ndjson", "yaml", "yml", "txt")
EXTENSIONS = (*TEXT_EXTENSIONS, *WORKBOOKS, "parquet")


class BadRow(Exception):
    """Why a row is not a valid test. Reading goes on, so that the user can fix all bad rows at once."""


Record = Mapping[str, Any]
Rows = Iterator[tuple[int, Record | BadRow]]


@dataclass(frozen=True)
class Upload:
    name: str
    data: bytes


@dataclass
class Table:
    name: str
    columns: list[str]
    rows: Callable[[], Rows]
    unit: str = "line"  # what the rows' numbers count
    flat: bool = False  # every cell is text, so lists and objects must be parsed from it
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if len(self.columns) > MAX_COLUMNS:
            raise BadInput(f"{self.name} has {len(self.columns):,} columns. The limit is {MAX_COLUMNS:,}.")


def check_rows(name: str, rows: int) -> None:
    if rows > MAX_ROWS:
        raise BadInput(f"{name} has more than {MAX_ROWS:,} rows, which is the limit. Split it into several sets.")


def check_unpacked(name: str, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        limit = megabytes(MAX_UNPACKED_BYTES)
        raise BadInput(f"{name} unpacks to more than {limit}, which is the limit. Split it into several sets.")
