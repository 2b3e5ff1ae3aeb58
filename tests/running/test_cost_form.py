"""The bill in the Execute form."""

from branchmark.actions import runs
from branchmark.actions.testsets import import_tests
from tests.execution.test_cost import budgeted
from tests.support.reading import field, fill, press, words
from tests.support.runs import echo_tests


def test_the_form_offers_reuse_only_while_the_request_is_unchanged(app, actor, endpoint):
    parent = budgeted(actor, endpoint, 9)
    import_tests(actor, echo_tests(10), name="tests")
    at = app("execute", parent=parent.id)
    assert "Saves 9 calls" in words(at) and "0.20" in words(at)
    assert not field(at, "Reuse 9 outputs of the parent").value
    assert "1 call to the endpoint · 9 reused" in words(fill(at, {"Reuse 9 outputs of the parent": True}))
    assert "differs from its parent in its model" in words(fill(at, {"Model": "other"}))
    press(fill(at, {"Model": "m", "Budget, in dollars": 2.5, "Name": "child"}), "Execute Test Set")
    made = runs.get_run(actor, "child").snapshot
    assert (made.reuse.outputs, made.max_cost) == (True, 2.5)


def test_a_try_shows_answers_until_the_form_changes(app, actor, endpoint):
    at = press(app("execute", parent=budgeted(actor, endpoint, 9).id), "Try on 5 tests")
    assert "5 of 5 passed" in words(at) and "echo: Where is parcel 1000?" in words(at)
    assert "5 of 5 passed" in words(fill(at, {"Name": "child"}))
    assert "5 of 5 passed" not in words(fill(at, {"Model": "other"}))
    assert len(endpoint.bodies) == 14
