"""What a run spec comes to, and what is refused before anything is paid for."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from branchmark.actions import launch, runs
from branchmark.actions.behaviors import save_behavior
from branchmark.actions.metrics import delete_metric, save_metric
from branchmark.actions.testsets import import_tests, set_metrics
from branchmark.errors import BadInput
from branchmark.execution import preflight
from branchmark.execution.inherit import inherit
from branchmark.execution.selection import narrow
from branchmark.metrics.promptfoo import check_from_assertion
from branchmark.model.metric import MetricDef
from branchmark.model.spec import RunSpec, Sample, TestFilter
from branchmark.model.test import Test
from branchmark.testsets.versions import tests_at as read_tests
from tests.support.runs import all_results, echo_tests, evaluate, run_spec

PARENT = RunSpec(
    tests="tests",
    endpoint="bot",
    model="m",
    system_prompt="Be brief.",
    params={"temperature": 1, "seed": 3},
    metrics=["contains"],
    metrics_source="custom",
    name="parent",
    tags=["main"],
    hypothesis="It helps.",
)


def test_a_child_inherits_what_it_does_not_give():
    child = inherit(RunSpec(params={"temperature": 0, "seed": None}, system_prompt=None), PARENT)
    assert (child.model, child.metrics, child.params, child.system_prompt) == (
        "m",
        ["contains"],
        {"temperature": 0},
        None,
    )
    assert (child.name, child.tags, child.hypothesis) == (None, [], None)
    assert inherit(RunSpec(output_column="out"), PARENT).endpoint is None
    assert inherit(RunSpec(metrics_source="behavior"), PARENT).metrics == []
    assert inherit(RunSpec(metrics_source="custom"), PARENT).metrics == ["contains"]
    assert inherit(RunSpec(inherit=False), PARENT).model is None


def test_metrics_come_from_the_highest_level_that_has_some(actor, endpoint):
    import_tests(actor, [{**test, "behavior": "ab"[n % 2]} for n, test in enumerate(echo_tests(3))], name="tests")
    save_behavior(actor, "a", ["contains"], ref="a")
    save_behavior(actor, "b", ["numeric_match", "contains"], ref="b")

    def scored_by(**spec):
        seen = launch.preview(actor, RunSpec(tests="tests", endpoint={"url": endpoint.url}, model="m", **spec))
        return seen.snapshot.metrics.source, [tuple(group) for group in seen.scored_by]

    by_behavior = ("behavior", [(("contains",), 2, ["a"]), (("numeric_match", "contains"), 1, ["b"])])
    assert scored_by() == by_behavior
    set_metrics(actor, "tests", ["exact_match"])
    assert scored_by() == ("test_set", [(("exact_match",), 3, ["a", "b"])])
    assert scored_by(metrics=["contains"]) == ("custom", [(("contains",), 3, ["a", "b"])])
    assert scored_by(metrics_source="behavior") == by_behavior
    assert scored_by(behavior_metrics={"a": ["contains"], "b": ["numeric_match", "contains"]}) == by_behavior
    assert endpoint.bodies == []


def test_a_test_that_no_metric_applies_to_is_named_and_can_be_left_out(actor, endpoint):
    rows = [*echo_tests(2), {"id": "open", "prompt": "Tell a joke.", "expected": ""}]
    with pytest.raises(BadInput, match=r"(?s)1 test:.*open \(Tell a joke.\).*expected.*--skip-unscorable"):
        evaluate(actor, endpoint, rows)
    assert (runs.list_runs(actor)[1], endpoint.bodies) == (0, [])
    assert evaluate(actor, endpoint, skip_unscorable=True).total == 2


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        ({"tests": None}, "which tests"),
        ({"tests": "test"}, "Did you mean 'tests'"),
        ({"endpoint": None}, "what gives the outputs"),
        ({"output_column": "city"}, "not both"),
        ({"endpoint": None, "output_column": "out"}, "no spare column 'out'.*'city'"),
        ({"endpoint": None, "output_column": "city", "repeats": 2}, "cannot be repeated"),
        ({"prompt_template": "{{ town }}"}, "uses 'town'.*It has: prompt, city"),
        ({"prompt_template": "{{ city"}, "template"),
        ({"filter": {"behaviors": ["none"]}}, "no tests to run after the filter"),
        ({"score_by": "contains"}, "only passes or fails"),
        ({"parent": "nobody"}, "no run 'nobody'"),
        ({"endpoint": {"url": "http://127.0.0.1:9/v1", "api_key_env": "UNSET_KEY"}}, "UNSET_KEY"),
    ],
)
def test_a_spec_that_could_not_run_is_refused_and_stores_nothing(actor, endpoint, spec, problem):
    import_tests(actor, [{"prompt": "Weather?", "expected": "sun", "city": "Oslo"}], name="tests")
    with pytest.raises(BadInput, match=problem):
        run_spec(
            actor, **{"tests": "tests", "endpoint": {"url": endpoint.url}, "model": "m", "metrics": ["contains"]} | spec
        )
    assert (runs.list_runs(actor)[1], endpoint.bodies) == (0, [])


def test_only_this_machines_user_can_send_an_environment_variable(actor, endpoint, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-planted")
    import_tests(actor, echo_tests(1), name="tests")
    keyed = {"url": endpoint.url, "api_key_env": "MY_KEY"}
    run = run_spec(actor, tests="tests", endpoint=keyed, model="m", metrics=["contains"])
    assert endpoint.headers[0]["Authorization"] == "Bearer sk-planted"
    for who in (replace(actor, local=False), actor):
        with pytest.raises(BadInput, match="MY_KEY"):
            launch.rerun(who, run.id)
    spec = {"tests": "tests", "endpoint": {"url": endpoint.url}, "model": "m", "metrics": ["contains"]}
    with pytest.raises(BadInput, match="key of 'judge' from a variable"):  # unused, but left for a child to call
        launch.launch(replace(actor, local=False), RunSpec(**spec, helpers={"judge": keyed}))


def test_a_template_takes_variables_whose_text_stays_text(actor, endpoint):
    rows = [{"city": "{{ 7 * 7 }}", "expected": "7 * 7"}]
    import_tests(actor, rows, name="tests", keep=["city"])
    with pytest.raises(BadInput, match=r"Give a prompt template, such as \{\{ city \}\}"):
        evaluate(actor, endpoint)
    assert evaluate(actor, endpoint, prompt_template="Weather in {{ city }}?").passed == 1
    assert endpoint.prompts == ["Weather in {{ 7 * 7 }}?"]


def test_a_child_finds_a_renamed_metric_and_keeps_a_deleted_one(actor, endpoint):
    save_metric(actor, MetricDef(name="has it", kind="contains"))
    first = evaluate(actor, endpoint, echo_tests(1), metrics=["has it"])
    save_metric(actor, MetricDef(name="holds it", kind="contains"), ref="has it")
    for name in ("holds it", "has it"):
        child = evaluate(actor, endpoint, parent=first.id)
        assert [metric.name for result in all_results(actor, child.id) for metric in result.metrics] == [name]
        assert child.edge.comparable
        if name == "holds it":
            delete_metric(actor, name)


@given(st.lists(st.integers(0, 30), max_size=40), st.integers(1, 20), st.integers(0, 5), st.randoms())
def test_a_sample_depends_on_the_inputs_alone_and_keeps_duplicates_together(numbers, size, seed, random):
    def sampled(numbers):
        tests = list(enumerate(Test(prompt=f"q{number}") for number in numbers))
        return sorted(test.prompt for _, test in narrow(lambda: tests, TestFilter(), Sample(size=size, seed=seed)))

    chosen = sampled(numbers)
    assert chosen == sampled(random.sample(numbers, len(numbers)))
    assert len(chosen) >= min(size, len(numbers))
    assert len(set(chosen)) <= size
    assert all(chosen.count(prompt) == numbers.count(int(prompt[1:])) for prompt in chosen)


def test_the_same_tests_are_read_once_for_any_number_of_settings(actor, endpoint, monkeypatch):
    reads = []
    monkeypatch.setattr(preflight, "tests_at", lambda *where: reads.append(where) or read_tests(*where))

    def tests_in(**spec):
        usual = {"tests": "tests", "endpoint": {"url": endpoint.url}, "model": "m", "metrics": ["contains"]}
        return launch.preview(actor, RunSpec(**usual | spec)).tests

    import_tests(actor, echo_tests(5), name="tests")
    assert [tests_in(), tests_in(model="other"), tests_in(params={"top_k": 3}), len(reads)] == [5, 5, 5, 1]
    assert [tests_in(filter={"contains": "1003"}), tests_in(sample={"size": 2})] == [1, 2]
    assert tests_in(prompt_template="Say {{ prompt }}") == 5
    with pytest.raises(BadInput, match="uses 'tone'"):
        tests_in(prompt_template="{{ tone }}")
    import_tests(actor, echo_tests(6), name="tests")
    assert tests_in() == 6


def test_each_preview_finds_the_judges_that_only_a_test_names(actor, endpoint):
    import_tests(actor, [Test(prompt="q", checks=(check_from_assertion("llm-rubric:Is kind"),))], name="tests")
    for model in ("first", "second"):
        helpers = {"judge": {"url": endpoint.url, "model": model}}
        spec = RunSpec(tests="tests", endpoint={"url": endpoint.url}, model="m", helpers=helpers)
        assert launch.preview(actor, spec).snapshot.helpers["judge"].config.model == model
