"""Turns the columns that users hold, from any table library or as lists, into plain arrays."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from branchmark.errors import BadInput
from branchmark.evidence.table import Array, Categories

MAX_ROWS = 5_000_000
MAX_CELLS = 100_000_000
MAX_ID = 200  # bytes
MAX_SLICE_VALUES = 50
MAX_UNBINNED = 12  # a slice column with more distinct numbers is cut at its quartiles
MISSING = ""

_BOOLEANS = {"true": "1", "false": "0"}


def columns_of(data: Any) -> dict[str, Any]:
    """Of a data frame, a mapping of columns or a list of rows. Without a column `id`, a frame's index is that."""
    if hasattr(data, "columns"):
        names = list(getattr(data, "column_names", data.columns))
        if len(set(names)) < len(names):
            raise BadInput(f"The predictions have two columns called {max(names, key=names.count)}.")
        columns = {str(name): data[name] for name in names}
    elif isinstance(data, Mapping):
        columns = {str(name): column for name, column in data.items()}
    elif isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        check_size(len(data), len(keys := dict.fromkeys(key for row in data for key in row)))
        columns = {str(key): [row.get(key) for row in data] for key in keys}
    else:
        raise BadInput("Predictions are a data frame, a mapping of columns or a list of rows.")
    for name, column in columns.items():
        if isinstance(column, str | Mapping) or not hasattr(column, "__len__") or getattr(column, "ndim", 1) == 0:
            raise BadInput(f"The predictions' column {name} must be a list, with a value for each row.")
    lengths = {name: len(column) for name, column in columns.items()}
    if len(set(lengths.values())) > 1:
        raise BadInput(
            f"The predictions' columns differ in length: {', '.join(f'{k} {n:,}' for k, n in lengths.items())}."
        )
    check_size(max(lengths.values(), default=0), len(columns))
    indices = [column.index for column in columns.values() if hasattr(getattr(column, "index", None), "equals")]
    if not all(index.equals(indices[0]) for index in indices[1:]):
        raise BadInput("The predictions' columns have different indexes. Put them in one data frame, or pass arrays.")
    return {"id": indices[0]} | columns if indices else columns


def check_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or rows * columns > MAX_CELLS:
        raise BadInput(
            f"The predictions have {rows:,} rows and {columns:,} columns. "
            f"The limit is {MAX_ROWS:,} rows and {MAX_CELLS:,} cells: log a sample, or fewer columns."
        )


def array_of(column: Any) -> Array:
    """A list becomes objects, as numpy would turn all of a mixed one into text. A single column in 2D is flattened."""
    values = np.asarray(column) if hasattr(column, "__array__") else np.fromiter(column, object, len(column))
    if values.dtype == object and values.ndim == 1 and isinstance(values[0], list | np.ndarray):
        try:
            values = np.array(values.tolist())
        except ValueError:
            raise BadInput("The predictions hold lists of different lengths in one column.") from None
    return values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values


def text_of(value: Any) -> str:
    """One spelling for 1, 1.0 and True, and one for all that is missing."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    if isinstance(value, float | np.floating):
        return MISSING if value != value else str(int(value)) if float(value).is_integer() else str(value)
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return MISSING if value is None or text in ("<NA>", "NaT") else text


def categories_of(values: Array) -> Categories:
    if values.dtype == object:
        cells = [value if type(value) is str else text_of(value) for value in values.tolist()]
        seen = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
        distinct: Iterable[Any] = seen
        codes: Array = np.fromiter(map(seen.__getitem__, cells), np.int32, len(cells))
    else:
        distinct, codes = np.unique(values, return_inverse=True)
    return renamed(Categories((), codes), map(text_of, distinct))


def renamed(column: Categories, names: Iterable[str]) -> Categories:
    """Values that get the same name become one."""
    index: dict[str, int] = {}
    merged = np.array([index.setdefault(name, len(index)) for name in names], np.int32)
    return Categories(tuple(index), merged[column.codes])


def numbers_of(values: Array) -> Array | None:
    """NaN where one is missing, or None if the column holds other things. A CSV file's numbers are text."""
    if values.dtype.kind not in "biufOUS":
        return None
    try:
        return values.astype(float)
    except (TypeError, ValueError, OverflowError):
        pass
    try:
        texts = (text_of(value).lower() for value in values.flat)
        return np.fromiter((float(_BOOLEANS.get(text, text) or "nan") for text in texts), float).reshape(values.shape)
    except ValueError:
        return None


def ids_of(values: Array) -> Array:
    """Whole numbers where they can be, which are quicker to sort and smaller to store."""
    if values.dtype.kind == "i":
        return values.astype(np.int64)
    if values.dtype.kind == "M":  # one spelling, whatever the unit: a date, with its time if it has one
        values = np.datetime_as_string(values, unit="auto")
    texts = [text_of(value).encode(errors="replace") for value in values.tolist()]
    if not all(texts):
        raise BadInput(f"The predictions' row at position {texts.index(b''):,}, counting from 0, has no id.")
    if len(longest := max(texts, key=len)) > MAX_ID:
        raise BadInput(f"The predictions' id {longest[:30].decode(errors='ignore')}… is longer than {MAX_ID} bytes.")
    ids = np.array(texts)
    try:
        numbers = ids.astype(np.int64)
    except (ValueError, OverflowError):
        return ids
    return numbers if (numbers.astype(bytes) == ids).all() else ids


def slice_of(values: Array) -> Categories:
    """Numbers are cut at their quartiles, and all but the commonest other values are put together."""
    numbers = numbers_of(values)
    if numbers is not None and len(np.unique(known := numbers[np.isfinite(numbers)])) > MAX_UNBINNED:
        cuts = np.unique(np.quantile(known, [0.25, 0.5, 0.75], method="lower"))
        marks = [np.format_float_positional(cut, 6, fractional=abs(cut) >= 1e5, trim="-") for cut in cuts.tolist()]
        names = [f"≤ {marks[0]}", *(f"> {low}, ≤ {high}" for low, high in pairwise(marks)), f"> {marks[-1]}"]
        codes = np.where(np.isnan(numbers), len(names), np.searchsorted(cuts, numbers))
        return Categories((*names, "(missing)"), codes.astype(np.int32))
    column = categories_of(values)
    commonest = set(np.argsort(-np.bincount(column.codes), kind="stable")[:MAX_SLICE_VALUES].tolist())
    return renamed(
        column, ((name or "(missing)") if code in commonest else "(other)" for code, name in enumerate(column.names))
    )
