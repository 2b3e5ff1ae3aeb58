"""Opening a file, a DataFrame or Python values as a table."""

import sys
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import Any

from branchmark.errors import BadInput, file_errors
from branchmark.installs import require
from branchmark.testsets.decoding import decoded
from branchmark.testsets.delimited import delimited_table, list_table
from branchmark.testsets.header import HeaderHints
from branchmark.testsets.limits import MAX_FILE_BYTES, megabytes
from branchmark.testsets.records import frame_table, inspect_log, json_table, parquet_table, values_table
from branchmark.testsets.table import EXTENSIONS, WITH_HEADER, WORKBOOKS, Table, Upload


def read_file(path: Path) -> Upload:
    with file_errors(f"Cannot read {path}", BadInput):
        check_size(path.name, path.stat().st_size)
        return Upload(path.name, path.read_bytes())


def extension(file: Upload) -> str:
    return PurePath(file.name).suffix[1:].casefold()


def open_table(
    source: Upload | Iterable[Any], hints: HeaderHints, sheet: str | None = None, encoding: str | None = None
) -> Table:
    if not isinstance(source, Upload):
        pandas = sys.modules.get("pandas")
        if pandas and isinstance(source, pandas.DataFrame):
            return frame_table("DataFrame", source)
        return values_table("Input", source)
    name, size, kind = source.name, len(source.data), extension(source)
    check_size(name, size)
    if kind == "eval":
        raise inspect_log(name)
    if kind not in EXTENSIONS:
        raise BadInput(f"{name} is of no format that Branchmark reads. Save it as .{', .'.join(EXTENSIONS)}.")
    if hints.row and kind not in WITH_HEADER:
        raise BadInput(f"{name} has no header row: only a CSV file or a workbook does.")
    if kind in WORKBOOKS:
        require("excel")
        from branchmark.testsets.workbook import workbook_table

        return workbook_table(source, sheet, hints)
    if sheet is not None:
        raise BadInput(f"{name} has no sheets: only a workbook does.")
    if kind == "parquet":
        return parquet_table(source)
    text = decoded(source, encoding)
    if kind in ("json", "jsonl", "ndjson"):
        return json_table(name, text, size)
    if kind in ("yaml", "yml"):
        require("yaml tests")
        from branchmark.testsets.yaml_tests import yaml_table

        return yaml_table(name, text().read(), size)
    return (list_table if kind == "txt" else delimited_table)(name, text, hints, size)


def check_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise BadInput(f"{name} is larger than {megabytes(MAX_FILE_BYTES)}, which is the limit. Split it.")
