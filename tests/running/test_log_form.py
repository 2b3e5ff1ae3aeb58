"""Scoring logs from the Execute form."""

from branchmark.actions import runs
from branchmark.actions.testsets import import_tests
from tests.execution.test_logs import trials
from tests.support.reading import field, press, words


def test_transcripts_are_scored_by_their_trajectory_and_by_pass_k(app, actor):
    import_tests(actor, [row | {"prompt": "Refund order 7", "took": 2} for row in trials()], name="logs")
    at = app("execute")
    field(at, "Score this run with").set_value("trajectory").run()
    for label, value in {"Latency": "took", "Score by": "pass^k", "Name": "Logged"}.items():
        field(at, label).set_value(value)
    assert "no call to the endpoint" in words(at.run())
    press(at, "Execute Test Set")
    made = runs.get_run(actor, "Logged").snapshot
    assert (made.output_column, made.transcript, made.logged, made.repeats) == ("log", True, {"latency": "took"}, 2)
    assert ([metric.kind for metric in made.metrics.definitions], made.metrics.score_by) == (["trajectory"], "pass^2")
