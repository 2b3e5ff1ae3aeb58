"""A judge chooses between two runs' outputs, and people vote on them."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.create_table(
        "judging",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("run_a", sa.String(), nullable=False, index=True),
        sa.Column("run_b", sa.String(), nullable=False, index=True),
        sa.Column("spec", sa.Text(), nullable=False),
        sa.Column("endpoint", sa.Text(), nullable=False),
        sa.Column("status", sa.String(), nullable=False, index=True),
        sa.Column("reason", sa.Text()),
        sa.Column("runner", sa.String(), nullable=False),
        sa.Column("restarts", sa.Integer(), nullable=False),
        sa.Column("stop_requested", sa.Boolean(), nullable=False),
        sa.Column("done", sa.Integer(), nullable=False),
        sa.Column("planned", sa.Integer(), nullable=False),
        sa.Column("summaries", sa.Text(), nullable=False),
        sa.Column("summarized", sa.BigInteger()),
        sa.Column("started_by", sa.String(), nullable=False),
        sa.Column("started_at", sa.DateTime(), nullable=False),
        *_owned_by_both_runs(),
    )
    op.create_table(
        "judge_choice",
        sa.Column("judging_id", sa.String(), primary_key=True),
        sa.Column("shown", sa.BigInteger(), primary_key=True),
        sa.Column("pick", sa.String()),
        sa.Column("usage", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["judging_id"], ["judging.id"], ondelete="CASCADE"),
    )
    op.create_table(
        "vote",
        sa.Column("run_a", sa.String(), primary_key=True),
        sa.Column("run_b", sa.String(), primary_key=True, index=True),
        sa.Column("pair", sa.BigInteger(), primary_key=True),
        sa.Column("voter", sa.String(), primary_key=True),
        sa.Column("pick", sa.String(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        *_owned_by_both_runs(),
    )


def _owned_by_both_runs() -> list[sa.ForeignKeyConstraint]:
    return [sa.ForeignKeyConstraint([name], ["run.id"], ondelete="CASCADE") for name in ("run_a", "run_b")]
