"""Backups: one zip file with the database, the plans and the keys.

The database in it is always SQLite, so a backup needs no PostgreSQL tools and can be restored into either engine.
"""

import os
import shutil
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import URL, Engine, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from branchmark.errors import BadInput, StorageError, file_errors
from branchmark.model.base import new_id, now
from branchmark.store.copy import OnProgress, copy_rows, tables_of
from branchmark.store.revision import SQLITE_FILE, stored_revision

_PLANS = "plans"


def write_backup(
    engine: Engine, home: Path, path: Path, *, keys: bool = True, on_progress: OnProgress | None = None
) -> None:
    """Takes a consistent snapshot while others write. The file appears atomically, and only its owner can read it."""
    try:
        if path.exists():
            raise BadInput(f"{path} exists already. Choose another name.")
        with TemporaryDirectory(dir=path.parent, prefix=".branchmark-") as scratch:
            database, draft = Path(scratch, SQLITE_FILE), Path(scratch, "draft.zip")
            _snapshot(engine, database, on_progress)
            draft.touch(0o600)
            with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as zipped:
                zipped.write(database, SQLITE_FILE)
                for file in _plan_and_key_files(home, keys):
                    zipped.write(file, file.relative_to(home))
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.rename(path)
    except OSError as error:
        raise StorageError(f"Cannot write the backup {path}: {error.strerror}.") from error
    except DBAPIError as error:
        raise StorageError(f"Cannot write the backup {path}: {str(error.orig).strip()}.") from error


def safety_backup(engine: Engine, home: Path, before: str) -> Path:
    """A backup in the home folder, ahead of a step that rewrites the data."""
    path = home / "backups" / f"{now():%Y%m%d-%H%M%S}-before-{before}-{new_id()[:4]}.zip"
    with file_errors(f"Cannot use {path.parent}"):
        path.parent.mkdir(exist_ok=True)
    write_backup(engine, home, path)
    return path


@contextmanager
def unpacked(path: Path, home: Path) -> Iterator[Path]:
    """Unpacks the backup into a temporary home folder, which is deleted after the block."""
    with file_errors(f"Cannot unpack {path}"), TemporaryDirectory(dir=home, prefix=".restoring-") as folder:
        try:
            with zipfile.ZipFile(path) as zipped:
                zipped.extractall(folder)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
            raise BadInput(f"{path} is damaged, or was not made by `branchmark backup`.") from None
        yield Path(folder)


def move_side_files(source: Path, home: Path, keep: Collection[str] = ()) -> None:
    """Gives `home` the plans and keys of an unpacked backup. A key that the backup lacks stays as it is.

    So do the files named in `keep`, even where they are missing.
    """
    if (home / _PLANS).exists():
        shutil.rmtree(home / _PLANS)
    for file in _plan_and_key_files(source, keys=True):
        if str(name := file.relative_to(source)) in keep:
            continue
        place = home / name
        place.parent.mkdir(parents=True, exist_ok=True)
        file.chmod(0o600)
        file.replace(place)


def has_plans(home: Path) -> bool:
    return bool(_plan_and_key_files(home, keys=False))


def _plan_and_key_files(home: Path, keys: bool) -> list[Path]:
    found = [*(home / _PLANS).rglob("*"), *(home.glob("*.key") if keys else ())]
    return sorted(file for file in found if file.is_file())


def _snapshot(engine: Engine, file: Path, on_progress: OnProgress | None) -> None:
    with engine.connect() as source:
        if engine.dialect.name == "sqlite":
            source.exec_driver_sql("VACUUM INTO ?", (str(file),))
            return
        from branchmark.store import migrations

        source.execution_options(isolation_level="REPEATABLE READ")
        with create_engine(URL.create("sqlite", database=str(file)), poolclass=NullPool).begin() as target:
            migrations.upgrade(target, str(stored_revision(source)))
            copy_rows(source, target, [table.name for table in tables_of(target)], on_progress)
