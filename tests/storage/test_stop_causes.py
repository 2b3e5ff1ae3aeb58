"""Schema 0001 and uploads of format 1 said only in a sentence why a run stopped."""

import gzip
import io
import json

from branchmark.actions import runs
from branchmark.actions.transfer import pack_run, receive_run
from branchmark.execution.worker import queued_runs
from tests.storage.test_released import INTERRUPTED, released  # noqa: F401

DIED = "UPDATE run SET reason = 'Its process ended before the run did.', runner = 'server' WHERE name = 'add';"


def test_the_server_resumes_a_stored_run_whose_process_died(released):  # noqa: F811
    actor = released(INTERRUPTED + DIED)
    run = runs.get_run(actor, "add").run
    assert (run.stop_cause, runs.get_run(actor, "guess").run.stop_cause) == ("process_died", None)
    assert queued_runs(actor.db) == [run.id]


def test_an_upload_of_format_1_gets_its_cause(released):  # noqa: F811
    actor = released(INTERRUPTED + DIED)
    pack_run(actor, "add", file := io.BytesIO())
    runs.delete_runs(actor, ["add"])
    first, _, rest = gzip.decompress(file.getvalue()).partition(b"\n")
    header = json.loads(first) | {"format": 1}
    del header["stop_cause"]
    run = receive_run(actor, io.BytesIO(gzip.compress(json.dumps(header).encode() + b"\n" + rest)))
    assert (run.status, run.stop_cause) == ("interrupted", "process_died")
