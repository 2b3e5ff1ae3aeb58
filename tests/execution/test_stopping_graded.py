"""Stopping early where the score is a metric's value, and no pass rate."""

import json

import pytest

from branchmark import gate
from branchmark.actions import launch
from branchmark.actions.compare import compare_fully
from branchmark.actions.testsets import import_tests
from tests.execution.test_stopping import number, same_order  # noqa: F401
from tests.support.runs import run_spec

TESTS = 300


def nearly(body):
    """The model `mN` gets N letters in ten right, give or take one. Below `m7` it passes no test."""
    right = int(body["model"][1:]) + number(body) % 3 - 1
    return "a" * right + "b" * (10 - right)


@pytest.fixture
def graded(actor, endpoint):
    import_tests(actor, [{"prompt": f"Test {n}", "expected": "a" * 10} for n in range(TESTS)], name="tests")
    endpoint.answer = nearly
    spec = {"tests": "tests", "endpoint": {"url": endpoint.url}, "metrics": ["similarity"], "score_by": "similarity"}

    def parent(model):
        run = run_spec(actor, **spec, model=model, name="base", concurrency=64)
        endpoint.latency = 0.03
        return run

    return parent


@pytest.mark.parametrize(
    ("before", "after", "tone", "delta"), [("m6", "m1", "worse", -0.5), ("m1", "m6", "better", 0.5)]
)
def test_it_goes_by_the_values_though_no_verdict_changes(actor, endpoint, graded, before, after, tone, delta):
    assert graded(before).passed == 0
    run = run_spec(actor, parent="base", model=after, stop_early=True, concurrency=4)
    assert (run.status, run.score, run.passed, run.edge.tone) == ("stopped", None, 0, tone)
    assert run.done < TESTS / 2
    assert run.edge.delta == pytest.approx(delta)
    low, high = run.edge.interval
    assert low < delta < high
    assert low * high > 0
    assert "anytime-valid" in compare_fully(actor, "base", run.id).sentence

    endpoint.latency = 0
    run = launch.execute(actor, launch.resume(actor, run.id, runner="local"))
    assert (run.status, run.edge.shared, run.edge.delta) == ("succeeded", TESTS, pytest.approx(delta))


def test_an_equal_mean_runs_to_the_end_though_half_the_tests_now_pass(actor, endpoint, graded):
    graded("m5")
    endpoint.answer = lambda body: ("a" if number(body) % 2 else "b") * 10
    run = run_spec(actor, parent="base", model="other", stop_early=True, concurrency=16)
    assert (run.status, run.passed, run.edge.delta) == ("succeeded", TESTS / 2, pytest.approx(0))


def test_a_gate_and_a_race_go_by_the_values(graded, cli):
    graded("m5")
    flags = ("run", "--parent", "base", "--stop-early", "--concurrency", 4, "--json")
    failed = json.loads(cli(*flags, "--model", "m1", "--no-regression", "--tolerance", 0.1, status=1).stdout)
    assert (failed["status"], failed["edge"]["tone"]) == ("stopped", "worse")
    assert failed["edge"]["interval"][1] < -0.1
    loser, winner = json.loads(cli(*flags, "--grid", "model=m1", "--grid", "model=m6").stdout)
    assert (loser["status"], winner["status"], winner["score"]) == ("stopped", "succeeded", pytest.approx(0.6))


def test_a_gate_sees_another_metric_fall_before_the_run_stopped(actor, endpoint, graded):
    graded("m1")
    metrics = ["similarity", {"kind": "contains_none", "strings": ["aaaa"]}]
    run_spec(actor, parent="base", metrics=metrics, score_by="similarity", name="both", concurrency=64)
    run = run_spec(actor, parent="both", model="m6", stop_early=True, concurrency=4)
    report = gate(run.id, no_regression=True)
    assert (run.status, run.edge.tone, report.passed) == ("stopped", "better", False)
    assert "not in the score" in report.checks[-1].detail
