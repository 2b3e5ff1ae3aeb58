"""A run with repeats keeps how many of its tests had each count of passes and fails."""

import orjson
import sqlalchemy as sa
from alembic import op

_COUNTS = """
SELECT passed, failed, count(*) FROM (
    SELECT count(CASE WHEN verdict = 'pass' THEN 1 END) AS passed,
           count(CASE WHEN verdict = 'fail' THEN 1 END) AS failed
    FROM result WHERE run_id = :id AND NOT holdout GROUP BY position
) AS tests GROUP BY passed, failed ORDER BY passed, failed
"""


def upgrade() -> None:
    op.add_column("run", sa.Column("repeat_counts", sa.Text()))
    connection, update = op.get_bind(), sa.text("UPDATE run SET repeat_counts = :counts WHERE id = :id")
    repeated = sa.text("SELECT id FROM run WHERE total > tests AND status IN ('succeeded', 'partial')")
    for run_id in connection.scalars(repeated).all():
        counts = list(map(list, connection.execute(sa.text(_COUNTS), {"id": run_id})))
        connection.execute(update, {"counts": orjson.dumps(counts).decode(), "id": run_id})
