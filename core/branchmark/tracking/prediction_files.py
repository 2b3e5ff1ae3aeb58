"""Reading the columns of a CSV or Parquet file of predictions."""

import csv
import re
from itertools import islice
from pathlib import Path
from typing import Any

from branchmark.errors import BadInput
from branchmark.evidence.columns import MAX_ROWS, check_size
from branchmark.installs import require
from branchmark.testsets.decoding import decoded
from branchmark.testsets.table import Upload

_KNOWN = ("id", "repeat", "truth", "prediction", "group", "holdout")
_INDEX = ("", "Unnamed: 0", "__index_level_0__")  # what pandas calls an index that has no name
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+([eE][-+]?\d+)?")


def read_columns(path: Path) -> dict[str, Any]:
    """Without a column `id`, the index that pandas saved holds the ids."""
    try:
        data = path.read_bytes()
    except (OSError, ValueError) as error:
        raise BadInput(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
    names, columns, index = _parquet(path.name, data) if data.startswith(b"PAR1") else _delimited(path.name, data)
    names = [name.strip().lower() if name.strip().lower() in _KNOWN else name.strip() for name in names]
    if len(set(names)) < len(names):
        raise BadInput(f"{path.name} has two columns called {max(names, key=names.count)!r}.")
    found = dict(zip(names, columns, strict=True))
    if "id" not in found and (index := index or next((name for name in names if name in _INDEX), None)) in found:
        found["id"] = found.pop(index)
    return {name: column for name, column in found.items() if name not in _INDEX}


def _parquet(name: str, data: bytes) -> tuple[list[str], list[Any], str | None]:
    require("parquet")
    import pyarrow
    import pyarrow.parquet

    try:
        source = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        check_size(source.metadata.num_rows, source.metadata.num_columns)
        table = source.read()
    except (pyarrow.ArrowException, OSError) as error:
        raise BadInput(f"{name} cannot be read as Parquet: {str(error).splitlines()[0]}") from None
    match (table.schema.pandas_metadata or {}).get("index_columns"):
        case [{"kind": "range", "start": start, "stop": stop, "step": step}]:
            return [*table.column_names, _INDEX[-1]], [*table.columns, range(start, stop, step)], None
        case [str(index)]:
            return table.column_names, table.columns, index
    return table.column_names, table.columns, None


def _delimited(name: str, data: bytes) -> tuple[list[str], list[Any], None]:
    text = decoded(Upload(name, data), None)
    delimiter = max(",;\t", key=next(filter(str.strip, text()), "").count)
    reader = csv.reader(text(), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = (row for row in reader if any(row))
    try:
        names = next(rows, [])
        columns: list[list[str]] = [[] for _ in names]
        for row in islice(rows, MAX_ROWS + 1):
            if len(row) != len(names):
                raise BadInput(f"{name} line {reader.line_num}: {len(row)} fields, but the header has {len(names)}.")
            for column, cell in zip(columns, row, strict=True):
                column.append(cell)
    except csv.Error as error:
        raise BadInput(f"{name} line {reader.line_num}: {error}.") from None
    if delimiter == ";":  # spreadsheets write semicolons where the comma is the decimal mark
        columns = [
            [cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell for cell in own] for own in columns
        ]
    return names, columns, None
