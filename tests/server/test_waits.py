"""What a page shows while the user waits."""

import pkgutil
import re
from contextlib import contextmanager
from datetime import timedelta

import pytest
import streamlit as st

from branchmark.actions import tracking
from branchmark.actions.launch import launch
from branchmark.actions.testsets import import_tests
from branchmark.model.base import now
from branchmark.model.spec import RunSpec
from pages.widgets.runs import run_summary
from tests.support.dashboard import wait_for
from tests.support.reading import fill, press, words
from tests.support.runs import run_outputs


@pytest.fixture
def first(actor):
    """A run, whose test set has got a second version since."""
    run = run_outputs(actor, [{"id": "t", "prompt": "2+2?", "expected": "4", "output": "4"}], name="first")
    import_tests(actor, [{"id": "t", "prompt": "2+2?", "expected": "four", "output": "4"}], name="tests")
    return run


@pytest.fixture
def spinning_during(monkeypatch):
    """For a function's dotted name, a list that tells of each call whether a spinner was up."""
    spinner, up = st.spinner, []

    @contextmanager
    def counted(text):
        up.append(text)
        try:
            with spinner(text):
                yield
        finally:
            up.pop()

    def watch(name):
        function, calls = pkgutil.resolve_name(name), []
        monkeypatch.setattr(name, lambda *given, **named: calls.append(bool(up)) or function(*given, **named))
        return calls

    monkeypatch.setattr(st, "spinner", counted)
    return watch


@pytest.mark.parametrize(
    ("read", "stem", "query"),
    [
        ("branchmark.actions.overview.overview", "overview", {}),
        ("branchmark.actions.tree.lineage_of", "run", {"run": "first"}),
        ("branchmark.actions.helped.gains_of", "insights", {}),
        ("pages.widgets.runs.results_list.list_results", "run", {"run": "first", "text": "2"}),
        ("pages.widgets.test_sets.test_list.list_tests", "test_set", {"set": "tests", "search": "2"}),
        ("pages.widgets.tree.tree_follow.follow", "runs", {"set": "tests", "test": "t"}),
    ],
)
def test_a_read_that_grows_with_the_data_has_a_spinner(app, first, spinning_during, read, stem, query):
    calls = spinning_during(read)
    app(stem, **query)
    assert calls == [True]


def test_the_search_for_a_test_to_follow_has_a_spinner(app, first, spinning_during):
    calls, at = spinning_during("pages.widgets.tree.tree_follow.find_tests"), app("runs")
    at.session_state["tree-follow"] = True
    at.run()
    assert calls == [True]


def test_the_export_dialog_checks_the_results_under_a_spinner(app, first, spinning_during):
    calls = spinning_during("pages.widgets.runs.export.fits_a_workbook")
    press(app("run", run="first"), "Export")
    assert calls == [True]


def test_an_uploads_sheets_are_listed_under_a_spinner(app, spinning_during):
    calls = spinning_during("pages.widgets.test_sets.import_tests.list_sheets")
    app("test_sets").file_uploader[0].upload("tests.csv", b"prompt\nHello\n").run()
    assert calls == [True]


def test_a_log_file_is_stored_under_a_bar_that_then_goes(app, monkeypatch):
    html, drawn, bar_was_up = st.html, [], []
    monkeypatch.setattr(st, "html", lambda markup, **more: drawn.append(markup) or html(markup, **more))
    monkeypatch.setattr(tracking, "log_experiments", lambda *_: bar_was_up.append("<progress" in drawn[-1]) or [])
    at = app("adopt", **{"from": "File"})
    at.file_uploader[0].upload("log.jsonl", b'{"key": "a", "metric": "roc_auc", "score": 0.5}').run()
    assert "Logging…" not in words(press(at, "Log experiments"))
    assert bar_was_up == [True]


def test_two_versions_are_compared_once_and_under_a_spinner(app, actor, first, spinning_during):
    calls = spinning_during("pages.widgets.test_sets.test_versions.diff_test_set")
    at = app("test_set", set="tests", tab="Versions")
    assert "1 changed" in words(at.run())
    assert calls == [True]
    fill(at, {"To version": "1"})
    assert "These versions hold the same tests." in words(at)


def test_a_run_is_watched_closely_only_at_its_start(app, actor, first, monkeypatch):
    fragment, beats = st.fragment, []

    def noted(function=None, *, run_every=None):
        beats.append(run_every)
        return fragment(function, run_every=run_every)

    monkeypatch.setattr(st, "fragment", noted)
    queued = launch(actor, RunSpec(parent=first.id))
    moments = iter([queued.created_at])  # it is young when the page is drawn, and old at the first beat
    monkeypatch.setattr(run_summary, "now", lambda: next(moments, now() + timedelta(minutes=1)))
    assert "Queued" in words(app("run", run=queued.id))
    assert beats == [run_summary.QUICK_BEAT_SECONDS, run_summary.BEAT_SECONDS]


@pytest.mark.slow
def test_the_tree_shows_a_spinner_until_its_script_has_come(first, dashboard, page):
    def look():
        return page.locator(".st-key-tree-canvas").evaluate("place => ({...getComputedStyle(place, '::after')})")

    page.route(re.compile("agraph"), lambda route: None)  # held until `unroute`
    page.goto(dashboard.link(), wait_until="commit")
    wait_for(lambda: look()["animationName"] == "spin" and look()["opacity"] == "1", "the spinner")
    page.unroute(re.compile("agraph"))
    wait_for(lambda: look()["content"] == "none", "the spinner to go")
