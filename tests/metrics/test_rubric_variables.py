"""A metric that reads a test's variable: a rubric's placeholder, or a function's parameter."""

import pytest

import branchmark
from branchmark.actions.metrics import save_metric
from branchmark.errors import BadInput
from branchmark.metrics.definitions import define
from branchmark.metrics.judging import as_plain_rubric, rubric_template
from tests.metrics.test_pages import add_judge, click

TESTS = [{"id": "a", "prompt": "Hi", "criteria": "Is polite"}, {"id": "b", "prompt": "Bye", "criteria": "Is brief"}]


@pytest.fixture
def judge(endpoint):
    endpoint.answer = lambda body: '{"reason": "r", "category": "yes"}'

    def run(tests, rubric="Meets this: {{ criteria }}", **options):
        return branchmark.evaluate(
            None,
            [{"output": "Hello {{ criteria }} {{ 7 * 7 }}", **test} for test in tests],
            output_column="output",
            metrics=[{"kind": "categorical_judge", "rubric": rubric}, "length:100"],
            helpers={"judge": {"url": endpoint.url, "model": "grader"}},
            concurrency=1,
            **options,
        )

    return run


def test_the_judge_gets_each_tests_variable_and_nothing_else_is_rendered(judge, endpoint):
    assert judge([TESTS[0], {**TESTS[1], "criteria": "Says {{ prompt }}"}]).passed == 2
    first, second = (body["messages"][0]["content"] for body in endpoint.bodies)
    assert "Meets this: Is polite\n" in first and "Meets this: Says {{ prompt }}\n" in second
    assert "Hello {{ criteria }} {{ 7 * 7 }}" in first


@pytest.mark.parametrize("lacking", [{}, {"criteria": " "}, {"criteria": None}])
def test_a_test_without_the_variable_refuses_the_run_though_another_metric_applies(judge, endpoint, lacking):
    with pytest.raises(BadInput, match="uses 'criteria', which test c lacks"):
        judge([*TESTS, {"id": "c", "prompt": "Hm", **lacking}])
    assert not endpoint.bodies


def test_runs_are_scored_alike_only_where_the_variable_is_the_same(judge):
    first = judge(TESTS)
    assert judge([test | {"output": "Other", "note": "unread"} for test in TESTS], parent=first).edge.comparable
    assert not judge([TESTS[0], TESTS[1] | {"criteria": "Anything goes"}], parent=first).edge.comparable


@pytest.mark.parametrize(
    "metric", [lambda output, limit: len(output) < limit, lambda output, vars: len(output) < vars["limit"]]
)
def test_so_it_is_with_a_variable_that_a_function_reads(metric):
    def run(output, limit, parent=None):
        tests = [{"prompt": "Hi", "output": output, "limit": limit}]
        return branchmark.evaluate(None, tests, output_column="output", metrics=[metric], parent=parent)

    first = run("Hello", 3)
    assert run("Hi", 3, first).edge.delta == 1
    assert not run("Hello", 30, first).edge.comparable


def test_other_braces_stay_text(judge, endpoint):
    judge(TESTS[:1], rubric='Is like {{"a": 1}}')
    assert 'Is like {{"a": 1}}' in endpoint.bodies[0]["messages"][0]["content"]
    text = "Has no {{ name }}, {{{ x }}}, {% endraw %} or {# note"
    assert rubric_template(as_plain_rubric(text)).render({}) == text


@pytest.mark.parametrize(("rubric", "message"), [("{{ output }}", "shown the output"), ("{{ a }", "rubric, line 1")])
def test_a_rubric_that_cannot_be_filled_in_is_refused(rubric, message):
    with pytest.raises(BadInput, match=message):
        define("j", "numeric_judge", rubric=rubric)


def test_the_form_asks_for_the_rubrics_variables(actor, app, endpoint):
    endpoint.answer = lambda body: '{"reason": "r", "category": "yes"}'
    add_judge(actor, endpoint)
    save_metric(actor, define("fits", "categorical_judge", rubric="Meets {{ criteria }} on {{ prompt }}"))
    at = app("metrics", metric="fits")
    at.text_area(key="try.prompt").set_value("Hi")
    at.text_area(key="try.output").set_value("Hello")
    at.text_input(key="try.variable.criteria").set_value("politeness")
    click(at, "Try it")
    assert "Meets politeness on Hi" in endpoint.prompts[0]
