"""Schema 0002."""

from collections.abc import Callable
from typing import Any

import orjson
import sqlalchemy as sa
from alembic import op

from branchmark.store.released import keep_substring_match, snapshot_of_schema_0001

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _add_column("run", "gate_failed", sa.Boolean(), sa.false())
    _add_column("run", "cut_off", sa.Integer(), sa.text("0"))
    _add_column("run", "cost_at_most", sa.Boolean(), sa.false())
    _add_column("version", "from_run", sa.Boolean(), sa.false())
    _add_column("test_set", "columns", sa.Text(), "{}")
    _add_column("behavior", "former_names", sa.Text(), "[]")
    _count_cut_off_answers()
    _rewrite("evaluation", "run_id", "snapshot", snapshot_of_schema_0001)
    # A ready metric that nobody edited takes the new default. Any other keeps the setting that its author saw.
    _rewrite("metric", "id", "definition", keep_substring_match, "name != 'contains' OR edits > 0 OR edited_by != ''")


def _add_column(table: str, name: str, kind: Any, default: Any) -> None:
    op.add_column(table, sa.Column(name, kind, nullable=False, server_default=default))


def _count_cut_off_answers() -> None:
    connection = op.get_bind()
    for run_id, summary in connection.execute(sa.text("SELECT run_id, summary FROM evaluation")).all():
        if count := summary and orjson.loads(summary).get("cut_off"):
            connection.execute(
                sa.text("UPDATE run SET cut_off = :count WHERE id = :id"), {"count": count, "id": run_id}
            )


def _rewrite(table: str, key: str, column: str, change: Callable[[Any], Any], where: str = "1 = 1") -> None:
    """Changes a JSON value in each row."""
    connection, update = op.get_bind(), sa.text(f"UPDATE {table} SET {column} = :value WHERE {key} = :key")
    for row_key, stored in connection.execute(sa.text(f"SELECT {key}, {column} FROM {table} WHERE {where}")).all():
        connection.execute(update, {"value": orjson.dumps(change(orjson.loads(stored))).decode(), "key": row_key})
