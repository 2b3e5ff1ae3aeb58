"""What only a browser shows of forms: stray clicks, double clicks, boxes that are emptied, and ticks."""

import re

import pytest
from playwright.sync_api import expect

from branchmark.actions import runs
from branchmark.actions.endpoints import list_endpoints, save_endpoint
from branchmark.actions.links import create_link
from branchmark.actions.testsets import get_test_set, import_tests
from tests.analysis.runs import marked
from tests.support.clicking import choose, click
from tests.support.dashboard import open_page, settle
from tests.support.runs import echo_tests, run_spec

pytestmark = pytest.mark.slow


def test_re_run_keeps_its_tags_and_asks_again_about_a_new_version(actor, endpoint, dashboard, page):
    save_endpoint(actor, "bot", "Shop", {"url": endpoint.url, "model": "m"})
    import_tests(actor, echo_tests(2), name="parcels")
    first = run_spec(actor, tests="parcels", endpoint="bot", metrics=["contains"])
    open_page(page, dashboard, "run", run=first.id)
    click(page, "Re-run")
    drawer = page.get_by_role("dialog").first
    drawer.get_by_label("Test Run Tags").press_sequentially("one,two")
    page.mouse.click(300, 500)
    expect(page.get_by_role("dialog")).to_have_count(0)
    settle(page)
    click(page, "Re-run")
    expect(drawer.get_by_text("2 calls to")).to_be_visible()
    import_tests(actor, echo_tests(5), name="parcels")
    click(drawer, "Re-run Test")
    expect(drawer.get_by_text("changed while this form was open")).to_be_visible()
    expect(drawer.get_by_text("5 calls to")).to_be_visible()
    assert runs.list_runs(actor)[1] == 1
    drawer.get_by_role("button", name="Re-run Test").dblclick(delay=40)
    expect(page).not_to_have_url(re.compile(first.id))
    settle(page)
    again, _ = runs.list_runs(actor)[0]
    assert (again.tests, again.tags) == (5, ["one", "two"])


def test_an_endpoint_takes_a_typed_project_and_loses_an_emptied_limit(actor, dashboard, page):
    save_endpoint(actor, "other", "Website", {"url": "http://127.0.0.1:1/v1"})
    config = {"url": "http://127.0.0.1:1/v1", "requests_per_minute": 60, "input_price": 2}
    saved = save_endpoint(actor, "bot", "Shop", config)
    open_page(page, dashboard, "endpoints", endpoint=saved.id)
    click(page, "Choose")
    click(page, "Website", "menuitem")
    expect(page.get_by_label("Project", exact=True)).to_have_value("Website")
    page.get_by_text("Limits and prices").click()
    page.get_by_label("Requests a minute").fill("0")
    click(page, "Save endpoint")
    expect(page.get_by_text("Requests a minute must be at least")).to_be_visible()
    for label in ("Requests a minute", "Input price"):
        page.get_by_label(label, exact=True).fill("")
    page.get_by_label("Project", exact=True).fill("Billing")
    click(page, "Save endpoint")
    expect(page.get_by_text("Saved bot.")).to_be_visible()
    [now] = [info for info in list_endpoints(actor) if info.name == "bot"]
    assert (now.project, now.config.requests_per_minute, now.config.input_price) == ("Billing", None, None)


def test_a_new_plan_outlasts_a_stray_click_and_the_next_one_is_empty(actor, dashboard, page):
    marked(actor, "+")
    open_page(page, dashboard, "plans")
    typed = {"System prompt": "Be brief.", "Name of the run": "Brief", "Hypothesis": "It helps."}
    click(page, "New plan")
    for label, text in typed.items():
        page.get_by_label(label, exact=True).fill(text)
    page.mouse.click(300, 800)
    expect(page.get_by_role("dialog")).to_have_count(0)
    settle(page)
    click(page, "New plan")
    for label, text in typed.items():
        expect(page.get_by_label(label, exact=True)).to_have_value(text)
    click(page, "Store plan")
    click(page, "All plans", "link")
    click(page, "New plan")
    for label in typed:
        expect(page.get_by_label(label, exact=True)).to_be_empty()


def test_ticks_on_two_pages_and_restoring(actor, dashboard, page):
    import_tests(actor, echo_tests(30), name="parcels")
    import_tests(actor, echo_tests(31), name="parcels")
    open_page(page, dashboard, "test-set", set="parcels")
    page.get_by_role("row", name="parcel 1000").get_by_role("checkbox").check()
    click(page, "Next")
    page.get_by_role("row", name="parcel 1027").get_by_role("checkbox").check()
    click(page, "Delete 2 tests")
    click(page.get_by_role("dialog"), "Delete 2 tests")
    expect(page.get_by_text("Tick tests to delete them")).to_be_visible()
    assert get_test_set(actor, "parcels").version.tests == 29

    click(page, "Versions", "tab")
    choose(page, "From version", "1")
    choose(page, "To version", "2")
    click(page, "Restore version 1")
    click(page.get_by_role("dialog"), "Restore")
    expect(page.get_by_text("2 added")).to_be_visible()
    expect(page.get_by_text("1 removed")).to_be_visible()


def test_double_presses_and_signing_out(actor, dashboard, page):
    run = marked(actor, "---")
    open_page(page, dashboard, "review", run=run.id)
    page.keyboard.type("pp")
    expect(page.get_by_text("2 of 3 · 1 reviewed")).to_be_visible()
    settle(page)
    expect(page.get_by_text("changed meanwhile")).to_have_count(0)

    open_page(page, dashboard, "team")
    click(page, "New link")
    page.get_by_role("textbox", name="Name").fill("kim")
    page.get_by_role("button", name="Make link").dblclick(delay=20)
    settle(page)
    expect(page.get_by_role("dialog").locator("pre")).to_contain_text("key=bm_")
    click(page.get_by_role("dialog"), "Close")
    click(page, "New link")
    expect(page.get_by_role("textbox", name="Name")).to_be_empty()

    open_page(page, dashboard, key=create_link(actor, "guest", "viewer").key)
    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("Paste your link or key").fill(dashboard.key)
    page.keyboard.press("Enter")
    expect(page.get_by_text("· Editor")).to_be_visible()
