import shutil
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine, inspect
from sqlmodel import SQLModel

from branchmark.errors import StorageError
from branchmark.store import migrations, schema
from branchmark.store.database import Database
from branchmark.store.revision import stored_revision
from tests.storage import sample
from tests.storage.regenerate import STORED

NEXT = f"{int(schema.HEAD) + 1:04}"


def execute(home, script):
    home.mkdir(exist_ok=True)
    with closing(sqlite3.connect(home / "branchmark.db")) as database:
        database.executescript(script)


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_the_migrations_make_the_tables(engine, request):
    url = "sqlite://" if engine == "sqlite" else request.getfixturevalue("postgres_url").replace(":", "+psycopg:", 1)
    with create_engine(url).begin() as connection:
        migrations.upgrade(connection, "head")
        assert stored_revision(connection) == schema.HEAD
        assert compare_metadata(MigrationContext.configure(connection), SQLModel.metadata) == [], (
            "Add to the migration."
        )
        for name, table in SQLModel.metadata.tables.items():  # Alembic compares no primary keys
            assert inspect(connection).get_pk_constraint(name)["constrained_columns"] == table.primary_key.c.keys()


def test_no_table_has_a_counter_that_a_copy_would_leave_behind():
    assert [name for name, table in SQLModel.metadata.tables.items() if table.autoincrement_column is not None] == []


@pytest.mark.parametrize("revision", [f"{number:04}" for number in range(1, int(schema.HEAD) + 1)])
def test_a_stored_database_of_each_schema_opens(revision, home):
    execute(home, (STORED / f"{revision}.sql").read_text("utf-8"))
    db = Database(home)
    sample.all_rows(db)
    sample.check(sample.owner_of(db))


def test_processes_that_start_together_share_one_new_database_without_alembic(home):
    script = "import sys, branchmark.actions.workspaces as w; w.local_actor(); sys.exit('alembic' in sys.modules)"
    started = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(3)]
    assert [process.wait() for process in started] == [0, 0, 0]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (f"CREATE TABLE alembic_version (version_num); INSERT INTO alembic_version VALUES ('{NEXT}')", "newer"),
        (
            "CREATE TABLE alembic_version (version_num); INSERT INTO alembic_version VALUES ('00ab12')",
            "another program",
        ),
        ("CREATE TABLE run (id)", "Another program's table 'run'"),
    ],
)
def test_a_database_that_is_not_for_this_release_is_refused_untouched(home, script, message):
    execute(home, script)
    before = {file.name: file.read_bytes() for file in home.iterdir()}
    with pytest.raises(StorageError, match=message):
        Database(home)
    assert {file.name: file.read_bytes() for file in home.iterdir()} == before


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_an_upgrade_backs_up_first_and_is_all_or_nothing(engine, home, tmp_path, monkeypatch, request):
    url = None if engine == "sqlite" else request.getfixturevalue("postgres_url")
    old = Database(home, url)
    sample.fill(sample.owner_of(old))
    before = sample.all_rows(old)

    folder = shutil.copytree(migrations.FOLDER, tmp_path / "migrations")
    next_migration = f"""
import os
import sqlalchemy as sa
from alembic import op
revision, down_revision = {NEXT!r}, {schema.HEAD!r}
def upgrade():
    with op.batch_alter_table("run") as run:  # SQLite drops the table for this
        run.alter_column("name", nullable=True)
        run.add_column(sa.Column("colour", sa.String()))
    op.execute(os.environ["LAST_STEP"])
"""
    (folder / "versions" / "next.py").write_text(next_migration)
    monkeypatch.setattr(migrations, "FOLDER", folder)
    monkeypatch.setattr(schema, "HEAD", NEXT)

    monkeypatch.setenv("LAST_STEP", "DROP TABLE no_such_table")
    with pytest.raises(StorageError, match="is as it was"):
        Database(home, url)
    assert "colour" not in {column["name"] for column in inspect(old.engine).get_columns("run")}

    monkeypatch.setenv("LAST_STEP", "SELECT 1")
    new = Database(home, url)
    assert "colour" in {column["name"] for column in inspect(new.engine).get_columns("run")}
    assert sample.all_rows(new) == before

    monkeypatch.undo()
    with pytest.raises(StorageError, match="newer"):
        Database(home, url)
    with zipfile.ZipFile(max((home / "backups").iterdir())) as backup:
        backup.extractall(tmp_path / "before")
    assert sample.all_rows(Database(tmp_path / "before")) == before
