"""Correcting, holding out and copying a test from one of its results."""

from dataclasses import replace

import pytest

from branchmark.actions import result_tests, testsets
from branchmark.actions.result_tests import copy_test, correct_expected, hold_out_test
from branchmark.errors import BadInput, Conflict, Forbidden, NotFound
from tests.analysis.runs import marked
from tests.support.runs import all_results, run_outputs, run_spec


def stored(actor, test_id, test_set="tests"):
    return testsets.get_test(actor, test_set, test_id, holdout=True)


def edit(actor, test_id, **changes):
    test = stored(actor, test_id)
    testsets.save_test(actor, "tests", replace(test, **changes), replaces=test)


def test_a_correction_makes_a_version_that_only_later_runs_use(actor):
    run = marked(actor, "+-")
    before = list(all_results(actor, run.id))
    saved = correct_expected(actor, run.id, 1, ["no", " "], seen=before[1].test)
    assert (saved.version, stored(actor, "t1").expected) == (2, ("no",))
    assert list(all_results(actor, run.id)) == before
    assert run_spec(actor, tests="tests", output_column="output", metrics=["contains"]).score == 1
    for answers in (["no"], [" "]):
        with pytest.raises(BadInput):
            correct_expected(actor, run.id, 1, answers, seen=saved.test)


def test_a_colleagues_edit_is_kept_and_an_unseen_one_of_the_answer_is_a_conflict(actor):
    run, seen = marked(actor, "+-"), stored(actor, "t1")
    testsets.delete_tests(actor, "tests", ["t0"])
    edit(actor, "t1", category="theirs")
    assert result_tests.test_since(actor, run.id, 1).edited
    seen = correct_expected(actor, run.id, 1, ["no"], seen=seen).test
    assert (stored(actor, "t1").category, stored(actor, "t1").expected) == ("theirs", ("no",))
    for change in ({"expected": ("maybe",)}, {"expected": ("no",), "prompt": "Another question?"}):
        edit(actor, "t1", **change)
        with pytest.raises(Conflict):
            correct_expected(actor, run.id, 1, ["mine"], seen=seen)


def test_a_deleted_test_can_only_be_copied(actor):
    run, seen = marked(actor, "+-"), stored(actor, "t1")
    testsets.delete_tests(actor, "tests", ["t1"])
    with pytest.raises(NotFound, match="no longer has this test"):
        correct_expected(actor, run.id, 1, ["no"], seen=seen)
    assert copy_test(actor, run.id, 1, "tests").test == stored(actor, "t1") == seen
    testsets.delete_test_set(actor, "tests")
    with pytest.raises(NotFound, match="has been deleted"):
        hold_out_test(actor, run.id, 1)
    assert copy_test(actor, run.id, 1, "rescued", new=True).test == seen


def test_duplicates_are_held_out_together(actor):
    run = run_outputs(actor, [{"prompt": prompt, "expected": "a", "output": "a"} for prompt in "xyxz"])
    assert hold_out_test(actor, run.id, 2).duplicates == 1
    assert hold_out_test(actor, run.id, 1).version == 3
    assert [test.prompt for test in testsets.list_tests(actor, "tests")[0]] == ["z"]
    with pytest.raises(Conflict, match="already"):
        hold_out_test(actor, run.id, 0)


def test_a_copy_is_of_todays_test_and_takes_no_other_tests_id(actor):
    run = marked(actor, "+-")
    testsets.set_metrics(actor, "tests", ["contains"])
    edit(actor, "t1", expected=("no",))
    copy_test(actor, run.id, 1, "hard", new=True)
    assert (testsets.get_test_set(actor, "hard").metrics, stored(actor, "t1", "hard").expected) == (
        ["contains"],
        ("no",),
    )
    for name, new in (("hard", False), ("HARD", True)):
        with pytest.raises(Conflict, match="already"):
            copy_test(actor, run.id, 1, name, new=new)
    testsets.import_tests(actor, [{"id": "t1", "prompt": "Something else"}], name="other")
    assert copy_test(actor, run.id, 1, "other").test.id != "t1"
    assert testsets.list_tests(actor, "other")[1] == 2
    testsets.create_test_set(actor, "chats", "multi_turn")
    with pytest.raises(BadInput, match="Multi-Turn"):
        copy_test(actor, run.id, 1, "chats")


@pytest.mark.parametrize("when", ["in the run", "since", "until it was deleted", "in another set"])
def test_the_copy_of_a_held_out_test_is_held_out(actor, when):
    run = marked(actor, "+-", holdout=[1] if when == "in the run" else [])
    if when == "in another set":
        testsets.import_tests(actor, [{"prompt": "Question 1?", "holdout": True}], name="secret")
    elif when != "in the run":
        hold_out_test(actor, run.id, 1)
    if when == "until it was deleted":
        testsets.delete_tests(actor, "tests", ["t1"])
    copy_test(actor, run.id, 1, "copies", new=True)
    assert testsets.list_tests(actor, "copies") == ([], 0)
    assert stored(actor, "t1", "copies").holdout


@pytest.mark.parametrize("who", [{"role": "viewer"}, {"agent": True}])
def test_viewers_and_agents_are_refused(actor, who):
    run, other = marked(actor, "+-"), replace(actor, **who)
    for act in (
        lambda: correct_expected(other, run.id, 1, ["no"], seen=stored(actor, "t1")),
        lambda: hold_out_test(other, run.id, 1),
        lambda: copy_test(other, run.id, 1, "copies", new=True),
    ):
        with pytest.raises(Forbidden):
            act()
    assert [info.version.number for info in testsets.list_test_sets(actor)] == [1]
