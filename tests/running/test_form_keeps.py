"""Nothing that is typed into the Execute form is dropped or overruled, and a run starts only on what was shown."""

import pytest

from branchmark.actions import runs
from branchmark.actions.endpoints import save_endpoint
from branchmark.actions.testsets import import_tests, set_metrics
from tests.support.reading import field, fill, press, unfold, words
from tests.support.runs import echo_tests, evaluate

EXECUTE = "Execute Test Set"


def test_custom_metrics_outlast_a_change_of_test_set(app, actor, shop):
    import_tests(actor, echo_tests(2), name="returns")
    set_metrics(actor, "returns", ["exact_match"])
    at = fill(app("execute"), {"Score this run with": "contains", "Test set": "returns"})
    press(at, EXECUTE)
    made = runs.get_run(actor, "latest").snapshot
    assert (made.test_set.name, [metric.name for metric in made.metrics.definitions]) == ("returns", ["contains"])


def test_an_untouched_metrics_source_follows_the_test_set(app, actor, shop):
    import_tests(actor, echo_tests(2), name="returns")
    set_metrics(actor, "returns", ["exact_match"])
    at = app("execute")
    assert field(at, "Metrics Source").value == "behavior"
    assert field(fill(at, {"Test set": "returns"}), "Metrics Source").value == "test_set"


def test_a_filter_that_another_set_cannot_meet_does_not_run_all_of_it(app, actor, shop):
    import_tests(actor, [test | {"behavior": "Finds"} for test in echo_tests(2)], name="finding")
    set_metrics(actor, "parcels", ["contains"])
    at = fill(unfold(app("execute"), "Advanced"), {"Only these behaviors": ["Finds"], "Test set": "parcels"})
    assert field(press(at, EXECUTE), "Only these behaviors").value == ["Finds"]
    assert runs.list_runs(actor)[1] == 0


def test_the_name_and_hypothesis_outlast_a_change_of_parent(app, actor, endpoint):
    parent = evaluate(actor, endpoint, echo_tests(2))
    at = fill(app("execute"), {"Name": "Second", "Hypothesis": "It helps.", "Start from": parent.id})
    press(at, EXECUTE)
    made = runs.get_run(actor, "Second").run
    assert (made.parent_id, made.hypothesis.expected) == (parent.id, "It helps.")


def test_one_test_at_once_is_taken_and_a_number_out_of_range_starts_nothing(app, actor, shop):
    set_metrics(actor, "parcels", ["contains"])
    at = unfold(app("execute"), "Advanced")
    for label, bad in {"Tests at once": 5000, "Repeats": 0, "Sample size": 0}.items():
        assert f"{label} must be" in words(press(fill(at, {label: bad}), EXECUTE))
        fill(at, {label: 1})
    assert runs.list_runs(actor)[1] == 0
    press(at, EXECUTE)
    assert runs.get_run(actor, "latest").snapshot.concurrency == 1


@pytest.mark.parametrize("typing", [{}, {"Name": "Mine"}, {"System prompt": "Be brief."}])
def test_a_larger_version_that_arrives_meanwhile_is_asked_about(app, actor, shop, typing):
    set_metrics(actor, "parcels", ["contains"])
    at = app("execute")
    assert "4 calls" in words(at)
    import_tests(actor, echo_tests(20), name="parcels")
    said = words(press(fill(at, typing), EXECUTE))
    assert "changed while this form was open" in said and "20 calls" in said
    assert runs.list_runs(actor)[1] == 0
    press(at, EXECUTE)
    assert runs.get_run(actor, "latest").run.tests == 20


@pytest.mark.parametrize(
    ("body", "typed", "message"),
    [({"q": "{{ input }}", "in": "{{ town }}"}, {}, "'town'"), ({"q": "{{ input }}"}, {"Stream": True}, "stream")],
)
def test_what_the_request_body_cannot_honour_is_refused_in_the_preview(app, actor, endpoint, body, typed, message):
    save_endpoint(actor, "own", "Shop", {"preset": "http", "url": endpoint.url, "body": body})
    import_tests(actor, echo_tests(2), name="parcels")
    set_metrics(actor, "parcels", ["contains"])
    at = fill(unfold(app("execute"), "Advanced"), typed)
    [refusal] = [line for line in words(at).splitlines() if ":material/error:" in line]
    assert message in refusal
    press(at, EXECUTE)
    assert runs.list_runs(actor)[1] == 0


def test_an_inherited_simulated_user_can_be_removed(app, actor, shop, endpoint):
    parent = evaluate(
        actor, endpoint, [{"turns": ["Hi", "Bye"]}], metrics=["no_leaks"], simulated_user={"endpoint": "bot"}
    )
    at = app("execute", parent=parent.id)
    assert field(at, "Simulated user").value == "bot"
    press(fill(at, {"Simulated user": None}), EXECUTE)
    child = runs.get_run(actor, "latest")
    assert (child.run.parent_id, child.snapshot.simulated_user) == (parent.id, None)
