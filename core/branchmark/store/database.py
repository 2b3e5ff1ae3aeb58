"""Opening the database, and its transactions."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DatabaseError, IntegrityError, ProgrammingError
from sqlmodel import Session

from branchmark.errors import Conflict, StorageError, file_errors
from branchmark.installs import require
from branchmark.store.revision import SQLITE_FILE
from branchmark.store.schema import ensure_schema
from branchmark.store.suspending import not_suspended

BUSY_SECONDS = 60
SILENT_WRITE_SECONDS = 120
_WRITER_LOCK = 0x6272616E6368  # any number that no other program in the database uses
# By TCP's own defaults, a machine that vanishes would keep its locks, or be waited for, for two hours.
_POSTGRES_DEFAULTS = {
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
}
# These are set after connecting, because a pooler refuses them as connection options.
_POSTGRES_SETTINGS = (
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;"
    "SET tcp_user_timeout = 25000;"
    "SET enable_bitmapscan = off"  # a bitmap scan would read and sort all later results for each page
)


class Database:
    def __init__(self, home: Path, url: str | None = None) -> None:
        """`home` holds the key file, locks and plans and, without a `url`, the SQLite file."""
        self.home = home
        with file_errors(f"Cannot use {home} for data", advice="Set BRANCHMARK_HOME."):
            home.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.engine = _postgres_engine(url) if url else _sqlite_engine(home / SQLITE_FILE)
        self.is_sqlite = url is None
        self.silent_write_seconds: float = SILENT_WRITE_SECONDS
        with _translating_errors(), not_suspended():
            if url:
                _require_own_sessions(self.engine)
            ensure_schema(self.engine, home, self._begin_writing)

    @contextmanager
    def read(self) -> Iterator[Session]:
        """Sees one consistent state, and blocks no writer. Its rows stay readable after the block."""
        with _translating_errors(), self.engine.connect() as connection:
            if not self.is_sqlite:
                connection.execution_options(isolation_level="REPEATABLE READ")
            with Session(connection, expire_on_commit=False, autoflush=False) as session:
                if self.is_sqlite:
                    session.connection().exec_driver_sql("BEGIN")
                yield session

    @contextmanager
    def write(self, *, alone: bool = True, slow: bool = False) -> Iterator[Session]:
        """One transaction. Writers run one at a time, so what one has read is still true when it commits.

        On PostgreSQL, `alone=False` lets others write meanwhile. Use it where no write depends on a read.
        PostgreSQL rolls back a writer that sends no statement for `silent_write_seconds`, unless it is `slow`.
        """
        with (
            _translating_errors(),
            not_suspended(),
            Session(self.engine, expire_on_commit=False) as session,
            session.begin(),
        ):
            self._begin_writing(session.connection(), alone, 0 if slow else self.silent_write_seconds)
            yield session

    def _begin_writing(self, connection: Connection, alone: bool = True, silent_seconds: float = 0) -> None:
        if self.is_sqlite:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            lock = f"; SELECT pg_advisory_xact_lock({_WRITER_LOCK})" if alone else ""
            connection.exec_driver_sql(end_when_silent(silent_seconds) + lock)


def end_when_silent(seconds: float) -> str:
    """SQL that makes PostgreSQL disconnect this transaction, freeing its locks, after `seconds` idle. 0 is never."""
    return f"SET LOCAL idle_in_transaction_session_timeout = {round(seconds * 1000)}"


def home_folder() -> Path:
    home = os.environ.get("BRANCHMARK_HOME") or platformdirs.user_data_dir("branchmark", appauthor=False)
    return Path(home).expanduser().absolute()


def write_home_file(path: Path, content: bytes) -> None:
    """For a file in a folder of the home, which a user of a team server may not have yet."""
    with file_errors(f"Cannot write {path}", advice="Set BRANCHMARK_HOME."):
        home_folder().mkdir(parents=True, exist_ok=True, mode=0o700)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)


def open_database() -> Database:
    """The database that the environment names, opened once a process."""
    return _opened(home_folder(), os.environ.get("BRANCHMARK_DATABASE_URL") or None)


_opened = cache(Database)


def _sqlite_engine(path: Path) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": BUSY_SECONDS, "isolation_level": None},
        max_overflow=-1,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        connection.execute("PRAGMA foreign_keys = ON")

    return engine


def _postgres_engine(url: str) -> Engine:
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        parsed = None
    if parsed is None or not parsed.drivername.startswith("postgres"):
        raise StorageError("The database URL must look like postgresql://USER:PASSWORD@HOST/DATABASE.")
    address = parsed.set(drivername="postgresql+psycopg", query={**_POSTGRES_DEFAULTS, **parsed.query})
    require("postgres")
    engine = create_engine(address, pool_pre_ping=True, max_overflow=-1, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        connection.execute(_POSTGRES_SETTINGS)
        connection.commit()

    return engine


def _require_own_sessions(engine: Engine) -> None:
    """Where two connections share a session, both can take one advisory lock, and a run would be paid for twice."""
    with engine.connect() as first, engine.connect() as second:
        sessions = set()
        for connection in (first, second, first):
            sessions.add(connection.exec_driver_sql("SELECT pg_backend_pid()").scalar())
            connection.rollback()
        if len(sessions) == 2:
            return
    engine.dispose()
    raise StorageError("The database is behind a pooler in transaction mode. Use session mode, or connect directly.")


@contextmanager
def _translating_errors() -> Iterator[None]:
    try:
        yield
    except IntegrityError as error:
        raise Conflict("Someone else changed or deleted this meanwhile. Reload, and try again.") from error
    except ProgrammingError:
        raise
    except DatabaseError as error:
        raise StorageError(f"The database failed: {str(error.orig).strip()}") from error
