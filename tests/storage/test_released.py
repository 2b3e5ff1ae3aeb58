"""What schema 0001 stored, in use by today's code."""

import gzip
import io
import json
from dataclasses import replace

import pytest

import branchmark
from branchmark.actions import compare, launch
from branchmark.actions.metrics import list_metrics
from branchmark.actions.runs import get_run
from branchmark.actions.transfer import pack_run, receive_run
from branchmark.runs.results import load_vector
from branchmark.store.database import Database, open_database
from tests.storage import sample
from tests.storage.regenerate import STORED
from tests.storage.test_schema import execute
from tests.support.runs import all_results, run_outputs

ROWS = [{"prompt": f"{n} + {n}?", "expected": str(2 * n), "holdout": n == 3} for n in range(4)]
# The first answer was "10", which the released `contains` passed for 0. The third was never given.
LENIENT = """
UPDATE result SET output = '10' WHERE position = 0 AND run_id = (SELECT id FROM run WHERE name = 'add');
"""
INTERRUPTED = """
DELETE FROM result WHERE position = 2 AND run_id = (SELECT id FROM run WHERE name = 'add');
UPDATE run SET status = 'interrupted', score = NULL WHERE name = 'add';
"""


@pytest.fixture
def released(home, monkeypatch):
    monkeypatch.delenv("BRANCHMARK_DATABASE_URL", raising=False)

    def opened(changes=""):
        execute(home, (STORED / "0001.sql").read_text("utf-8") + changes)
        return sample.owner_of(open_database())

    return opened


def answering(actor, *outputs, **spec):
    return run_outputs(actor, [row | {"output": output} for row, output in zip(ROWS, outputs, strict=True)], **spec)


def scored_by(actor, ref):
    metrics = get_run(actor, ref).snapshot.metrics
    return metrics.definitions[0].config, metrics.version_of("contains")


def test_its_arrays_decode(released):
    actor = released()
    with actor.read() as session:
        vector = load_vector(session, get_run(actor, "guess").run.id)
    assert (list(vector.positions), list(vector.sums), list(vector.errors)) == ([0, 1, 2], [1, 0, 0], [0, 0, 0])
    found = branchmark.compare("guess", "add", show="fixed")
    assert (found.fixed, found.broken, [shift.name for shift in found.metrics]) == (2, 0, ["contains"])
    assert [test["child"]["output"] for test in found.tests] == ["2", "4"]


def test_what_scored_a_run_stays_true_and_only_ready_metrics_change(released):
    own = "INSERT INTO metric SELECT 'mine', workspace_id, 'mine', '', 0, 'ann', created_at, definition FROM metric"
    actor = released(f"{own} WHERE name = 'contains';")
    assert scored_by(actor, "add") == ({"whole_words": False}, 1)
    stored = {row.name: row.definition.config for row in list_metrics(actor)}
    assert (stored["contains"], stored["mine"]) == ({}, {"whole_words": False})


def test_each_workspace_gets_the_new_ready_metric_unless_it_has_its_own(released):
    other = "INSERT INTO workspace SELECT 'other', created_at FROM workspace WHERE id = 'default';"
    own = "INSERT INTO metric SELECT 'mine', 'other', 'JSON_fields', '', 0, 'ann', created_at, definition FROM metric"
    actor = released(f"{other} {own} WHERE name = 'valid_json';")
    assert {row.name: row.definition.kind for row in list_metrics(actor)}["json_fields"] == "json_fields"
    assert [row.definition.kind for row in list_metrics(replace(actor, workspace="other"))] == ["valid_json"]


def test_a_new_run_compares_with_an_old_one_and_is_gated_by_it(released):
    actor = released(LENIENT)
    same = answering(actor, "10", "2", "4", "6", parent="add", name="same")
    assert same.edge.outdated and "older version of contains" in same.edge.reason
    viewer = replace(actor, role="viewer")
    assert not compare.compare_fully(viewer, None, "same").comparable
    assert branchmark.gate("same", no_regression=True)
    assert compare.compare_fully(viewer, None, "same").delta == 0
    assert branchmark.compare("same", "guess").delta == pytest.approx(-1 / 3)
    assert not branchmark.gate(answering(actor, "10", "2", "44", "6", parent="add"), no_regression=True)
    assert get_run(actor, "latest").run.source == "clone"
    assert [result.verdict for result in all_results(actor, "add")] == ["pass"] * 3
    other = answering(actor, "10", "2", "4", "6", parent="add", metrics=["regex:."])
    assert not other.edge.outdated and not branchmark.gate(other, no_regression=True)


def test_resuming_scores_all_outputs_alike(released):
    actor = released(LENIENT + INTERRUPTED)
    resumed = launch.execute(actor, launch.resume(actor, "add", runner="local"))
    assert [result.verdict for result in all_results(actor, "add")] == ["fail", "pass", "pass"]
    assert scored_by(actor, "add") == ({}, 2)
    assert answering(actor, "10", "2", "4", "6", parent=resumed.id).edge.delta == 0


def test_an_upload_of_format_1_is_taken(released, tmp_path):
    actor = released()
    pack_run(actor, "add", packed := io.BytesIO())
    first, *rest = gzip.decompress(packed.getvalue()).splitlines(keepends=True)
    header = json.loads(first) | {"format": 1}
    del header["snapshot"]["metrics"]["definitions"][0]["config"]
    server = sample.owner_of(Database(tmp_path / "server"))
    run = receive_run(server, io.BytesIO(gzip.compress(b"".join([json.dumps(header).encode() + b"\n", *rest]))))
    assert (run.score, scored_by(server, "add")) == (1, ({"whole_words": False}, 1))
