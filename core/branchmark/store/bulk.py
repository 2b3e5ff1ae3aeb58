"""Writing many rows at once."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, repeat
from operator import attrgetter, is_not
from types import SimpleNamespace
from typing import Any, Generic, TypeVar, cast

import orjson
from sqlalchemy import Table, inspect
from sqlmodel import Session, SQLModel

ROWS_A_STATEMENT = 200
TEXT_A_STATEMENT = 2 * 2**20  # characters; a statement is copied several times on its way

Row = TypeVar("Row", bound=SQLModel)


def table_of(model: type[SQLModel]) -> Table:
    table: Table = inspect(model, raiseerr=True).local_table
    return table


def insert_rows(
    session: Session,
    model: type[SQLModel],
    rows: Iterable[Sequence[Any]],
    *,
    replace_where: str | None = None,
    encoded: bool = False,
) -> int:
    """Each row holds the table's columns in order. `replace_where` says, in SQL, which stored rows may be replaced.

    With `encoded`, the values are as the database stores them already. Returns how many rows were written.
    One statement takes many rows: a row at a time gives up the GIL for each, and waits for it beside a busy thread.
    """
    connection, table = session.connection(), table_of(model)
    dialect, quote = connection.dialect, connection.dialect.identifier_preparer.quote
    encoders = {
        str(column.name): None if encoded else column.type.dialect_impl(dialect).bind_processor(dialect)
        for column in table.columns
    }
    ending, written = "", 0
    if replace_where:
        keys = ",".join(quote(column.name) for column in table.primary_key)
        changes = ",".join(f"{name}=excluded.{name}" for name in map(quote, encoders))
        ending = f" ON CONFLICT ({keys}) DO UPDATE SET {changes} WHERE {replace_where}"
    for batch in _batches(rows):
        # A column that is null throughout is left out: SQLite's driver is slow to bind None.
        stored = {
            name: map(encode, values) if encode else values
            for (name, encode), values in zip(encoders.items(), zip(*batch, strict=True), strict=True)
            if any(map(is_not, values, repeat(None)))
        }
        short = list(zip(*stored.values(), strict=True))
        source, values = (_as_values if dialect.name == "sqlite" else _as_json)(table, stored.keys(), short)
        written += connection.exec_driver_sql(f"INSERT INTO {quote(table.name)} {source}{ending}", values).rowcount
    return written


class NewRows(Generic[Row]):
    """Rows that wait to be inserted together. They are plain objects, as making a model's takes 20 times as long.

    The session does not know them, so a change after `insert` is not stored.
    """

    def __init__(self, model: type[Row]) -> None:
        self._model = model
        self._waiting: list[Row] = []
        fields = model.model_fields.items()
        self._defaults = {name: field.default for name, field in fields if not field.is_required()}
        self._factories: dict[str, Any] = {name: make for name, field in fields if (make := field.default_factory)}

    def add(self, **values: Any) -> Row:
        made = {name: make() for name, make in self._factories.items() if name not in values}
        self._waiting.append(row := cast(Row, SimpleNamespace(**self._defaults | made | values)))
        return row

    def insert(self, session: Session) -> None:
        if self._waiting:
            insert_rows(session, self._model, map(attrgetter(*table_of(self._model).columns.keys()), self._waiting))
            self._waiting.clear()


def _batches(rows: Iterable[Sequence[Any]]) -> Iterator[list[Sequence[Any]]]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += sum([len(value) for value in row if type(value) is str])
        if len(batch) == ROWS_A_STATEMENT or size > TEXT_A_STATEMENT:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _as_values(table: Table, filled: Collection[str], rows: list[tuple[Any, ...]]) -> tuple[str, tuple[Any, ...]]:
    marks = ",".join("?" if column.name in filled else "NULL" for column in table.columns)
    names = ",".join(f'"{column.name}"' for column in table.columns)
    return f"({names}) VALUES {','.join([f'({marks})'] * len(rows))}", tuple(chain.from_iterable(rows))


def _as_json(table: Table, filled: Collection[str], rows: list[tuple[Any, ...]]) -> tuple[str, tuple[Any, ...]]:
    """One parameter for all rows: psycopg would parse thousands of placeholders anew each time, in Python."""
    records = orjson.dumps([dict(zip(filled, row, strict=True)) for row in rows]).decode()
    return f'SELECT * FROM json_populate_recordset(NULL::"{table.name}", %s::json)', (records,)
