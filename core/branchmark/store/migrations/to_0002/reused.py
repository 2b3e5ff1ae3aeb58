"""A run counts the results whose output it took from its parent."""

import sqlalchemy as sa

from branchmark.store.migrations.operations import add_column


def upgrade() -> None:
    add_column("run", "reused", sa.Integer(), sa.text("0"))
