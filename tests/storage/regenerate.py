"""Writes a stored database of the schema `schema.HEAD`.

    python -m tests.storage.regenerate

Once a schema is released, its migration and its stored database never change: raise `HEAD` first.
"""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from branchmark.store.database import Database
from branchmark.store.revision import SQLITE_FILE
from branchmark.store.schema import HEAD
from tests.storage import sample

STORED = Path(__file__).parent / "stored"


def write_stored_database():
    path = STORED / f"{HEAD}.sql"
    with tempfile.TemporaryDirectory() as home:
        sample.fill(sample.owner_of(Database(Path(home))))
        with closing(sqlite3.connect(Path(home, SQLITE_FILE))) as database:
            lines = [line.rstrip() for line in "\n".join(database.iterdump()).splitlines()]
    path.write_text("\n".join(["-- Written by tests/storage/regenerate.py.", *lines, ""]), "utf-8")
    return path


if __name__ == "__main__":
    print(write_stored_database())
