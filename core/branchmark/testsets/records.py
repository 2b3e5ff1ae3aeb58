"""Sources whose rows are objects: JSON, JSON Lines, Parquet, DataFrames and Python's own values."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any, TextIO

from jiter import from_json

from branchmark.errors import BadInput
from branchmark.installs import require
from branchmark.model.plain import unpacked
from branchmark.model.test import Test
from branchmark.testsets.cells import is_chat
from branchmark.testsets.columns import INPUTS, field_named, listed
from branchmark.testsets.limits import MAX_COLUMNS, MAX_NESTING, MAX_ROWS
from branchmark.testsets.rows import test_record
from branchmark.testsets.table import BadRow, Record, Rows, Table, Upload, check_rows, check_unpacked

if TYPE_CHECKING:
    from pandas import DataFrame

Items = Callable[[], Iterator[tuple[int, Any]]]

_PARQUET_BATCH = 256  # rows; one stored value may be repeated in all of them


def json_table(name: str, text: Callable[[], TextIO], size: int) -> Table:
    """Reads JSON or JSON Lines, whatever the extension. If the first line is a whole value, it is JSON Lines."""

    def lines() -> Iterator[tuple[int, str]]:
        return ((number, line) for number, line in enumerate(text(), 1) if line.strip())

    first = [line for _, line in islice(lines(), 2)]
    if not first:
        raise BadInput(f"{name} is empty.")
    may_be_lines = len(first) == 2 and first[0].strip() not in ("[", "{")
    if may_be_lines and not (isinstance(_parsed(first[0]), BadRow) and isinstance(_parsed(first[1]), BadRow | str)):
        if size > 2 * MAX_ROWS:
            check_rows(name, sum(1 for _ in islice(lines(), MAX_ROWS + 1)))
        return _table(name, lambda: ((number, _parsed(line)) for number, line in lines()), "line")
    document = _parsed(text().read(), whole=True)
    if isinstance(document, BadRow):
        raise BadInput(f"{name}: {document}.")
    return values_table(name, tests_in(name, document))


def values_table(name: str, values: Iterable[Any]) -> Table:
    items = list(islice(values, MAX_ROWS + 1))
    check_rows(name, len(items))
    return _table(name, lambda: enumerate(items, 1), "item")


def numbered_table(name: str, items: list[tuple[int, Any]], unit: str) -> Table:
    check_rows(name, len(items))
    return _table(name, lambda: iter(items), unit)


def frame_table(name: str, frame: "DataFrame") -> Table:
    check_rows(name, len(frame))
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index()
    if not frame.columns.is_unique:
        raise BadInput(f"{name} has two columns named {frame.columns[frame.columns.duplicated()][0]!r}. Rename one.")
    floats = [column for column in frame if frame[column].dtype.kind == "f"]
    whole = [column for column in floats if _is_integer_with_gaps(frame[column].to_numpy(float, na_value=math.nan))]
    fractions = {  # each at its own precision, as `astype(object)` would widen a float32
        column: frame[column].to_numpy(getattr(frame[column].dtype, "numpy_dtype", None), na_value=math.nan)
        for column in floats
        if column not in whole
    }
    frame = frame.astype(dict.fromkeys(whole, "Int64")).astype(object)
    for column, numbers in fractions.items():
        frame[column] = unpacked(numbers)
    columns, values = list(frame.columns), frame.where(frame.notna(), None).to_numpy()
    return _table(name, lambda: enumerate((dict(zip(columns, row, strict=True)) for row in values), 1), "row")


def parquet_table(file: Upload) -> Table:
    require("parquet")
    import pyarrow
    import pyarrow.parquet

    def items() -> Iterator[Any]:
        try:
            source = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(file.data))
            metadata = source.metadata
            check_rows(file.name, metadata.num_rows)
            check_unpacked(
                file.name, sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
            )
            columns = [column for column in source.schema_arrow.names if not column.startswith("__index_level_")]
            floats = [column for column in columns if pyarrow.types.is_floating(source.schema_arrow.field(column).type)]
            whole = [column for column in floats if _is_integer_with_gaps(source.read([column])[column].to_numpy())]
            size = 0
            for batch in source.iter_batches(_PARQUET_BATCH, columns=columns, use_threads=False):
                check_unpacked(file.name, size := size + batch.nbytes)
                for record in _widened(batch).to_pylist(maps_as_pydicts="strict"):
                    yield record | {column: _as_int(record[column]) for column in whole} if whole else record
        except (pyarrow.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
            raise BadInput(f"{file.name} cannot be read as Parquet: {str(error).splitlines()[0]}") from None

    return _table(file.name, lambda: enumerate(items(), 1), "row")


def _widened(batch: Any) -> Any:
    """A float32 becomes a double by way of its text, as 0.1 would otherwise read 0.10000000149011612."""
    import pyarrow

    def replaced(kind: Any, wide: Any) -> Any:
        if pyarrow.types.is_struct(kind):
            return pyarrow.struct([field.with_type(replaced(field.type, wide)) for field in kind])
        if isinstance(kind, pyarrow.ListType | pyarrow.LargeListType) and not pyarrow.types.is_map(kind):
            inner = replaced(kind.value_type, wide)
            return kind if inner == kind.value_type else pyarrow.large_list(inner)
        return wide if pyarrow.types.is_float32(kind) else kind

    columns = [
        column.cast(replaced(column.type, pyarrow.string())).cast(replaced(column.type, pyarrow.float64()))
        for column in batch.columns
    ]
    return pyarrow.RecordBatch.from_arrays(columns, batch.schema.names) if columns else batch


def _is_integer_with_gaps(numbers: Any) -> bool:
    """In pandas a gap turns whole numbers into floats, and `contains` would then look for "42.0"."""
    given = numbers[numbers == numbers]
    return len(given) < len(numbers) and bool(((given == given.round()) & (abs(given) < 2**53)).all())


def _as_int(number: float | None) -> int | None:
    return None if number is None or math.isnan(number) else int(number)


def _table(name: str, items: Items, unit: str) -> Table:
    """Each object may have keys of its own, so a first pass gathers the columns."""
    column_of: dict[Any, str] = {}
    for _, item in items():
        record = _record(item)
        if not isinstance(record, BadRow) and not record.keys() <= column_of.keys():
            column_of |= {key: str(key).strip() for key in record}
            if len(column_of) > MAX_COLUMNS:
                break
    needs_renaming = any(key != column for key, column in column_of.items())

    def rows() -> Rows:
        for number, item in items():
            record = _record(item)
            if isinstance(record, BadRow):
                yield number, record
            elif not all(value is None or (type(value) is str and not value) for value in record.values()):
                yield number, {column_of[key]: value for key, value in record.items()} if needs_renaming else record

    return Table(name, list(dict.fromkeys(column_of.values())), rows, unit)


def _record(item: Any) -> Record | BadRow:
    if type(item) is dict or isinstance(item, Mapping):
        return _unnested(item) if "test_configuration" in item or isinstance(item.get("prompt"), dict) else item
    if isinstance(item, Test):
        return {**test_record(item), "holdout": item.holdout or None}
    if isinstance(item, str) or is_chat(item):
        return {"prompt": item}
    return item if isinstance(item, BadRow) else BadRow('it must be an object such as {"prompt": "Hello"}, or a text')


def _unnested(item: Record) -> Record:
    """Rhesis keeps a test's fields under `prompt` and `test_configuration`."""
    record = dict(item)
    if isinstance(prompt := record.get("prompt"), dict) and "content" in prompt:
        record |= {"prompt" if key == "content" else key: value for key, value in prompt.items() if value is not None}
        if record["prompt"] is prompt:
            record["prompt"] = None
    if isinstance(record.get("test_configuration"), dict | None):
        record |= record.pop("test_configuration", None) or {}
    return record


def _parsed(text: str, *, whole: bool = False) -> Any:
    try:
        return from_json(text.encode(), cache_mode="keys", catch_duplicate_keys=True)
    except ValueError as error:
        if "recursion limit" in str(error):
            return BadRow(f"it is nested more than {MAX_NESTING} levels deep, which is the limit")
        what, _, where = str(error).partition(" at line ")
        place = (
            f"line {where}" if whole else f"column {where.rpartition(' ')[2]}" if where.startswith("1 ") else "the end"
        )
        if what.startswith("Detected duplicate key"):
            return BadRow(f"it has the key {what.partition('key ')[2]} twice in one object, at {place}")
        return BadRow(f"it is not valid JSON: {what} at {place}")


def inspect_log(name: str) -> BadInput:
    return BadInput(f"{name} is a log of Inspect's. `branchmark import-inspect` makes a run of it, with its tests.")


def tests_in(name: str, document: Any) -> list[Any]:
    """A list of tests, one test, an object around the list, or an object of columns."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if "status" in document and isinstance(document.get("eval"), dict):
        raise inspect_log(name)
    if "tests" in document and (shared := [key for key in ("defaultTest", "scenarios") if document.get(key)]):
        raise BadInput(
            f"{name} has promptfoo's `{shared[0]}`, which is not read. "
            "Move what it holds into each test, or into the test set's metrics."
        )
    values = list(document.values())
    if values and all(
        isinstance(v, dict) and v.keys() == values[0].keys() and all(map(str.isdigit, v)) for v in values
    ):
        return [{column: cells[index] for column, cells in document.items()} for index in values[0]]
    prompts = [value for key, value in document.items() if field_named(key) == "prompt" and not is_chat(value)]
    if prompts and all(isinstance(v, list) and len(v) == len(prompts[0]) for v in (prompts[0], *values)):
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if "vars" in document or any(field_named(key) in INPUTS for key in document):
        return [document]
    lists = [key for key, value in document.items() if isinstance(value, list) and value]
    lists = [key for key in lists if isinstance(document[key][0], dict)] or lists
    if len(lists) > 1 and "tests" not in lists:
        raise BadInput(
            f"{name} holds the lists {listed(lists, 'and')}. Keep the one with the tests, or name it `tests`."
        )
    return document["tests" if "tests" in lists else lists[0]] if lists else [document]
