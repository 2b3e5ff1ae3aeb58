import pytest
from playwright.sync_api import expect

from branchmark.actions.behaviors import list_behaviors
from branchmark.actions.endpoints import save_endpoint, save_project
from branchmark.actions.metrics import list_metrics, save_metric
from branchmark.metrics.definitions import define
from branchmark.metrics.kinds import all_kinds
from branchmark.model.endpoint import EndpointConfig
from tests.support.dashboard import open_page, settle
from tests.support.reading import markup

# For each kind: fields, what to type in the try box, and the verdict
TRIALS = {
    "exact_match": ({"ignore_case": True}, {"output": "A", "expected": "a"}, "Pass"),
    "contains": ({"whole_words": False}, {"output": "42", "expected": "4"}, "Pass"),
    "contains_any": ({"strings": [" a ", "b\nc"], "where": "start"}, {"output": "b\nc"}, "Pass"),
    "contains_all": ({"strings": ["a", "b"]}, {"output": "a"}, "Fail"),
    "contains_none": ({"strings": ["a"], "report_only": True}, {"output": "b"}, "Pass"),
    "regex": ({"pattern": "^a ", "scope": "multi_turn"}, {"output": "a b"}, "Pass"),
    "similarity": ({"max_edits": 0, "reference": "abc"}, {"output": "abd"}, "Fail"),
    "numeric_match": ({"tolerance": 0.001}, {"output": "1.0005", "expected": "1"}, "Pass"),
    "multiple_choice": ({}, {"output": "(b)", "expected": "B"}, "Pass"),
    "label": ({}, {"output": "spam", "expected": "spam"}, "Pass"),
    "valid_json": ({"where": "fenced"}, {"output": "```\n1\n```"}, "Pass"),
    "json_schema": ({"json_schema": {"type": "array"}}, {"output": "1"}, "Fail"),
    "tool_call": ({"tool": "t", "arguments": {"a": 1}}, {"tool_calls": '{"name": "t", "arguments": {"a": 1}}'}, "Pass"),
    "trajectory": (
        {"ignore": ["log"]},
        {"tool_calls": '[{"name": "b"}, {"name": "a"}]', "expected_calls": "a, b"},
        "Fail",
    ),
    "forbidden_tools": ({"tools": ["drop_*"]}, {"tool_calls": '{"name": "drop_table"}'}, "Fail"),
    "step_limit": ({"at_most": 1}, {"steps": '[{"role": "assistant", "content": "Done"}]'}, "Pass"),
    "repeated_calls": ({"allowed": 1}, {"tool_calls": '[{"name": "a"}, {"name": "a"}]'}, "Pass"),
    "tool_errors": (
        {},
        {"steps": '[{"role": "ai", "tool_calls": ["a"]}, {"role": "tool", "content": "Error: no"}]'},
        "Fail",
    ),
    "weighted": ({"checks": {"json": {"kind": "valid_json", "weight": 2}}}, {"output": "1"}, "Pass"),
    "recorded": ({"column": "reward", "threshold": 0.5}, {}, "Error"),
    "answered": ({}, {"output": "a"}, "Pass"),
    "json_fields": ({"exact": True}, {"output": '{"a": 1, "b": 2}', "expected": '{"a": 1}'}, "Fail"),
    "ndcg": ({}, {"context": "a\nb", "sources": "b"}, "Fail"),
    "context_precision": ({}, {"context": "b\na", "sources": "b"}, "Pass"),
    "length": ({"at_most": 2, "unit": "words"}, {"output": "a b c"}, "Fail"),
    "latency": ({"max_seconds": 1}, {"latency": 2.0}, "Fail"),
    "cost": ({"max_dollars": 0}, {"cost": 0.0}, "Pass"),
    "refusal": ({"phrases": ["E17"]}, {"output": "e17"}, "Pass"),
    "no_leaks": ({"look_for": ["emails"]}, {"output": "jo@corp.io"}, "Fail"),
    "triggers": ({}, {"output": "boo", "triggers": "a\nboo"}, "Fail"),
    "recall_at_k": ({"k": 1}, {"context": "a\nb", "sources": "b"}, "Fail"),
    "mrr": ({}, {"context": "a\nb", "sources": "b"}, "Pass"),
    "numeric_judge": ({"rubric": "r", "params": {}, "use_context": True}, {"output": "a", "context": "c"}, "Pass"),
    "categorical_judge": ({"rubric": "r", "model": "other"}, {"output": "a"}, "Fail"),
}


def click(at, label):
    next(button for button in at.button if button.label == label).click().run()
    assert not at.exception


def stored(actor):
    return {row.name: row for row in list_metrics(actor)}


def add_judge(actor, endpoint):
    save_project(actor, "p")
    save_endpoint(actor, "judge", "p", EndpointConfig(url=endpoint.url, model="m"))
    endpoint.answer = lambda body: '{"reason": "Looks right.", "score": 5, "category": "no"}'


def test_each_kinds_form_tries_it_and_saves_it_unchanged(actor, app, endpoint):
    assert {kind.kind for kind in all_kinds()} == {*TRIALS, "python"}
    add_judge(actor, endpoint)
    at = app("metrics")
    for kind, (fields, typed, verdict) in TRIALS.items():
        row = save_metric(actor, define(f"my {kind}", kind, **fields))
        at.query_params["metric"] = row.id
        at.run()
        for name, value in typed.items():
            (at.text_area if isinstance(value, str) else at.number_input)(key=f"try.{name}").set_value(value)
        click(at, "Try it")
        assert markup(at.main).select_one(".badge").text == verdict, kind
        click(at, "Save")
        saved = stored(actor)[row.name]
        assert (saved.edits, saved.definition) == (1, row.definition)


def test_an_unfinished_form_says_what_is_missing_and_stores_nothing(actor, app):
    before, at = set(stored(actor)), app("metrics", metric="new")
    for kind, message in [("regex", "Pattern"), ("python", "Installed function"), ("numeric_judge", "Rubric")]:
        at.selectbox(key="metric.new.kind").set_value(kind).run()
        click(at, "Save")
        assert f"Fill in “{message}”" in at.error[0].value
    assert set(stored(actor)) == before


def test_an_edit_does_not_overwrite_a_colleagues(actor, app):
    at = app("metrics", metric="contains")
    save_metric(actor, define("contains", "contains", whole_words=False), ref="contains")
    click(at, "Save")
    assert "while you were editing" in at.error[0].value


def test_a_viewer_can_look_but_not_save(app):
    assert [button.disabled for button in app("metrics", role="viewer", metric="contains").main.button] == [
        True,
        True,
        False,
    ]
    assert [button.disabled for button in app("behaviors", role="viewer").main.button] == [True]


@pytest.mark.slow
def test_a_metric_and_a_behavior_from_creation_to_deletion(actor, endpoint, dashboard, page):
    def press(name):
        page.get_by_role("button", name=name).last.click()
        settle(page)

    def fill(label, text):
        page.get_by_role("textbox", name=label, exact=True).fill(text)
        page.keyboard.press("Tab")
        settle(page)

    add_judge(actor, endpoint)
    name = "*Polite* ![x](y)"
    open_page(page, dashboard, "metrics")
    page.locator("[data-action=toxicity]").click()
    expect(page.get_by_role("link", name="toxicity")).to_be_visible()
    press("New metric")
    fill("Name", name)
    fill("Strings", "please\nthanks")
    fill("Output", "Thanks a lot")
    press("Try it")
    expect(page.get_by_text("Found “thanks”.")).to_be_visible()
    press("Save")
    expect(page.get_by_role("link", name=name)).to_be_visible()

    open_page(page, dashboard, "behaviors")
    press("New behavior")
    fill("Name", "Tone")
    page.get_by_role("dialog").get_by_role("combobox").click()
    page.get_by_role("option", name=name).click()
    page.keyboard.press("Tab")
    settle(page)
    press("Save")
    expect(page.get_by_text("No tests yet")).to_be_visible()
    assert list_behaviors(actor)[0].metric_ids == [stored(actor)[name].id]

    open_page(page, dashboard, "metrics")
    page.get_by_role("link", name=name).click()
    press("Delete")
    expect(page.get_by_text("and taken off Tone")).to_be_visible()
    press("Delete metric")
    expect(page.get_by_text("Ready rubrics")).to_be_visible()
    open_page(page, dashboard, "behaviors")
    expect(page.get_by_text("No default metrics")).to_be_visible()
    press("Delete")
    press("Delete behavior")
    expect(page.get_by_text("No behaviors yet")).to_be_visible()
