"""Every view has its address, and Back leads to the view before."""

import re

import pytest
from playwright.sync_api import expect

from branchmark.actions.endpoints import save_endpoint
from branchmark.actions.testsets import import_tests, set_metrics
from branchmark.actions.tracking import log_experiments
from branchmark.actions.workspaces import create_workspace
from tests.support.clicking import choose, click, navigate, select_box, tick
from tests.support.dashboard import open_page, settle
from tests.support.lineage import logged
from tests.support.runs import echo_tests


def heading(page):
    return page.get_by_role("heading", level=1)


def back_to(page, address, title):
    page.go_back()
    expect(heading(page)).to_have_text(title)
    settle(page)
    assert page.url == address


@pytest.mark.slow
def test_back_after_launching_from_a_test_set(actor, dashboard, endpoint, page):
    save_endpoint(actor, "bot", "Shop", {"url": endpoint.url, "model": "m"})
    import_tests(actor, echo_tests(2), name="parcels")
    set_metrics(actor, "parcels", ["contains"])
    open_page(page, dashboard, "test-sets")
    sets = page.url
    click(page, "parcels", "link")
    one_set = page.url
    click(page, "Execute Test Set")
    click(page.get_by_role("dialog"), "Execute Test Set")
    expect(page.get_by_role("group", name="Pass rate")).to_be_visible()
    run = page.url
    click(page, "Settings", "tab")
    assert page.url == f"{run}&tab=Settings"

    page.go_back()
    expect(page.get_by_role("tab", name="Results")).to_have_attribute("aria-selected", "true")
    back_to(page, one_set, "parcels")
    back_to(page, sets, "Test sets")
    page.go_forward()
    expect(heading(page)).to_have_text("parcels")


def test_back_after_a_search_a_comparison_and_another_workspace(actor, dashboard, page):
    log_experiments(actor, [logged("try a", 0.5), logged("try b", 0.7, "try a"), logged("other", 0.1)])
    create_workspace(actor, "rag")
    open_page(page, dashboard, view="list")
    whole, search = page.url, page.get_by_label("Search runs", exact=True)
    search.fill("try")
    search.press("Enter")
    expect(page.get_by_text("2 runs.")).to_be_visible()
    searched = page.url
    tick(page, -1)
    click(page, "Compare")
    expect(page.get_by_text("+0.200: better")).to_be_visible()
    compared = page.url
    assert "search" not in compared

    choose(page, "Workspace", "rag")
    expect(page.get_by_text("Nothing to compare yet")).to_be_visible()
    other = page.url
    expect(page.get_by_role("link", name="Team")).to_have_attribute("href", re.compile("workspace=rag"))
    navigate(page, "Team")
    back_to(page, other, "Compare")
    back_to(page, compared, "Compare")
    expect(select_box(page, "Run")).to_have_value("try b · 0.700")
    back_to(page, searched, "Runs")
    expect(search).to_have_value("try")
    back_to(page, whole, "Runs")
    expect(search).to_have_value("")

    choose(page, "Workspace", "rag")
    back_to(page, whole, "Runs")  # this address names no workspace
    expect(select_box(page, "Workspace")).to_have_value("default")
    expect(page.get_by_text("3 runs.")).to_be_visible()
