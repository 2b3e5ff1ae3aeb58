"""Locks that end with the process that holds them: files, or advisory locks on PostgreSQL."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout
from sqlalchemy import Connection, func, select
from sqlalchemy.exc import SQLAlchemyError

from branchmark.errors import StorageError
from branchmark.model.base import fingerprint
from branchmark.store.database import Database, end_when_silent

POLL_SECONDS = 0.02
LEASE_SECONDS = 30.0


class Lock:
    """Two `Lock`s of one name exclude each other, in one process too.

    The holder of a `leased` lock renews it by calling `is_lost`. After `LEASE_SECONDS` without that, the holder
    counts as frozen: PostgreSQL frees the lock, while a file lock stays held and `is_abandoned` reports it.
    """

    def __init__(self, db: Database, name: str, *, leased: bool = False) -> None:
        self._db, self._leased = db, leased
        self._key = fingerprint(name)
        self._file = FileLock(db.home / "locks" / f"{self._key:x}", thread_local=False) if db.is_sqlite else None
        self._renewal = db.home / "locks" / f"{self._key:x}.renewed"
        self._connection: Connection | None = None

    def acquire(self, wait: float = 0) -> bool:
        deadline = time.monotonic() + wait
        while not self._try_acquire():
            if time.monotonic() >= deadline:
                return False
            time.sleep(POLL_SECONDS)
        return True

    @contextmanager
    def held(self, wait: float = 0) -> Iterator[bool]:
        """Tries to hold it for the block, and says whether it does."""
        try:
            yield self.acquire(wait)
        finally:
            self.release()

    def release(self) -> None:
        if self._file:
            self._file.release()
        elif self._connection:
            with suppress(SQLAlchemyError):  # a lost connection has dropped the lock already
                self._connection.scalar(select(func.pg_advisory_unlock(self._key)))
            with suppress(SQLAlchemyError):
                self._connection.close()
            self._connection = None

    def is_lost(self) -> bool:
        """Whether a lock that was acquired has gone with its connection, as when PostgreSQL restarts."""
        if self._file and self._leased:
            with suppress(OSError):
                self._renewal.touch()
        try:
            return self._connection is not None and self._connection.scalar(select(1)) != 1
        except SQLAlchemyError:
            return True

    def is_abandoned(self) -> bool:
        """Whether nobody holds it, or its holder has let the lease run out."""
        if self.acquire():
            self.release()
            return True
        return self._renewal.exists() and time.time() - self._renewal.stat().st_mtime > LEASE_SECONDS

    def _try_acquire(self) -> bool:
        try:
            if self._file:
                self._file.acquire(blocking=False)
                if self._leased:
                    self._renewal.touch()
                return True
            connection = self._db.engine.connect()
            if self._leased:
                connection.exec_driver_sql(end_when_silent(LEASE_SECONDS))
            else:
                connection.execution_options(isolation_level="AUTOCOMMIT")
            if connection.scalar(select(func.pg_try_advisory_lock(self._key))):
                self._connection = connection
                return True
            connection.close()
        except Timeout:
            pass
        except (OSError, SQLAlchemyError) as error:
            raise StorageError(f"Cannot take a lock: {getattr(error, 'orig', error)}") from error
        return False
