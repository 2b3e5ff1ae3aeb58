"""A job that failed its gate stays red, however it is tried again."""

import branchmark
from branchmark.actions.runs import get_run
from tests.support.runs import echo_tests, evaluate


def test_a_gate_whose_baseline_could_not_be_scored_again_is_a_failed_one(actor, endpoint):
    good = evaluate(actor, endpoint, echo_tests(2), tags=["main"])
    endpoint.answer = lambda _: "No idea."
    for _ in range(2):
        worse = evaluate(actor, endpoint, parent="latest:main", tags=["main"], repeats=2, score_by="pass^2")
        report = branchmark.gate(worse, no_regression=True, rescore=True)
        assert not report and "no repeats" in report.checks[-1].finding
    assert not branchmark.gate(good, no_regression=True)  # it has no parent to have fallen from
    assert get_run(actor, "latest:main").run.id == good.id


def test_a_rerun_is_not_held_against_the_failed_run_that_it_repeats(actor, endpoint, cli):
    good = evaluate(actor, endpoint, echo_tests(2), tags=["main"])
    endpoint.answer = lambda _: "No idea."
    job = ("run", "tests", "--url", endpoint.url, "--model", "m", "--metric", "contains", "--tag", "main")
    cli(*job, "--name", "worse", "--no-regression", "--against", "latest:main", status=1)
    assert "--against" in cli("rerun", "worse", "--no-regression", status=1).stderr
    assert get_run(actor, "latest:main").run.id == good.id
    endpoint.answer = lambda _: "1000 and 1001"
    cli("rerun", "worse", "--no-regression", "--against", "latest:main")


def test_a_later_gate_that_names_the_parent_is_a_failed_one(actor, endpoint):
    good = evaluate(actor, endpoint, echo_tests(2), tags=["main"])
    endpoint.answer = lambda _: "No idea."
    worse = evaluate(actor, endpoint, parent=good.id, tags=["main"])
    assert not branchmark.gate(worse, no_regression=True, against=good.id)
    assert get_run(actor, "latest:main").run.id == good.id
