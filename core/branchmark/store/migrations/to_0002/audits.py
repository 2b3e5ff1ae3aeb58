"""A run keeps a random sample for people to review, and the pass rate that those reviews give."""

import sqlalchemy as sa
from alembic import op

from branchmark.store.migrations.operations import add_column


def upgrade() -> None:
    op.add_column("run", sa.Column("correction", sa.Text()))
    add_column("review", "sampled", sa.Boolean(), sa.false())
    op.create_table(
        "audit",
        sa.Column("run_id", sa.String(), primary_key=True),
        sa.Column("seed", sa.String(), nullable=False),
        sa.Column("sizes", sa.Text(), nullable=False),
        sa.Column("reviews_alone", sa.Boolean(), nullable=False),
        sa.Column("arrays", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["run.id"], ondelete="CASCADE"),
    )
