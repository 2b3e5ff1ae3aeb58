"""Runs that stop once the sign of their delta is settled."""

import asyncio
import io
import json
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest

from branchmark.actions import launch, runs
from branchmark.actions.compare import breakdown_of, compare_fully, compare_runs, slices_of
from branchmark.actions.gate import check_gate
from branchmark.actions.testsets import import_tests
from branchmark.actions.transfer import pack_run, receive_run
from branchmark.actions.workspaces import local_actor
from branchmark.connection import LocalConnection
from branchmark.errors import BadInput
from branchmark.mcp.server import create_server
from branchmark.model.gate import GateRules
from branchmark.model.spec import RunSpec
from branchmark.runs.create import attach
from branchmark.store.tables.runs import Run
from tests.support.cluster import ended
from tests.support.reading import buttons, frame
from tests.support.runs import all_results, echo_tests, evaluate, run_spec
from tests.tracking.test_agents import converse

TESTS = 400


def number(body):
    return int(re.search(r"\d+", body["messages"][-1]["content"])[0])


def by_model(body):
    """The model `mN` answers N tests in ten."""
    return str(number(body)) if number(body) % 10 < int(body["model"][1:]) else "no"


@pytest.fixture(autouse=True)
def same_order(monkeypatch):
    monkeypatch.setattr(launch, "secrets", SimpleNamespace(randbits=lambda bits: 1))


@pytest.fixture
def parent(actor, endpoint):
    endpoint.answer = by_model
    run = evaluate(actor, endpoint, echo_tests(TESTS), model="m5", name="base", tags=["main"], concurrency=64)
    endpoint.bodies.clear()
    endpoint.latency = 0.03
    return run


def child(actor, model, **spec):
    return run_spec(actor, **{"parent": "base", "model": model, "stop_early": True, "concurrency": 4} | spec)


def test_a_stopped_run_has_its_delta_and_anytime_valid_intervals_on_every_page(actor, app, parent):
    run = child(actor, "m10")
    compared = compare_runs(actor, "base", run.id)
    breakdown, sliced = breakdown_of(actor, compared), slices_of(actor, compared, "prompt_length")
    assert {one.interval for one in (breakdown.total, *breakdown.metrics, *sliced.slices)} == {run.edge.interval}
    assert "Compare" in buttons(app("run", run=run.id))
    listed = frame(app("runs", view="list"))
    assert (listed["Vs parent"][0][0], listed["Caveat"][0]) == ("▲", "Stopped early")


@pytest.mark.parametrize(("model", "tone", "sign"), [("m0", "worse", -1), ("m10", "better", 1)])
def test_a_clear_change_stops_and_resume_finishes_it(actor, endpoint, parent, model, tone, sign):
    run = child(actor, model, tags=["main"])
    assert (run.status, run.score, run.edge.tone, run.edge.dropped) == ("stopped", None, tone, 0)
    assert all(sign * end > 0 for end in run.edge.interval)
    assert run.edge.shared <= run.done <= len(endpoint.bodies) < TESTS / 2
    assert runs.get_run(actor, "latest:main").run.id == parent.id
    compared = compare_fully(actor, "base", run.id, show="broken" if sign < 0 else "fixed")
    assert len(compared.tests) == run.edge.fixed + run.edge.broken
    assert "anytime-valid" in compared.sentence
    assert not compare_fully(actor, run.id, "base").comparable

    endpoint.latency = 0
    run = launch.execute(actor, launch.resume(actor, run.id, runner="local"))
    assert (run.status, run.edge.delta, run.edge.shared, run.edge.stopped) == ("succeeded", sign / 2, TESTS, False)
    assert not launch.whole_spec(actor, RunSpec(parent=run.id)).stop_early


def test_slow_failures_are_waited_for(actor, endpoint, parent):
    """It fixes as many as it breaks, and every fix arrives before any failure."""

    async def answer(body):
        if number(body) % 10 >= 5:
            return str(number(body))
        await asyncio.sleep(0.6)
        return "no"

    endpoint.answer = answer
    run = child(actor, "other", concurrency=TESTS)
    assert (run.status, run.edge.delta) == ("succeeded", 0)


def test_errors_settle_nothing(actor, endpoint, parent):
    endpoint.answer = lambda body: str(number(body)) if number(body) % 10 >= 5 else {"choices": []}
    run = child(actor, "other", concurrency=32)
    assert (run.status, run.edge.tone) == ("partial", "neutral")
    endpoint.answer = lambda body: {"choices": []} if number(body) % 10 < 5 else "no"
    assert child(actor, "broken", concurrency=32).status == "partial"


def test_repeats_and_held_out_tests(actor, endpoint, parent):
    rows = echo_tests(TESTS) + [{"prompt": f"Secret {n}", "expected": str(n), "holdout": True} for n in range(200)]
    import_tests(actor, rows, name="tests")
    run = child(actor, "m0", repeats=2)
    assert (run.status, run.holdout_score) == ("stopped", None)
    assert run.edge.shared * 2 <= run.done
    assert not any("Secret" in prompt for prompt in endpoint.prompts)
    seen = runs.get_run(replace(actor, agent=True), run.id).run
    assert (seen.status, seen.planned, seen.edge.interval) == ("stopped", TESTS * 2, run.edge.interval)


def test_an_agent_gets_no_verdict_that_rests_on_tests_held_out_since(actor, endpoint, parent):
    run = child(actor, "m0")
    used = {result.test.text for result in all_results(actor, run.id)}
    import_tests(actor, [row | {"holdout": row["prompt"] in used} for row in echo_tests(TESTS)], name="tests")
    seen = runs.get_run(replace(actor, agent=True), run.id).run
    assert (seen.status, seen.reason, seen.edge.delta) == ("cancelled", None, None)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (
            {"parent": None, "tests": "tests", "endpoint": {"url": "http://127.0.0.1:1"}, "metrics": ["contains"]},
            "a parent",
        ),
        ({"metrics": ["exact_match"]}, "metrics differ"),
        ({"score_by": "pass^2", "repeats": 2}, "no mean of its results"),
        ({"sample": {"size": 50}}, "selection of tests differs"),
    ],
)
def test_what_could_never_settle_is_refused(actor, endpoint, parent, spec, message):
    spec = spec | {"endpoint": {"url": endpoint.url}}
    for action in (launch.preview, launch.launch):
        with pytest.raises(BadInput, match=message):
            action(actor, RunSpec(**{"parent": "base", "model": "m0", "stop_early": True} | spec))
    assert not endpoint.bodies


def gated(cli, model, *gate, status):
    flags = ("--parent", "base", "--model", model, "--stop-early", "--concurrency", 12, "--json")
    return json.loads(cli("run", *flags, *gate, status=status).stdout)


def test_a_gate_stops_only_where_that_settles_it(actor, cli, parent):
    assert gated(cli, "m0", "--no-regression", status=1)["status"] == "stopped"
    better = gated(cli, "m10", "--no-regression", status=0)
    assert better["status"] == "stopped"
    assert not check_gate(actor, better["id"], GateRules(min_score=0.1))
    assert gated(cli, "m10", "--no-regression", "--min-score", 0.9, status=0)["status"] == "succeeded"
    assert gated(cli, "m1", "--no-regression", "--tolerance", 0.7, status=0)["status"] == "succeeded"


def test_dropped_tests_do_not_slip_through_a_gate(actor, cli, parent):
    """It fixes half of the tests that are left, but more than that were passing and are gone."""
    import_tests(actor, [row for n, row in enumerate(echo_tests(TESTS)) if n % 10 >= 5], name="tests")
    assert gated(cli, "m8", "--no-regression", status=1)["status"] == "succeeded"
    ungated = child(actor, "m10")
    assert (ungated.status, ungated.edge.tone) == ("stopped", "better")
    assert not check_gate(actor, ungated.id, GateRules(no_regression=True))


def test_a_parent_that_was_given_later_passes_no_gate(actor, endpoint, parent):
    other = evaluate(actor, endpoint, model="m5", name="other", concurrency=64)
    run = child(actor, "m10")
    assert check_gate(actor, run.id, GateRules(no_regression=True))
    runs.delete_runs(actor, [parent.id])
    with actor.write() as session:
        attach(session, session.get_one(Run, run.id), other, "manual")
    assert not check_gate(actor, run.id, GateRules(no_regression=True))


def test_an_agent_stops_early_through_run_experiment(actor, parent):
    async def talk(call):
        step = {"step_token": (await call("begin_step", title="Try a smaller model"))["step_token"]}
        asked = {"parent_experiment_id": parent.id, "changes": {"model": "m0", "concurrency": 4}, "stop_early": True}
        plan = await call("run_experiment", action="plan", **step, **asked)
        return await call("run_experiment", action="launch", plan_id=plan["plan_id"], wait_seconds=60, **step)

    seen = converse(create_server(LocalConnection(actor), "Agent"), talk)
    assert (seen["status"], seen["against_parent"]["tone"]) == ("stopped", "worse")


def test_a_stopped_run_is_uploaded_with_its_edge(actor, parent):
    run, team = child(actor, "m0"), local_actor("team")
    files = [io.BytesIO(), io.BytesIO()]
    for each, file in zip((parent, run), files, strict=True):
        pack_run(actor, each.id, file)
    runs.delete_runs(actor, [parent.id, run.id])
    _, there = (receive_run(team, io.BytesIO(file.getvalue())) for file in files)
    assert (there.status, there.edge.interval) == ("stopped", run.edge.interval)


def test_a_cluster_stops_early(team, start_worker, endpoint):
    endpoint.answer = by_model
    evaluate(team, endpoint, echo_tests(TESTS), model="m5", name="base")
    endpoint.latency = 0.1
    start_worker()
    run = ended(team, launch.launch(team, RunSpec(parent="base", model="m0", stop_early=True, concurrency=8)))
    assert (run.status, run.edge.tone) == ("stopped", "worse")
    assert run.done < TESTS / 2


def test_the_pages_of_a_stopped_run(actor, parent, app):
    run = child(actor, "m0")
    page = app("run", run=run.id)
    assert f"{TESTS - run.done} of {TESTS} calls" in page.info[0].value
    for shown in (app("compare", parent=parent.id, child=run.id), app("side_by_side", run=[parent.id, run.id])):
        assert not shown.exception
        assert not shown.error
