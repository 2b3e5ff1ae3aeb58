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
