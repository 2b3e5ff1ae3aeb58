import random

import pytest
from aiohttp import web

from branchmark.actions import launch, side_by_side
from branchmark.actions.compare import compare_runs
from branchmark.actions.tracking import log_experiments
from branchmark.errors import BadInput
from branchmark.model.spec import RunSpec
from branchmark.store.tables.runs import ResultRow, Run, Selection
from tests.analysis.runs import marked
from tests.support.lineage import logged
from tests.support.reading import markup, words
from tests.support.runs import echo_tests, evaluate, run_outputs

MARKS = {"pass": "+", "fail": "-", "error": "!"}


def grid(actor, refs, which="all", offset=0):
    """Each test's marks, as `marked` takes them, with `.` where a result is still to come."""
    ids = [run.id for run in side_by_side.side_by_side(actor, refs).runs]

    def mark(results):
        return " " if results is None else MARKS[results[0].verdict] if results else "."

    tests, _ = side_by_side.tests_across(actor, refs, which, offset, 100)
    return {one.test.id: "".join(mark(one.results.get(id)) for id in ids) for one in tests}


def cells(page):
    return [[cell.text for cell in row.select("th, td")] for row in markup(page.main).select(".matrix tr")]


def test_tests_line_up_across_versions_and_every_delta_is_that_of_compare(actor):
    dice = random.Random(4)
    marks = {name: "+" + "".join(dice.choices("+-! ", [5, 4, 1, 2], k=29)) for name in "abcd"}
    for name, own in marks.items():
        marked(actor, own, holdout=[7, 8], name=name)
    wanted = {f"t{n}": "".join(row) for n, row in enumerate(zip(*marks.values(), strict=True)) if n not in (7, 8)}
    wanted = {id: row for id, row in wanted.items() if row.strip()}
    disagree = {id: row for id, row in wanted.items() if {"+", "-"} <= set(row)}
    assert grid(actor, list(marks)) == wanted
    assert list(grid(actor, list(marks), offset=10)) == list(grid(actor, list(marks)))[10:]
    assert grid(actor, list(marks), "disagree") == disagree
    assert grid(actor, list(marks), "errors") == {id: row for id, row in wanted.items() if "!" in row}
    found = side_by_side.side_by_side(actor, list(marks), "c")
    assert (found.tests, found.disagreements) == (len(wanted), len(disagree))
    assert [run.comparison for run in found.runs] == [
        (name != "c" and compare_runs(actor, "c", name)) or None for name in marks
    ]


def test_a_test_that_was_sent_other_variables_is_another_row(actor, endpoint):
    endpoint.answer = lambda body: web.json_response({"choices": [{"message": {"content": "1000"}}]})
    for name, town in {"a": "Ayr", "b": "Bath"}.items():
        rows = [
            {**test, "id": f"t{n}", "vars": {"town": town if n else "Cork"}} for n, test in enumerate(echo_tests(2))
        ]
        evaluate(actor, endpoint, rows, name=name, prompt_template="{{ prompt }} {{ town }}")
    evaluate(actor, endpoint, name="plain")
    found = side_by_side.side_by_side(actor, ["plain", "a", "b"])
    assert (found.tests, compare_runs(actor, "a", "b").shared) == (3, 1)


def test_a_failed_run_that_tried_every_test_counts_only_its_errors(app, actor):
    marked(actor, "+-", name="whole")
    run_outputs(actor, [{"prompt": "Question?", "expected": "yes", "output": ""}], name="broken")
    assert cells(app("side_by_side", run=["whole", "broken"]))[0][2] == "brokenFailed1 errorNo score"


def test_unfinished_runs_show_their_results_and_no_score(app, actor):
    marked(actor, "+++-", name="whole", holdout=[3])
    stopped = marked(actor, "-++-", name="stopped", holdout=[3])
    with actor.write() as session:
        session.delete(session.get(ResultRow, (stopped.id, 2, 0)))
        session.get(Run, stopped.id).sqlmodel_update({"status": "cancelled", "score": None, "done": 3})
        session.get(Selection, stopped.id).vector = None
    launch.launch(actor, RunSpec(parent="whole", name="queued"))
    refs = ["whole", "stopped", "queued"]
    assert grid(actor, refs) == {"t0": "+-.", "t1": "++.", "t2": "+.."}
    assert list(grid(actor, refs, "disagree")) == ["t0"]
    head, *rows = cells(app("side_by_side", run=refs, role="viewer"))
    assert head[1:] == ["whole100.0%Baseline", "stoppedCancelled · 3 of 4No score", "queuedQueued · 0 of 4No score yet"]
    assert rows[2][2:] == ["Not reached", "Waiting"]
    assert "The baseline has no score" in cells(app("side_by_side", run=refs, baseline="queued"))[0][1]


def test_runs_that_are_not_comparable_get_no_delta(app, actor):
    marked(actor, "+--", name="a")
    marked(actor, "++", name="b", tests="other")
    log_experiments(actor, [logged("model")])
    head = cells(app("side_by_side", run=["a", "b", "model"]))[0]
    assert all("Not comparable" in text and "▲" not in text for text in head[2:])
    assert "shared tests only" in cells(app("side_by_side", run=["a", "b"], shared="true"))[0][2]


def test_tracked_runs_show_their_settings_and_scores(app, actor):
    log_experiments(
        actor, [logged(name, loss, metric="rmse", metrics={"mae": loss / 2}) for name, loss in (("a", 4), ("b", 3))]
    )
    head, setting = cells(app("side_by_side", run=["a", "b"]))
    assert "▲ +1.000" in head[2] and "no interval" in head[2]
    assert setting[1:] == ["a", "b"]
    assert cells(app("side_by_side", run=["a", "b"], tab="Metrics"))[1] == ["mae", "2.000", "1.500"]


def test_too_few_too_many_and_deleted_runs(app, actor):
    names = [f"r{n}" for n in range(9)]
    log_experiments(actor, [logged(name) for name in names])
    for refs in (names, ["r0", "r0"], []):
        with pytest.raises(BadInput, match="from 2 to 8"):
            side_by_side.side_by_side(actor, refs)
    page = app("side_by_side", run=["gone", *names], baseline="r8")
    assert "There is no such run" in words(page) and "first 8" in words(page)
    assert [text[:2] for text in cells(page)[0][1:]] == [*names[:7], "r8"]
    assert "Choose from 2 to 8" in words(app("side_by_side"))
