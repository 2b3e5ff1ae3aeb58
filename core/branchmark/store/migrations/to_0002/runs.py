"""A run keeps its gate's outcome, its counts of cut-off and reused answers, and whether its cost is an upper bound."""

import orjson
import sqlalchemy as sa
from alembic import op

from branchmark.store.migrations.operations import add_column
from branchmark.store.released import STOP_CAUSES

_COUNTS = """
SELECT passed, failed, count(*) FROM (
    SELECT count(CASE WHEN verdict = 'pass' THEN 1 END) AS passed,
           count(CASE WHEN verdict = 'fail' THEN 1 END) AS failed
    FROM result WHERE run_id = :id AND NOT holdout GROUP BY position
) AS tests GROUP BY passed, failed ORDER BY passed, failed
"""


def upgrade() -> None:
    add_column("run", "gate_failed", sa.Boolean(), sa.false())
    add_column("run", "cut_off", sa.Integer(), sa.text("0"))
    add_column("run", "cost_at_most", sa.Boolean(), sa.false())
    add_column("run", "reused", sa.Integer(), sa.text("0"))
    _code_stop_causes()
    _count_repeats()
    connection, update = op.get_bind(), sa.text("UPDATE run SET cut_off = :count WHERE id = :id")
    for run_id, summary in connection.execute(sa.text("SELECT run_id, summary FROM evaluation")).all():
        if count := summary and orjson.loads(summary).get("cut_off"):
            connection.execute(update, {"count": count, "id": run_id})


def _code_stop_causes() -> None:
    """Why a run stopped is a code, beside the sentence for people."""
    op.add_column("run", sa.Column("stop_cause", sa.String(), nullable=True))
    update = sa.text("UPDATE run SET stop_cause = :cause WHERE reason = :reason")
    for reason, cause in STOP_CAUSES.items():
        op.get_bind().execute(update, {"cause": cause, "reason": reason})


def _count_repeats() -> None:
    """A run with repeats keeps how many of its tests had each count of passes and fails."""
    op.add_column("run", sa.Column("repeat_counts", sa.Text()))
    connection, update = op.get_bind(), sa.text("UPDATE run SET repeat_counts = :counts WHERE id = :id")
    repeated = sa.text("SELECT id FROM run WHERE total > tests AND status IN ('succeeded', 'partial')")
    for run_id in connection.scalars(repeated).all():
        counts = list(map(list, connection.execute(sa.text(_COUNTS), {"id": run_id})))
        connection.execute(update, {"counts": orjson.dumps(counts).decode(), "id": run_id})
