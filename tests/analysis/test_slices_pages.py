"""Slices, sorts and the actions on a result, in the pages."""

import httpx
import pytest
from playwright.sync_api import expect

from branchmark.actions import testsets
from branchmark.actions.result_tests import hold_out_test
from pages.widgets.runs.result_actions import COPY, CORRECT, HOLD_OUT
from tests.analysis.test_result_tests import edit, stored
from tests.analysis.test_slices import spoken
from tests.support.clicking import choose, click
from tests.support.dashboard import open_page, settle
from tests.support.reading import field, fill, follow, markup, press, table, words


@pytest.mark.slow
def test_from_a_forest_row_and_a_bar_to_a_corrected_test(actor, dashboard, page):
    parent = spoken(actor, "++-+-+", "ddeeeX", name="first")
    child = spoken(actor, "--++++", "ddeeeX", name="second", parent=parent.id)
    open_page(page, dashboard, "compare", child=child.id)
    choose(page, "Slice by", "By language")
    page.locator("td.plot").nth(1).click()
    expect(page.get_by_text("2 tests broken")).to_be_visible()
    assert "slice=d" in page.url
    page.go_back()
    expect(page.get_by_role("columnheader", name="In points")).to_be_visible()

    open_page(page, dashboard, "run", run=child.id, tab="Breakdown", by="var:language")
    for _ in range(2):  # after Back, the same bar opens again
        page.locator(".barlayer .point").first.click(force=True, delay=60)
        expect(page.get_by_text("2 results.")).to_be_visible()
        settle(page)
        page.go_back()
        expect(page.get_by_text("Pass rate by language")).to_be_visible()
        settle(page)
    page.go_forward()
    page.get_by_role("link", name="Question 1?").click()
    page.get_by_role("dialog").get_by_text(CORRECT).click()
    page.get_by_role("textbox", name="Expected answer").fill("no")
    click(page, "Save the correction")
    expect(page.get_by_text("Corrected in tests, now version 3.")).to_be_visible()
    assert stored(actor, "t1").expected == ("no",)

    def get(path, **query):
        return httpx.get(
            f"{dashboard.url}/api/workspaces/default/{path}", params=query, headers=dashboard.headers
        ).json()

    assert "var:language" in get("runs/second/columns")
    assert [one["score"] for one in get("runs/second/slices", by="language")["slices"]] == [0, 1]
    assert [one["broken"] for one in get("compare", child="second", by="language")["by"]["slices"]] == [2, 0]
    assert get("compare/tests", child="second", show="fixed", by="language", slice="e")["total"] == 2
    longest = get("runs/second/results", sort="-length", limit=1)
    assert (longest["items"][0]["test_id"], longest["total"]) == ("t2", 5)


def test_the_results_are_sliced_and_sorted_as_the_url_says(actor, app):
    run = spoken(actor, "-+!+-", "dddeX")
    shown = table(app("run", run=run.id, by="var:language", slice="d", sort="-length"))
    assert (shown["Prompt"], shown["Output length ↓"]) == ([f"Question {n}?" for n in (1, 0, 2)], ["17", "16", "–"])
    at = app("run", run=run.id, by="var:language", slice="X")
    assert "No test is in the slice “X”" in words(at) and "Question 4?" not in words(at)


def test_each_row_of_the_forest_opens_what_moved_or_else_its_results(actor, app):
    parent = spoken(actor, "+-+", "def")
    child = spoken(actor, "-++", "def", parent=parent.id)
    for row, prompt in (("d", 0), ("e", 1), ("f", 2), ("contains", 0)):
        text = words(follow(app("compare", child=child.id), row))
        assert [n for n in range(3) if f"Question {n}?" in text] == [prompt]
    assert "No test was broken" in words(app("compare", child=child.id, tab="Broken tests", behavior="e"))


def test_a_correction_that_meets_a_colleagues_keeps_what_was_typed(actor, app):
    run = spoken(actor, "+-", "dd")
    at = fill(app("run", run=run.id, result="1.0"), {"This test": CORRECT, "Expected answer": "mine"})
    edit(actor, "t1", expected=("theirs",))
    press(at.run(), "Save the correction")
    assert "Someone changed this test" in words(at) and "Expected todaytheirs" in words(at)
    assert (field(at, "Expected answer").value, stored(actor, "t1").expected) == ("mine", ("theirs",))
    assert "now version 3" in words(press(at, "Save the correction"))
    assert stored(actor, "t1").expected == ("mine",)


def test_holding_out_and_copying_say_what_happened(actor, app):
    run = spoken(actor, "+--", "ddd")
    at = press(fill(app("run", run=run.id, result="1.0"), {"This test": HOLD_OUT}), "Hold out this test")
    assert "Held out in tests, now version 2." in words(at)
    assert "Name the new set" in words(press(fill(at, {"This test": COPY}), "Copy this test"))
    press(fill(at, {"Name of the new set": "hard"}), "Copy this test")
    assert "The copy is held out" in words(at) and stored(actor, "t1", "hard").holdout

    edit(actor, "t2", expected=("secret",))
    hold_out_test(actor, run.id, 2)
    at = fill(app("run", run=run.id, result="2.0"), {"This test": CORRECT})
    assert "held out now" in words(at) and "secret" not in str(markup(at))
    testsets.delete_tests(actor, "tests", ["t0"])
    assert "has been deleted" in words(fill(app("run", run=run.id, result="0.0"), {"This test": HOLD_OUT}))
    assert "This test" not in [group.label for group in app("run", "viewer", run=run.id, result="1.0").button_group]
