"""The same calls on this machine's data and on a team server."""

import io

import pytest

from branchmark.actions import exports, runs
from branchmark.connection import connect
from branchmark.errors import NotFound
from tests.support.runs import run_outputs

ROWS = [{"prompt": f"q{n}", "expected": "a", "output": "ab"[n % 2]} for n in range(4)]


def test_a_server_gives_the_same_values_files_and_errors(actor, dashboard):
    run_outputs(actor, ROWS, name="first")
    local, remote = connect(), connect(server=dashboard.link())
    here, there = (each.call(runs.get_run, "first") for each in (local, remote))
    assert (here.run.model_dump(), here.snapshot, here.summary) == (
        there.run.model_dump(),
        there.snapshot,
        there.summary,
    )
    files = [io.BytesIO(), io.BytesIO()]
    for connection, out in zip((local, remote), files, strict=True):
        connection.call(exports.export_results, "first", "csv", out)
        with pytest.raises(NotFound, match="nobody"):
            connection.call(runs.get_run, "nobody")
    assert files[0].getvalue() == files[1].getvalue() != b""
