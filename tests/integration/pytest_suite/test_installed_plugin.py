"""The installed plugin in a pytest of its own, under xdist and with retries, here and against a team server."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.team_suite import write_suite


def session(*options, status=0, **environment):
    command = [sys.executable, "-m", "pytest", *options]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("remote", [False, True])
def test_workers_share_baselines_which_only_a_whole_green_session_moves(tmp_path, cli, request, remote):
    write_suite(tmp_path)
    where = {}
    if remote:
        server = request.getfixturevalue("dashboard")
        where = {"BRANCHMARK_SERVER": server.url, "BRANCHMARK_KEY": server.key, "BRANCHMARK_HOME": str(tmp_path / "ci")}

    def tagged():
        return {run["id"]: run["name"] for run in json.loads(cli("runs", "--json").stdout) if run["tags"]}

    session("-n2", "--branchmark-accept", **where)
    baselines = tagged()
    assert len(set(baselines.values())) == 4
    printed = session("-n2", "--branchmark-update", "--reruns=1", status=1, BROKEN="refund", **where)
    assert "assert <Gate failed. No regression: −50.0" in printed and "before    In 30 days." in printed
    assert "1 failed, 4 passed" in printed and tagged() == baselines
    assert "Tagged 4 runs" in session("--branchmark-update", **where)


def test_a_suite_that_does_not_use_it_loads_almost_nothing(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys\n"
        "def test_light():\n"
        "    assert 'branchmark.pytest_plugin' in sys.modules and 'sqlalchemy' not in sys.modules\n"
    )
    session()
