"""The main jobs, in Chromium against a real server."""

import asyncio
import re
import threading

import pytest
from playwright.sync_api import expect

from branchmark.actions import runs
from branchmark.actions.behaviors import save_behavior
from branchmark.actions.endpoints import save_endpoint
from branchmark.actions.metrics import save_metric
from branchmark.actions.testsets import get_test_set, import_tests
from branchmark.model.metric import MetricDef
from tests.support.canvas import click_node
from tests.support.clicking import choose, click, navigate, open_row, select_box, table_rows, tick
from tests.support.dashboard import open_page, settle, wait_for
from tests.support.runs import echo_tests


def add_metric(page, name):
    """Returns all that the dialog offered."""
    click(page, "Add Metric")
    dialog = page.get_by_role("dialog").filter(has_text="Metrics for Single-Turn tests").last
    dialog.get_by_text(name, exact=True).click()
    settle(page)
    offered = dialog.text_content()
    click(dialog, "Done")
    return offered


def figure(page, label):
    return page.get_by_role("group", name=label).locator("strong")


def test_from_signing_in_to_a_branch_on_the_tree(page, dashboard, actor, endpoint):
    def knows_more_when_told(body):
        question = body["messages"][-1]["content"]
        return question if "1000" in question or body["messages"][0]["role"] == "system" else "No idea."

    endpoint.answer = knows_more_when_told
    page.goto(dashboard.url)
    page.locator("input[name=key]").fill(dashboard.key)
    page.get_by_role("button", name="Sign in").click()

    click(page, "Add an endpoint")
    typed = {"Name": "Bot", "URL": endpoint.url, "API key": "sk-for-the-mock", "Model": "m"}
    for label, value in typed.items():
        page.get_by_label(label, exact=True).fill(value)
    click(page, "Test connection")
    expect(page.get_by_text("Connected.")).to_be_visible()
    click(page, "Save endpoint")

    navigate(page, "Runs")
    click(page, "Upload tests")
    rows = "".join(f"{test['prompt']},{test['expected']}\n" for test in echo_tests(4))
    file = {"name": "parcels.csv", "mimeType": "text/csv", "buffer": f"question,answer\n{rows}".encode()}
    page.locator("input[type=file]").set_input_files(file)
    click(page, "Import 4 tests")

    navigate(page, "Execute")
    choose(page, "Score this run with", "contains:")
    click(page, "Execute Test Set")
    expect(figure(page, "Pass rate")).to_have_text("25.0%")
    assert endpoint.headers[-1]["Authorization"] == "Bearer sk-for-the-mock"
    root = runs.get_run(actor, "latest").run

    navigate(page, "Runs")
    click_node(page, root.id)
    click(page, "Edit settings")
    drawer = page.get_by_role("dialog").first
    drawer.get_by_label("System prompt", exact=True).fill("Repeat the number.")
    drawer.get_by_label("Name", exact=True).fill("With a prompt")
    drawer.get_by_label("Hypothesis", exact=True).fill("It will name the parcel.")
    expect(drawer.get_by_text("RECIPE", exact=True)).to_be_visible()
    click(drawer, "Execute Test Set")
    expect(figure(page, "Against its parent")).to_have_text("▲ +75.0")
    child = runs.get_run(actor, "With a prompt").run

    navigate(page, "Runs")
    click_node(page, child.id)
    for said in ("With a prompt", "100.0%", "+75.0", "RECIPE", "Repeat the number.", "It will name the parcel."):
        expect(page.locator(".st-key-tree-panel")).to_contain_text(said)

    click(page, "Sweep")
    choose(page, "Setting", "Parameter: temperature")
    calls = len(endpoint.bodies)
    drawer.get_by_label("Values, one a line").fill("0\n0.7")
    click(drawer, "Count the calls")
    expect(drawer.get_by_text("2 runs · 8 calls")).to_be_visible()
    assert len(endpoint.bodies) == calls
    click(drawer, "Launch 2 runs")
    wait_for(lambda: runs.list_runs(actor, runs.RunFilter(statuses=["succeeded"]))[1] == 4, "the sweep")
    assert sorted(body["temperature"] for body in endpoint.bodies[calls:]) == [0] * 4 + [0.7] * 4

    open_page(page, dashboard, "run", run=child.id)
    click(page, "More")
    click(page, "Re-score", "menuitem")
    click(drawer, "Remove")
    add_metric(page, "exact_match")
    click(drawer, "Re-score Outputs")
    expect(figure(page, "Pass rate")).to_have_text("0.0%")
    assert len(endpoint.bodies) == calls + 8


@pytest.mark.slow
def test_the_specs_execute_and_rerun_steps(page, dashboard, actor, endpoint):
    save_endpoint(actor, "archive bot", "Archive", {"url": endpoint.url, "model": "old"})
    save_endpoint(actor, "shop bot", "Shop", {"url": endpoint.url, "model": "m"})
    import_tests(actor, [test | {"behavior": "Finds"} for test in echo_tests(4)], name="parcels")
    save_behavior(actor, "Finds", ["exact_match"], ref="Finds")
    save_metric(actor, MetricDef(name="talks_only", kind="no_leaks", scope="multi_turn"))
    go_on = threading.Event()

    async def waits_at_the_third(body):
        while "1002" in str(body) and not go_on.is_set():
            await asyncio.sleep(0.05)
        return body["messages"][-1]["content"]

    endpoint.answer = waits_at_the_third
    open_page(page, dashboard)
    navigate(page, "Test sets")
    page.get_by_role("link", name="parcels").click()
    click(page, "Execute Test Set")
    drawer = page.get_by_role("dialog").first
    expect(select_box(drawer, "Metrics Source")).to_have_value("Behavior Metrics")
    choose(page, "Project", "Shop")
    expect(select_box(drawer, "Endpoint")).to_have_value("shop bot")
    drawer.get_by_role("radio", name="Sequential").click()
    choose(page, "Metrics Source", "Custom Metrics")
    assert "talks_only" not in add_metric(page, "contains")
    tags = drawer.get_by_label("Test Run Tags")
    tags.press_sequentially("sprint 12,smoke")
    expect(drawer.get_by_role("button", name="Remove sprint 12")).to_be_visible()
    tags.press("Enter")
    expect(drawer.get_by_role("button", name="Remove smoke")).to_be_visible()
    click(drawer, "Execute Test Set")

    expect(page.get_by_text("Running: 2 of 4 results")).to_be_visible()
    expect(figure(page, "Passed")).to_have_text("2")
    page.goto("about:blank")
    go_on.set()
    wait_for(lambda: runs.get_run(actor, "latest").run.status == "succeeded", "the run to go on without its page")
    first = runs.get_run(actor, "latest").run
    assert (first.endpoint, first.tags, first.score) == ("shop bot", ["sprint 12", "smoke"], 1)
    assert (endpoint.peak, endpoint.prompts) == (1, [test["prompt"] for test in echo_tests(4)])
    assert get_test_set(actor, "parcels").metrics == []

    open_page(page, dashboard, view="list")
    open_row(page, 0)
    click(page, "Re-run")
    for label, value in {"Project": "Shop", "Endpoint": "shop bot", "Test set": "parcels"}.items():
        expect(drawer.get_by_label(label, exact=True)).to_have_value(value)
        expect(drawer.get_by_label(label, exact=True)).to_be_disabled()
    expect(select_box(drawer, "Metrics Source")).to_have_value("Custom Metrics")
    choose(page, "Metrics Source", "Behavior Metrics")
    drawer.get_by_label("Recorded settings", exact=True).fill("release = 2")
    page.mouse.click(300, 500)  # a stray click closes the drawer, and loses nothing
    expect(page.get_by_role("dialog")).to_have_count(0)
    settle(page)
    click(page, "Re-run")
    click(drawer, "Remove smoke")
    tags.fill("fix")  # left as it is typed: the click on the button must still take it
    click(drawer, "Re-run Test")
    expect(figure(page, "Pass rate")).to_have_text("0.0%")
    again = runs.get_run(actor, "latest").run
    assert (again.parent_id, again.source, again.tags) == (first.id, "rerun", ["sprint 12", "fix"])
    assert again.edge.levers == ["metric", "parameters"]

    settle(page)
    page.get_by_role("row", name="parcel 1001").get_by_text("exact_match").click()
    expect(drawer.get_by_text("Where is parcel 1001?").first).to_be_visible()
    expect(drawer.get_by_text("exact_match")).to_be_visible()
    assert "result=1.0" in page.url
    page.keyboard.press("Escape")
    expect(page).not_to_have_url(re.compile("result="))

    navigate(page, "Runs")
    click(page, "List", "radio")
    choose(page, "Tag", "fix")
    page.keyboard.press("Escape")
    assert "tag=fix" in page.url and "view=list" in page.url
    expect(table_rows(page)).to_have_count(1)
    tick(page, 0)
    click(page, "Delete")
    click(drawer, "Delete 1 run")
    expect(page.get_by_text("No run matches")).to_be_visible()
    assert [run.id for run in runs.list_runs(actor)[0]] == [first.id]
