"""A run keeps its gate's outcome, its number of cut-off answers, and whether its cost is an upper bound."""

import orjson
import sqlalchemy as sa
from alembic import op

from branchmark.store.migrations.operations import add_column


def upgrade() -> None:
    add_column("run", "gate_failed", sa.Boolean(), sa.false())
    add_column("run", "cut_off", sa.Integer(), sa.text("0"))
    add_column("run", "cost_at_most", sa.Boolean(), sa.false())
    connection, update = op.get_bind(), sa.text("UPDATE run SET cut_off = :count WHERE id = :id")
    for run_id, summary in connection.execute(sa.text("SELECT run_id, summary FROM evaluation")).all():
        if count := summary and orjson.loads(summary).get("cut_off"):
            connection.execute(update, {"count": count, "id": run_id})
