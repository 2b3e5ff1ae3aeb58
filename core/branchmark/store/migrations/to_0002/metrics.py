"""`contains` has a new default. A ready metric that nobody edited takes it; all else keeps the setting that it had."""

from branchmark.store.migrations.operations import rewrite_json
from branchmark.store.released import keep_substring_match, snapshot_of_schema_0001


def upgrade() -> None:
    rewrite_json("evaluation", "run_id", "snapshot", snapshot_of_schema_0001)
    edited = "name != 'contains' OR edits > 0 OR edited_by != ''"
    rewrite_json("metric", "id", "definition", keep_substring_match, edited)
