"""A field inside a column, named by a path such as `input.question` or `messages[-1].content`."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from branchmark.testsets import cells
from branchmark.testsets.columns import is_inside
from branchmark.testsets.table import BadRow, Record, Rows, Table

_LISTED_ROWS = 50
_LISTED_PATHS = 200
_LISTED_DEPTH = 6
_INDEX = re.compile(r"\[(-?\d{1,9})\]|\.(\d{1,9})(?=[.\[]|$)")
_MISSING: Any = object()


def paths_among(table: Table, names: Iterable[str]) -> dict[str, str]:
    """Those that are no column, and lead to a value in some row. Each comes with the column that it starts in."""
    paths = {}
    for name in names:
        roots = [column for column in table.columns if is_inside(name, column)]
        if roots and name not in table.columns and _is_in_a_row(table, name, root := max(roots, key=len)):
            paths[name] = root
    return paths


def with_paths(table: Table, paths: dict[str, str]) -> Table:
    """With a column for each path. An object that a cell spells is read, so that templates can look inside it too."""

    def rows() -> Rows:
        for number, record in table.rows():
            try:
                yield number, record if isinstance(record, BadRow) else _with_values(record, paths)
            except BadRow as problem:
                yield number, problem

    return replace(table, columns=[*table.columns, *paths], rows=rows) if paths else table


def listed_paths(table: Table) -> list[str]:
    """The paths in the first rows, to choose from."""
    found: dict[str, None] = {}
    for _, record in islice(table.rows(), _LISTED_ROWS):
        for column, cell in () if isinstance(record, BadRow) else record.items():
            found |= dict.fromkeys(islice(_paths_in(column, cell, _LISTED_DEPTH), _LISTED_PATHS))
    return [path for path in found if path not in table.columns][:_LISTED_PATHS]


def _is_in_a_row(table: Table, path: str, root: str) -> bool:
    records = (record for _, record in table.rows() if not isinstance(record, BadRow))
    return any(_at(record.get(root), path[len(root) :]) is not _MISSING for record in records)


def _with_values(record: Record, paths: dict[str, str]) -> Record:
    values = dict(record)
    for path, root in paths.items():
        cell = _opened(values.get(root))
        if not isinstance(cell, dict | list | None) and str(cell).strip():
            raise BadRow(
                f"{cells.shown(root)} must be an object or a list to hold {path!r}, but is {cells.shown(str(cell))}"
            )
        if isinstance(cell, dict):
            values[root] = cell
        values[path] = None if (value := _at(cell, path[len(root) :])) is _MISSING else value
    return values


def _at(value: Any, rest: str) -> Any:
    while rest:
        value = _opened(value)
        if isinstance(value, list) and (found := _INDEX.match(rest)):
            index = int(found[1] or found[2])
            if not -len(value) <= index < len(value):
                return _MISSING
            value, rest = value[index], rest[found.end() :]
        elif isinstance(value, dict) and rest[0] == "." and (key := _key(value, rest[1:])) is not None:
            value, rest = value[key], rest[len(key) + 1 :]
        else:
            return _MISSING
    return value


def _key(keys: Collection[Any], rest: str) -> str | None:
    """The longest that the path starts with, as a key may hold dots itself: `gen_ai.prompt`."""
    ends = [found.start() for found in re.finditer(r"[.\[]|$", rest)]
    return next((rest[:end] for end in reversed(ends) if rest[:end] in keys), None)


def _opened(value: Any) -> Any:
    """Exports hold JSON as text, in a cell and inside other JSON."""
    try:
        return cells.spelled_out(value) if isinstance(value, str | dict | list) else cells.plain(value)
    except BadRow:
        return value


def _paths_in(path: str, value: Any, depth: int) -> Iterator[str]:
    value = _opened(value) if depth else None
    parts: list[tuple[str, Any]] = []
    if isinstance(value, dict):
        parts = [(f"{path}.{key}", part) for key, part in value.items()]
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        parts = [(f"{path}[{index}]", value[index]) for index in (0, -1)]
    for inner, part in parts:
        if not isinstance(part, dict) or not inner.endswith("]"):
            yield inner
        yield from _paths_in(inner, part, depth - 1)
