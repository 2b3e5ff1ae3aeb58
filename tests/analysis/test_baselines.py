"""Which run a gate takes for its baseline, and which of that run's tests count."""

import json
from xml.etree import ElementTree

import pytest

import branchmark
from branchmark.actions.launch import execute, rerun
from branchmark.actions.runs import duplicate, get_run
from branchmark.actions.tracking import log_experiments
from branchmark.actions.workspaces import list_workspaces
from branchmark.errors import BadInput, NotFound
from tests.analysis.runs import marked
from tests.support.endpoint import completion
from tests.support.runs import echo_tests, evaluate, run_outputs


def finding(run, **rules):
    report = branchmark.gate(run, no_regression=True, **rules)
    return report.passed, report.checks[-1].finding


def latest(actor, ref="latest:main"):
    return get_run(actor, ref).run.name


def test_a_dropped_test_that_passed_counts_as_broken(actor):
    marked(actor, "++-+", name="main")
    passed, text = finding(dropped := marked(actor, "+ -+", parent="main"))
    assert not passed and "−25.0 points" in text and "1 test dropped" in text
    assert finding(dropped, allow_dropped=True)[0]
    assert finding(marked(actor, "++ +", parent="main"))[0]
    assert not finding(marked(actor, "+--+", parent="main", holdout=[1]))[0]
    marked(actor, "+!", name="unsure", tests="other")
    assert "could turn the sign" in finding(marked(actor, "+", parent="unsure", tests="other"))[1]


def test_an_edited_test_can_be_broken_but_not_fixed(actor):
    def run(*pairs, **spec):
        rows = [{"id": n, "prompt": f"{n}?", "expected": want, "output": got} for n, (want, got) in enumerate(pairs)]
        return run_outputs(actor, rows, **spec)

    run(("a b", "a b"), ("c", "d"), name="main")
    assert finding(run(("b", "a b"), ("e", "d"), parent="main"))[0]
    passed, text = finding(run(("b", "x"), ("d", "d"), parent="main"))
    assert not passed and "0 fixed, 1 broken" in text and "2 edited tests" in text
    assert "metrics differ" in finding(run(("b", "x"), ("e", "d"), parent="main", metrics=["regex:."]))[1]


def test_tests_that_new_ones_push_out_of_a_sample_are_not_dropped(actor):
    marked(actor, "+" * 20, name="main", sample={"size": 10})
    grown = marked(actor, "+" * 40, parent="main", sample={"size": 10})
    assert grown.edge.dropped and finding(grown)[0]


def test_nor_are_they_where_the_file_holds_new_outputs(actor):
    def run(tests, output, behavior="a", **spec):
        rows = [row | {"output": f"{output} {row['expected']}", "behavior": behavior} for row in echo_tests(tests)]
        return run_outputs(actor, rows, sample={"size": 10}, **spec)

    run(20, "At", name="main")
    grown = run(40, "It is at", parent="main")
    assert grown.edge.dropped and finding(grown)[0]
    # Here the edit may be what left them out.
    assert not finding(run(40, "At", "b", parent="main"))[0]
    assert not finding(run(40, "It is at", parent="main", skip_unscorable=True))[0]


def test_a_gate_refuses_a_selection_that_was_only_inherited(actor, cli):
    marked(actor, "+-+-", behaviors="abab", name="half", filter={"behaviors": ["a"]})
    for command in (("run", "--parent", "half"), ("rerun", "half")):
        assert "--all-tests" in cli(*command, "--min-score", 0.9, status=2).stderr
    assert latest(actor, "latest") == "half"
    cli("run", "--parent", "half", "--min-score", 0.9, "--all-tests", status=1)
    cli("run", "--parent", "half", "--min-score", 0.9, "--behavior", "a")
    cli("run", "--parent", "half", "--junit", "report.xml")
    cli("gate", "latest", "--min-score", 0.9, status=2)


def test_only_a_run_that_earned_a_tag_is_its_latest(actor, cli):
    old = marked(actor, "+---", name="old", tags=["main"])
    marked(actor, "+++-", name="new", tags=["main"], metrics=["regex:yes"])
    duplicate(actor, "old")
    cli("compare", "old", "new", "--rescore")
    assert execute(actor, rerun(actor, old.id, runner="local")).tags == []
    assert not branchmark.gate("new", min_score=0.99)
    assert latest(actor) == "new"
    assert execute(actor, rerun(actor, "new", runner="local")).tags == ["main"]


def test_a_re_run_of_an_old_run_takes_no_tag_from_a_newer_one_that_passed_on_a_retry(actor, cli):
    marked(actor, "+---", name="old", tags=["main"])
    marked(actor, "++++", name="new", parent="old", tags=["main"])
    cli("archive", "new")
    for name in ("retry", "again"):
        cli("rerun", "new", "--no-regression", "--name", name)
        assert latest(actor) == name
    cli("rerun", "old")
    assert latest(actor) == "again"


def test_a_failed_job_stays_red_in_two_steps_too(actor, cli):
    marked(actor, "++++", name="good", tags=["main"])
    for name in ("first", "second"):
        assert not finding(marked(actor, "+++-", name=name, parent="latest:main", tags=["main"]))[0]
    assert "good" in cli("rerun", "second", "--no-regression", status=1).stderr
    cli("run", "--parent", "latest", "--no-regression", status=1)
    assert latest(actor) == "good"
    assert finding("second", tolerance=0.25)[0]
    assert latest(actor) == "second"


@pytest.mark.parametrize("command", ["resume", "rerun"])
@pytest.mark.parametrize(("marks", "accepted"), [("+--!", False), ("+++!", True)])
def test_a_weaker_gate_on_another_try_makes_no_worse_run_the_baseline(actor, cli, command, marks, accepted):
    marked(actor, "+++-", name="good", tags=["main"])
    marked(actor, marks, name="next", parent="good", tags=["main"])
    cli("gate", "next", "--no-regression", status=1)
    done = cli(command, "next", "--max-errors", 1, "--json")
    run = json.loads(done.stdout)
    assert (run["gate_failed"], "still no baseline" in done.stderr) == (not accepted, not accepted)
    assert latest(actor) == (run["name"] if accepted else "good")


def test_a_first_try_needs_only_its_own_gate(actor, cli):
    marked(actor, "+++-", name="good", tags=["main"])
    marked(actor, "+--!", name="next", parent="good", tags=["main"])
    cli("resume", "next", "--max-errors", 1)
    assert latest(actor) == "next"


def test_a_refused_gate_leaves_no_earlier_green_report(actor, cli, tmp_path):
    marked(actor, "++", name="good")
    junit, markdown = tmp_path / "report.xml", tmp_path / "pr.md"
    files = ("--junit", junit, "--markdown", markdown)
    cli("gate", "good", *files)
    cli("rerun", "good", "--dry-run", *files)
    assert junit.read_text() and markdown.read_text()
    cli("rerun", "good", "--metric", "typo", "--no-regression", *files, status=2)
    assert junit.read_text() == markdown.read_text() == ""
    assert branchmark.gate("good", junit=junit)
    with pytest.raises(NotFound):
        branchmark.gate("typo", junit=junit)
    assert junit.read_text() == ""


def test_the_baseline_is_of_the_tests_that_are_named(actor):
    first = marked(actor, "++", tags=["main"])
    marked(actor, "+", tags=["main"], tests="other")
    assert marked(actor, "++", parent="latest:main").parent_id == first.id
    with pytest.raises(NotFound, match="'main' on the test set 'third'"):
        marked(actor, "+", parent="latest:main", tests="third")


def test_a_gate_can_score_the_baseline_with_a_new_metric(actor, cli):
    marked(actor, "++-", name="main", tags=["main"])
    more = ("run", "--parent", "latest:main", "--metric", "contains", "--metric", "length:99", "--no-regression")
    assert "--rescore" in cli(*more, status=1).stderr
    cli(*more, "--rescore", "--name", "longer", "--markdown", "pr.md")
    assert (latest(actor), latest(actor, "latest")) == ("main", "longer")
    worse = marked(actor, "+--", parent="main", metrics=["contains", "length:99"])
    assert "1 broken" in finding(worse, rescore=True)[1]
    assert len(json.loads(cli("runs", "--archived", "--json").stdout)) == 1


def test_a_python_metric_scores_the_baseline_too():
    rows = [{"prompt": "Hello", "expected": "Hello"}]
    first = branchmark.evaluate(lambda prompt: prompt, rows, metrics=["contains"])
    second = branchmark.evaluate(lambda prompt: prompt, parent=first, metrics=[lambda output: output == "Hello"])
    assert not branchmark.gate(second, no_regression=True)
    assert branchmark.gate(second, no_regression=True, rescore=True)


@pytest.mark.parametrize("option", ["allow_noise", "allow_dropped", "rescore", "max_errors"])
def test_what_a_tracked_run_cannot_honour_is_refused(actor, option):
    log_experiments(actor, [{"key": "a", "metric": "rmse", "score": 1}])
    with pytest.raises(BadInput, match="no effect on a tracked run"):
        branchmark.gate("a", no_regression=True, **{option: 1})


def test_a_metric_that_applies_to_no_test_is_refused(actor):
    rows = [{"prompt": "a", "output": "x", "behavior": "open"}, {"prompt": "b", "output": "x", "expected": "x"}]
    with pytest.raises(BadInput, match="applies to no test: contains needs an expected answer"):
        run_outputs(actor, rows[:1], metrics=["contains", "no_leaks"])
    assert run_outputs(actor, rows, metrics=["contains", "no_leaks"], filter={"behaviors": ["open"]}).score == 1


@pytest.mark.parametrize(
    "words", ["run t --model 1 --model=2", "run t --param a=1 --param a=2", "tests export t -o a --output b"]
)
def test_an_option_given_twice_is_refused(cli, words):
    assert "once" in cli(*words.split(), status=2).stderr


def test_reading_makes_no_workspace(actor):
    with pytest.raises(NotFound, match="no workspace 'typo'"):
        branchmark.get_run("latest", workspace="typo")
    assert list_workspaces(actor) == ["default"]


def test_an_empty_answer_fails_and_cut_off_ones_are_counted(actor, endpoint, cli, tmp_path):
    call = {"id": "c", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    replies = [
        completion("", finish_reason="length"),
        completion(" \n"),
        completion(None, tool_calls=[call]),
        completion(None, finish_reason="content_filter"),
    ]
    endpoint.answer = lambda body: replies.pop(0)
    run = evaluate(actor, endpoint, echo_tests(4), metrics=["contains_none:secret"], concurrency=1, name="run")
    assert (run.passed, run.failed, run.cut_off) == (2, 2, 1)
    assert "1 cut off" in repr(branchmark.get_run(run.id)) and "1 cut off" in cli("runs").stdout
    cli("gate", "run", "--junit", "report.xml", "--markdown", "pr.md")
    assert "1 answer cut off" in (tmp_path / "pr.md").read_text()
    report = ElementTree.parse(tmp_path / "report.xml").getroot()
    assert report.find(".//property[@name='cut off']").get("value") == "1"
    assert all(float(suite.get("time")) >= 0 for suite in (report, *report))


def test_a_retriever_needs_no_text():
    rows, retriever = [{"prompt": "a", "sources": ["doc"]}], lambda prompt: {"output": "", "context": ["doc"]}
    assert branchmark.evaluate(retriever, rows, metrics=["recall_at_k"]).score == 1
    assert branchmark.evaluate(retriever, rows, metrics=["recall_at_k", "no_leaks"]).score == 0
