"""`json_fields` is a new ready metric, and `contains` has a new default.

A ready metric that nobody edited takes that default; all else keeps the setting that it had.
"""

import sqlalchemy as sa
from alembic import op

from branchmark.model.base import new_id
from branchmark.store.migrations.operations import rewrite_json
from branchmark.store.released import keep_substring_match, snapshot_of_schema_0001


def upgrade() -> None:
    rewrite_json("evaluation", "run_id", "snapshot", snapshot_of_schema_0001)
    edited = "name != 'contains' OR edits > 0 OR edited_by != ''"
    rewrite_json("metric", "id", "definition", keep_substring_match, edited)
    _add_ready_metric("json_fields")


def _add_ready_metric(kind: str) -> None:
    """A workspace that has a metric of this name keeps its own."""
    lacking = "SELECT id FROM workspace WHERE id NOT IN (SELECT workspace_id FROM metric WHERE lower(name) = :kind)"
    insert = (
        "INSERT INTO metric (id, workspace_id, name, description, edits, edited_by, created_at, definition) "
        "SELECT :id, id, :kind, '', 0, '', created_at, :definition FROM workspace WHERE id = :workspace"
    )
    connection, own = op.get_bind(), {"kind": kind, "definition": f'{{"name":"{kind}","kind":"{kind}"}}'}
    for workspace in connection.scalars(sa.text(lacking), {"kind": kind}).all():
        connection.execute(sa.text(insert), own | {"id": new_id(), "workspace": workspace})
