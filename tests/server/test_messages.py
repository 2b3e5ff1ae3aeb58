"""Pages explain a problem in their own words, and offer a way on."""

import ast
import re
from pathlib import Path

import pytest

import branchmark
from branchmark.actions import plans, sessions
from branchmark.actions.endpoints import save_project
from branchmark.actions.links import create_link
from branchmark.actions.testsets import create_test_set
from branchmark.errors import BadInput
from pages.widgets.elements.text import message
from tests.support.reading import links, words
from tests.support.runs import echo_tests, evaluate

CORE = Path(branchmark.__file__).parent


def test_an_empty_name_is_called_that(actor):
    for save in (
        lambda name: create_link(actor, name, "viewer"),
        lambda name: create_test_set(actor, name, "single_turn"),
        lambda name: save_project(actor, name),
    ):
        with pytest.raises(BadInput, match="name: it cannot be empty"):
            save("  ")
        with pytest.raises(BadInput, match="name: it can have at most 200 characters"):
            save("n" * 201)


@pytest.mark.parametrize(
    ("stem", "parameter", "noun"),
    [
        ("review", "run", "run"),
        ("compare", "child", "run"),
        ("execute", "parent", "run"),
        ("test_set", "set", "test set"),
        ("plans", "plan", "plan"),
        ("sessions", "session", "agent session"),
    ],
)
def test_a_link_to_something_deleted_shows_no_id_and_leads_on(app, stem, parameter, noun):
    at = app(stem, **{parameter: "0123456789ab"})
    assert f"There is no such {noun}" in words(at) and "0123456789ab" not in words(at)
    assert f"See all {noun}s" in links(at)


def test_options_are_left_out_of_a_message():
    assert message("Choose one (--map prompt=Text (long)), or two (or three).") == "Choose one, or two (or three)."


def texts(node):
    """The string literals, other than docstrings, with a letter for each value that is filled in."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "X" for part in node.values)
    elif isinstance(node, ast.Constant):
        yield str(node.value)
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from texts(child)


def test_no_message_about_a_file_of_tests_or_an_endpoint_shows_an_option_on_a_page():
    files = [file for folder in ("testsets", "endpoints") for file in (CORE / folder).rglob("*.py")]
    said = [text for file in files for text in texts(ast.parse(file.read_text()))]
    with_options = [text for text in said if re.search(r"[ (`]--[a-z]", text)]
    assert len(with_options) > 10
    assert [text for text in with_options if "--" in message(text).replace(":red[]", "")] == []


def test_a_sessions_step_says_what_it_planned(actor, app, endpoint):
    parent = evaluate(actor, endpoint, echo_tests(1), name="first")
    step = sessions.begin_step(actor, "s1", "Tuning", "Try a prompt")
    agent = sessions.in_step(sessions.as_agent(actor, "bot"), step.step_token)
    draft = plans.draft_plan(agent, {"system_prompt": "Be brief."}, parent=parent.id, hypothesis="Short is right.")
    plan = plans.create_plan(agent, draft)
    said = words(app("sessions", session="s1"))
    assert "Planned a change to “first”" in said and "system prompt" in said and "Short is right." in said
    plans.delete_plan(actor, plan.id)
    assert "Planned" not in words(app("sessions", session="s1"))
