import pytest
from hypothesis import given
from hypothesis import strategies as st

from branchmark.actions import runs
from branchmark.actions.behaviors import save_behavior
from branchmark.actions.endpoints import delete_endpoint, save_endpoint
from branchmark.actions.testsets import import_tests, set_metrics
from branchmark.errors import BadInput
from branchmark.model.metric import MetricDef
from pages.widgets.execute.execute_fields import pairs_text, read_pairs
from tests.support.reading import (
    buttons,
    field,
    fill,
    press,
    table,
    unfold,
    words,
)
from tests.support.runs import echo_tests, evaluate, run_spec

EXECUTE = "Execute Test Set"
TOOL = {"type": "function", "function": {"name": "find", "parameters": {"type": "object"}}}

scalars = st.booleans() | st.integers(-(2**53), 2**53) | st.floats(allow_nan=False, allow_infinity=False) | st.text()
lookalikes = st.sampled_from(["42", "1.10", "true", "True", "None", "null", "NaN", "[1", '"', "", " a", "a = b"])


@given(st.dictionaries(st.from_regex(r"\w+", fullmatch=True), scalars | lookalikes | st.lists(scalars)), st.booleans())
def test_values_come_back_from_their_text_unchanged(values, exact):
    assert repr(read_pairs(pairs_text(values, exact=exact), exact=exact)) == repr(values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("temperature: 0.2", "line 1: write 'temperature: 0.2' as name = value"),
        ("a = 1\n\na = 2", "line 3: 'a' is given twice"),
        ("stop = ['x']", "is not JSON"),
        ("top_p =", "as name = value"),
    ],
)
def test_a_line_that_cannot_be_read_is_named(text, message):
    with pytest.raises(BadInput, match=message):
        read_pairs(text, exact=False)


def test_every_field_reaches_the_run(app, actor, shop):
    import_tests(actor, [test | {"behavior": "Finds", "city": "Oslo"} for test in echo_tests(6)], name="parcels")
    set_metrics(actor, "parcels", ["contains", "similarity"])
    values = {
        "Model": "big",
        "System prompt": "Be kind.",
        "Parameters": 'temperature = 0.5\nstop = ["END"]',
        "Recorded settings": "index = 1.10",
        "Prompt template": "{{ city }}: {{ prompt }}",
        "Tools": '{"type": "function", "function": {"name": "find", "parameters": {"type": "object"}}}',
        "Repeats": 3,
        "Stream": True,
        "Only these behaviors": ["Finds"],
        "Sample size": 4,
        "Sample seed": "7",
        "Score by": "similarity",
        "Name": "Everything",
        "Hypothesis": "Kindness helps.",
    }
    at = fill(unfold(app("execute"), "Advanced"), {"Execution Mode": "Sequential"})
    for label, value in values.items():
        field(at, label).set_value(value)
    field(at.run(), "Its lever").set_value("recipe")
    assert "**4 tests** · 12 calls" in words(at.run())
    press(at, EXECUTE)

    made = runs.get_run(actor, "Everything")
    assert (made.run.status, made.run.parent_id, made.run.hypothesis.lever) == ("queued", None, "recipe")
    assert made.snapshot.model_dump(exclude={"test_set", "endpoint", "metrics"}, exclude_defaults=True) == {
        "model": "big",
        "system_prompt": "Be kind.",
        "params": {"temperature": 0.5, "stop": ["END"]},
        "settings": {"index": "1.10"},
        "concurrency": 1,
        "prompt_template": "{{ city }}: {{ prompt }}",
        "tools": [TOOL],
        "repeats": 3,
        "stream": True,
        "filter": {"behaviors": ["Finds"]},
        "sample": {"size": 4, "seed": 7},
    }
    assert (made.snapshot.metrics.source, made.snapshot.metrics.score_by) == ("test_set", "similarity")


def test_an_untouched_form_repeats_its_parent_and_a_cleared_field_is_not_inherited(app, actor, endpoint):
    parent = evaluate(
        actor,
        endpoint,
        echo_tests(6),
        system_prompt=" Two\r\nlines ",
        prompt_template="Q: {{ prompt }}",
        params={"seed": "42", "a=b": {"deep": [1.0]}},
        settings={"index": 1.1},
        tools=[TOOL],
        metrics=["regex:^echo", MetricDef(name="close", kind="similarity")],
        score_by="close",
        filter={"contains": "parcel"},
        sample={"size": 5, "seed": 2**60},
        repeats=2,
        concurrency=3,
    )
    before = runs.get_run(actor, parent.id).snapshot
    assert (
        "the parent's concurrency, prompt template, tools, repeats, filter, sample"
        in app("execute", parent=parent.id).expander[0].label
    )
    for opened in (False, True):
        at = app("execute", parent=parent.id)
        assert "No settings changed" in words(unfold(at, "Advanced") if opened else at)
        press(at, EXECUTE)
        child = runs.get_run(actor, "latest")
        assert (child.run.parent_id, child.run.source, child.snapshot) == (parent.id, "clone", before)

    at = unfold(app("execute", parent=parent.id), "Advanced")
    press(fill(at, {"System prompt": "", "Parameters": "", "Sample size": None}), EXECUTE)
    cleared = before.model_copy(update={"system_prompt": None, "params": {}, "sample": None})
    assert runs.get_run(actor, "latest").snapshot == cleared


def test_only_the_chosen_projects_endpoints_are_offered(app, actor, shop, endpoint):
    save_endpoint(actor, "search", "Website", {"url": endpoint.url, "model": "m"})
    at = app("execute")
    assert field(at, "Endpoint").options == ["bot"]
    assert field(fill(at, {"Project": "Website"}), "Endpoint").options == ["search"]


def test_a_deleted_endpoint_is_never_swapped_for_another_in_silence(app, actor, shop, endpoint):
    save_endpoint(actor, "old", "Shop", {"url": endpoint.url, "model": "m"})
    parent = run_spec(actor, tests="parcels", endpoint="old", metrics=["contains"])
    delete_endpoint(actor, "old")
    at = press(app("execute", parent=parent.id), EXECUTE)
    assert "The parent's endpoint, old, has been deleted" in words(at)

    save_endpoint(actor, "new", "Shop", {"url": endpoint.url, "model": "m"})
    set_metrics(actor, "parcels", ["contains"])
    at = fill(app("execute"), {"Endpoint": "new"})
    delete_endpoint(actor, "new")
    assert "Choose an endpoint" in words(press(at, EXECUTE))
    assert runs.list_runs(actor)[1] == 1


def test_what_the_form_shows_is_executed_though_a_colleague_adds_an_earlier_choice(app, actor, shop, endpoint):
    set_metrics(actor, "parcels", ["contains"])
    at = app("execute")
    import_tests(actor, echo_tests(1), name="a first")
    save_endpoint(actor, "a bot", "A project", {"url": endpoint.url, "model": "m"})
    press(at, EXECUTE)
    made = runs.get_run(actor, "latest").run
    assert (made.test_set, made.endpoint) == ("parcels", "bot")


def test_preflight_says_which_tests_have_no_metric_and_offers_to_leave_them_out(app, actor, shop):
    tests = [*(test | {"behavior": "Finds"} for test in echo_tests(3)), {"prompt": "Hello?", "behavior": "Greets"}]
    import_tests(actor, tests, name="parcels")
    save_behavior(actor, "Finds", ["contains"], ref="Finds")
    at = press(app("execute"), EXECUTE)
    assert field(at, "Metrics Source").value == "behavior"
    assert "No metric applies to 1 test" in words(at)
    assert table(at)["Test"] == ["Hello?"]
    assert runs.list_runs(actor)[1] == 0

    press(fill(at, {"Leave out 1 test": True}), EXECUTE)
    assert runs.get_run(actor, "latest").run.tests == 3


def test_a_lower_metrics_source_can_be_chosen(app, actor, shop):
    import_tests(actor, [test | {"behavior": "Finds"} for test in echo_tests(3)], name="parcels")
    save_behavior(actor, "Finds", ["contains"], ref="Finds")
    set_metrics(actor, "parcels", ["exact_match"])
    at = app("execute")
    assert field(at, "Metrics Source").value == "test_set"
    press(fill(at, {"Metrics Source": "behavior"}), EXECUTE)
    assert [metric.name for metric in runs.get_run(actor, "latest").snapshot.metrics.definitions] == ["contains"]


def test_bad_input_is_named_keeps_what_was_typed_and_starts_nothing(app, actor, shop):
    set_metrics(actor, "parcels", ["contains"])
    at = fill(unfold(app("execute"), "Advanced"), {"System prompt": "Keep me."})
    for label, bad, message in [
        ("Parameters", "top_p 1", "Parameters, line 1"),
        ("Tools", "[{]", "Tools, line 1"),
        ("Tools", "[1]", "tools.0"),
        ("Prompt template", "{{ town }}", "The prompt template uses 'town'"),
        ("Only inputs that contain", "zebra", "has no tests to run"),
    ]:
        field(at, label).set_value(bad)
        assert message in words(press(at, EXECUTE))
        field(at, label).set_value("")
    assert field(at, "System prompt").value == "Keep me."
    assert runs.list_runs(actor)[1] == 0


def test_a_column_of_outputs_needs_no_endpoint(app, actor):
    import_tests(actor, [{"prompt": "2+2?", "expected": "4", "output": "4"}], name="logs", keep=["output"])
    set_metrics(actor, "logs", ["contains"])
    at = app("execute")
    assert field(at, "Outputs come from").value == "A column of the tests"
    assert "no call to the endpoint" in words(at)
    press(at, EXECUTE)
    assert runs.get_run(actor, "latest").snapshot.output_column == "output"


def test_a_goal_needs_a_simulated_user(app, actor, shop):
    import_tests(actor, [{"goal": "Get a refund.", "max_turns": 3}], name="talks")
    set_metrics(actor, "talks", ["no_leaks"])
    at = app("execute", tests="talks")
    assert "Choose a simulated user" in words(at)
    assert "up to 3 calls" in words(fill(at, {"Simulated user": "bot"}))
    press(at, EXECUTE)
    assert runs.get_run(actor, "latest").snapshot.simulated_user.endpoint == "bot"


def test_without_tests_or_as_a_viewer_the_page_says_what_to_do(app):
    assert "Upload a CSV" in words(app("execute"))
    viewer = app("execute", role="viewer")
    assert "Ask a colleague for an editor link" in words(viewer)
    assert buttons(viewer) == []


def test_a_simulated_test_can_be_judged_on_its_goal_without_leaving_the_form(app, actor, shop):
    import_tests(actor, [{"goal": "Get a refund"}], name="refunds")
    at = fill(app("execute"), {"Test set": "refunds", "Simulated user": "bot"})
    assert field(at, "Score this run with").options[0] == "goal_achievement: bot judges if the goal was reached."
    press(fill(at, {"Score this run with": "goal_achievement:bot"}), EXECUTE)
    snapshot = runs.get_run(actor, "latest").snapshot
    assert [metric.name for metric in snapshot.metrics.definitions] == ["goal_achievement"]
    assert list(snapshot.helpers) == ["bot"]
