"""Runs keep their predictions, and an edge says what its interval rests on."""

import sqlalchemy as sa
from alembic import op

from branchmark.store.migrations.operations import rewrite_json


def upgrade() -> None:
    op.create_table(
        "predictions",
        sa.Column("run_id", sa.String(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["run.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("run_id", "revision"),
    )
    rewrite_json(
        "run",
        "id",
        "edge",
        lambda edge: edge | {"evidence": "rows"} if edge.get("interval") else edge,
        "kind = 'evaluation' AND edge IS NOT NULL",
    )
