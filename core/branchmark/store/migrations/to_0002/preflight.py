"""Preflight reads the tests themselves, so the table of their shapes goes."""

from alembic import op


def upgrade() -> None:
    op.drop_table("shapes")
