"""Copying every row between two databases of one schema, in either engine."""

from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import Connection, LargeBinary, MetaData, Row, Table, func, select

from branchmark.errors import StorageError
from branchmark.store.revision import VERSION_TABLE

BATCH = 2000
BINARY_BATCH = 8  # a row may hold a whole file, or a run's predictions

OnProgress = Callable[[int, int], None]  # rows copied, rows in all


def tables_of(connection: Connection, only: Sequence[str] | None = None) -> list[Table]:
    """The reflected tables, parents first. Reflection copies values as they are stored, and suits any schema."""
    metadata = MetaData()
    metadata.reflect(connection, only=only)
    return [table for table in metadata.sorted_tables if table.name != VERSION_TABLE.name]


def copy_rows(
    source: Connection, target: Connection, names: Sequence[str], on_progress: OnProgress | None = None
) -> dict[str, int]:
    """Replaces the rows of the named tables inside the target's transaction, and returns how many each now has."""
    originals = {table.name: table for table in tables_of(source, names)}
    copies = tables_of(target, names)
    counts = {name: _count(source, table) for name, table in originals.items()}
    for table in reversed(copies):
        target.execute(table.delete())
    done = 0
    for table in copies:
        query = select(*(originals[table.name].c[column.name] for column in table.c))
        size = BINARY_BATCH if any(isinstance(column.type, LargeBinary) for column in table.c) else BATCH
        with source.execute(query.execution_options(yield_per=size)) as rows:
            for batch in rows.partitions():
                _insert(target, table, batch)
                done += len(batch)
                if on_progress:
                    on_progress(done, sum(counts.values()))
        if _count(target, table) != counts[table.name]:
            raise StorageError(f"The table {table.name!r} changed while it was copied. Nothing was stored.")
    return counts


def _count(connection: Connection, table: Table) -> int:
    return connection.execute(select(func.count()).select_from(table)).scalar_one()


def _insert(target: Connection, table: Table, rows: Sequence[Row[Any]]) -> None:
    if target.dialect.name == "sqlite":
        names = table.c.keys()
        target.execute(table.insert(), [dict(zip(names, row, strict=True)) for row in rows])
        return
    import psycopg

    quote = target.dialect.identifier_preparer.quote
    statement = f"COPY {quote(table.name)} ({', '.join(quote(column.name) for column in table.c)}) FROM STDIN"
    driver: Any = target.connection.driver_connection
    try:
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            for row in rows:
                copy.write_row(tuple(row))
    except psycopg.Error as error:
        reason = error.diag.message_primary or error
        raise StorageError(f"PostgreSQL refused a row of {table.name!r}: {reason}. Nothing was stored.") from error
