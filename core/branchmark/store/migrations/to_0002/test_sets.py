"""A set remembers its columns, a behavior its former names, and a version where it came from."""

import sqlalchemy as sa
from alembic import op

from branchmark.store.migrations.operations import add_column


def upgrade() -> None:
    op.drop_table("shapes")  # preflight reads the tests themselves
    add_column("version", "from_run", sa.Boolean(), sa.false())
    add_column("version", "sides_from_file", sa.Boolean(), sa.false())
    add_column("test_set", "columns", sa.Text(), "{}")
    add_column("behavior", "former_names", sa.Text(), "[]")
