"""Reuse, estimates and budgets from an empty machine against a team server."""

import json
from pathlib import Path

import pytest

import branchmark
from tests.execution.test_reuse import judge_calls, judged, priced
from tests.support.runs import echo_tests


def test_a_machine_with_no_data_pays_only_for_what_is_new(actor, dashboard, endpoint, cli, empty_machine):
    parent, server = judged(actor, endpoint), dashboard.link()
    empty_machine("ci")
    Path("tests.json").write_text(json.dumps(echo_tests(4)))
    child = ("run", "tests.json", "--parent", parent.id, "--reuse", "--server", server, "--json")
    assert json.loads(cli(*child, "--dry-run").stdout)["calls"] == 1
    run = json.loads(cli(*child).stdout)
    assert (run["passed"], run["reused"], len(endpoint.bodies), judge_calls(endpoint)) == (4, 3, 8, 4)

    spec = {"parent": run["id"], "reuse": False, "server": server}
    assert branchmark.estimate(priced(endpoint), echo_tests(5), **spec).cost == pytest.approx(0.2)
    stopped = branchmark.evaluate(priced(endpoint), echo_tests(5), max_cost=0.09, **spec)
    assert (stopped.status, stopped.done) == ("interrupted", 2)
    assert (
        json.loads(cli("resume", stopped.id, "--max-cost", 0.05, "--server", server, "--json", status=1).stdout)["done"]
        == 3
    )
    assert branchmark.resume(stopped, max_cost=1, server=server).passed == 5
    assert len(endpoint.bodies) == 18
