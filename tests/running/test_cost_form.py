"""The bill in the Execute form."""

from branchmark.actions import runs
from branchmark.actions.testsets import import_tests
from tests.execution.test_cost import budgeted
from tests.support.endpoint import completion
from tests.support.reading import field, fill, press, words
from tests.support.runs import echo_tests


def test_the_form_offers_reuse_only_while_the_request_is_unchanged(app, actor, endpoint):
    parent = budgeted(actor, endpoint, 9)
    import_tests(actor, echo_tests(10), name="tests")
    at = app("execute", parent=parent.id)
    assert "Saves up to 9 calls" in words(at) and "0.20" in words(at)
    assert not field(at, "Reuse 9 outputs of the parent").value
    assert "1 call to the endpoint · 9 reused" in words(fill(at, {"Reuse 9 outputs of the parent": True}))
    assert "differs from its parent in its model" in words(fill(at, {"Model": "other"}))
    press(fill(at, {"Model": "m", "Budget, in dollars": 2.5, "Name": "child"}), "Execute Test Set")
    made = runs.get_run(actor, "child").snapshot
    assert (made.reuse.outputs, made.max_cost) == (True, 2.5)


def test_a_sweep_shares_its_budget_and_says_that_the_tests_have_changed(app, actor, endpoint):
    parent = budgeted(actor, endpoint, 2)
    import_tests(actor, echo_tests(3), name="tests")
    at = press(app("run", run=parent.id), "Sweep")
    at = fill(at, {"Values, one a line": "a\nb", "Budget, in dollars": 3})
    assert "They take version 2 of tests" in words(at)
    press(at, "Launch 2 runs")
    assert [runs.get_run(actor, f"model {name}").snapshot.max_cost for name in "ab"] == [1.5, 1.5]


def test_a_try_counts_the_answers_that_were_cut_off(app, actor, endpoint):
    parent = budgeted(actor, endpoint, 2)
    endpoint.answer = lambda body: completion("It is 1000, and", finish_reason="length")
    assert "1 of 2 passed · 2 cut off" in words(press(app("execute", parent=parent.id), "Try on 5 tests"))


def test_a_try_shows_answers_until_the_form_changes(app, actor, endpoint):
    at = press(app("execute", parent=budgeted(actor, endpoint, 9).id), "Try on 5 tests")
    assert "5 of 5 passed" in words(at) and "echo: Where is parcel 1000?" in words(at)
    assert "5 of 5 passed" in words(fill(at, {"Name": "child"}))
    assert "5 of 5 passed" not in words(fill(at, {"Model": "other"}))
    assert len(endpoint.bodies) == 14
