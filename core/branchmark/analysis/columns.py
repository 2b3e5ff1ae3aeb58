"""The columns of a run's tests, and the slices of each. A version never changes, so what was read of it is kept."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import orjson
from sqlalchemy import Text, func, select, type_coerce
from sqlmodel import col

from branchmark.analysis.slicing import Cell, Slicing, divide
from branchmark.errors import BadInput
from branchmark.formats import shorten
from branchmark.runs.results import load_positions
from branchmark.store.database import Database
from branchmark.store.json_queries import document, keys
from branchmark.store.tables.runs import Run
from branchmark.store.tables.testsets import TestRow, Version

LABELS = ("behavior", "category")
VARIABLE, METADATA = "var:", "metadata:"
NAMED_IN_ERROR = 20


def slicing_of(db: Database, run: Run, ref: str, *, holdout: bool = False) -> Slicing:
    """Of the run's selection tests or, with `holdout`, of its held-out ones. Neither side shapes the other's slices.

    `ref` names a column, and may leave out `var:` and `metadata:`.
    """
    known = columns_of(db, run.version_id)
    for column in (ref, VARIABLE + ref, METADATA + ref):
        if column in known:
            return _slicing(db, run.id, run.version_id, column, holdout)
    listed = ", ".join(shorten(column, 40) for column in known[:NAMED_IN_ERROR])
    raise BadInput(f"The tests of {run.name!r} have no column {shorten(ref, 40)!r}. Choose one of {listed}.")


@lru_cache(maxsize=64)
def columns_of(db: Database, version_id: str) -> list[str]:
    with db.read() as session:
        version = session.get_one(Version, version_id)
        own = col(TestRow.version_id) == version_id
        # Looking for a field's name in the text is quicker than parsing every test.
        text, metadata = type_coerce(TestRow.test, Text), keys(_field("metadata"))
        named = select(metadata.c.key).select_from(TestRow, metadata).where(own, text.contains('"metadata":'))
        names = sorted(session.scalars(named.distinct()))
        answers = select(_field("expected")).where(own, text.contains('"expected":'), _field("expected").is_not(None))
        expected = session.scalar(answers.limit(1))
    present = {"behavior": version.behaviors, "category": version.categories, "expected": expected}
    return [
        *(name for name, found in present.items() if found),
        *(VARIABLE + name for name in version.variables),
        *(METADATA + key for key in names),
        "prompt_length",
    ]


@lru_cache(maxsize=8)
def _slicing(db: Database, run_id: str, version_id: str, column: str, holdout: bool) -> Slicing:
    with db.read() as session:
        positions = load_positions(session, run_id)
    cells = _cells(db, version_id, column, holdout)
    own = ((position, cells[position]) for position in positions if position in cells)
    return divide(column, own, ranges=column not in LABELS)


@lru_cache(maxsize=4)
def _cells(db: Database, version_id: str, column: str, holdout: bool) -> dict[int, Cell]:
    """By position. Values are parsed here, as SQLite and PostgreSQL write lists and numbers differently."""
    stored, value_of = _source(column)
    query = select(col(TestRow.position), stored).where(col(TestRow.version_id) == version_id)
    query = query.where(col(TestRow.holdout) == holdout).execution_options(yield_per=5000)
    with db.read() as session:
        pages = session.connection().execute(query).partitions()
        return {at: () if value is None else _cell(value_of(value)) for rows in pages for at, value in rows}


def _source(column: str) -> tuple[Any, Callable[[Any], Any]]:
    """What to select for the column, and how to get its value from that."""
    if column in LABELS:
        return getattr(TestRow, column), str
    if column == "prompt_length":
        return func.length(TestRow.text), str
    if column == "expected":
        return _field(column), orjson.loads
    key = column.partition(":")[2]
    return _field("vars" if column.startswith(VARIABLE) else "metadata"), lambda text: orjson.loads(text).get(key)


def _field(name: str) -> Any:
    """One field of a test, as JSON text."""
    return document(TestRow.test)[name].as_string()


def _cell(value: object) -> Cell:
    if isinstance(value, str):
        return (text,) if (text := value.strip()) else ()
    if isinstance(value, list):
        return tuple(dict.fromkeys(text for item in value for text in _cell(item)))
    # A spreadsheet's 3.0 is the 3 of a CSV file.
    return () if value is None else (orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode().removesuffix(".0"),)
