"""Bringing a database to this release's schema."""

import sys
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from sqlalchemy import Connection, Engine, inspect
from sqlmodel import SQLModel

import branchmark.store.tables  # noqa: F401 - registers the tables
from branchmark.errors import StorageError
from branchmark.store.revision import stamp, stored_revision

HEAD = "0002"
# With statistics on these columns, PostgreSQL would expect a single row for a run or version that is newer than the
# statistics, and choose nested loops over all of its rows.
_NO_STATISTICS = (("result", "run_id"), ("test", "version_id"), ("review", "run_id"))


def ensure_schema(engine: Engine, home: Path, begin_writing: Callable[[Connection], None]) -> None:
    """Creates the tables, or backs up and migrates, all or nothing. Any other database is refused untouched."""
    with engine.connect() as connection:
        if _usable_revision(connection) == HEAD:
            return
    with FileLock(home / "schema.lock"), engine.connect() as connection:
        try:
            if connection.dialect.name == "sqlite":
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                # SQLite alters a table by dropping it, which would delete all rows that refer to it.
                connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
            begin_writing(connection)
            revision = _usable_revision(connection)  # another process may have been first
            if revision is None:
                SQLModel.metadata.create_all(connection, checkfirst=False)  # a test checks that the migrations agree
                stamp(connection, HEAD)
            elif revision != HEAD:
                _migrate(connection, home)
            if connection.dialect.name == "postgresql":
                for table, column in _NO_STATISTICS:
                    connection.exec_driver_sql(f"ALTER TABLE {table} ALTER {column} SET STATISTICS 0")
            connection.commit()
        finally:
            connection.invalidate()  # the pool must not hand it out with foreign keys off


def _usable_revision(connection: Connection) -> str | None:
    """None for an empty database. Raises for one from another program or a newer release."""
    revision = stored_revision(connection)
    if revision is None:
        # The revision is read again afterwards, as another process may be creating the tables right now.
        taken = set(inspect(connection).get_table_names()) & set(SQLModel.metadata.tables)
        revision = stored_revision(connection)
        if revision is None and taken:
            raise StorageError(f"Another program's table {min(taken)!r} is in this database. Use an empty database.")
    if revision and not (len(revision) == len(HEAD) and revision.isdecimal()):
        raise StorageError("This database belongs to another program. Use an empty database.")
    if revision and revision > HEAD:
        raise StorageError(
            f"This database is from a newer Branchmark (schema {revision}; this release knows up to {HEAD}). "
            "Nothing was changed. Upgrade Branchmark."
        )
    return revision


def _migrate(connection: Connection, home: Path) -> None:
    from branchmark.store import migrations
    from branchmark.store.backup import safety_backup

    print(f"Backing up the database, then upgrading it to schema {HEAD}.", file=sys.stderr)
    backup = safety_backup(connection.engine, home, f"schema-{HEAD}")
    try:
        migrations.upgrade(connection, HEAD)
    except Exception as error:
        reason = getattr(error, "orig", error)
        raise StorageError(f"The upgrade failed, and the database is as it was: {reason}") from error
    print(f"The database as it was before is in {backup}.", file=sys.stderr)
