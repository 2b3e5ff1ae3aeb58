"""Links in markup, selects, tables and charts, in a real browser."""

import asyncio
import re

import pytest
from playwright.sync_api import expect

from branchmark.actions.endpoints import save_endpoint
from branchmark.actions.launch import launch
from branchmark.actions.runs import RunFilter, get_run, list_runs
from branchmark.actions.testsets import import_tests, set_metrics
from branchmark.actions.tracking import log_experiments
from branchmark.model.spec import RunSpec
from pages.widgets.compare.compare_head import LISTED_RUNS
from tests.support.canvas import click_node, on_network, viewpoint
from tests.support.clicking import choose, click, open_row, select_box, table_rows, tick
from tests.support.dashboard import open_page, settle, wait_for
from tests.support.lineage import logged
from tests.support.runs import echo_tests, run_outputs

pytestmark = pytest.mark.slow


def many(actor, count):
    log_experiments(actor, [logged(f"try {n}", n / 1000, f"try {n - 1}" if n else None) for n in range(count)])


def test_links_open_without_a_reload_and_keep_the_rest_of_the_address(actor, dashboard, page):
    run = run_outputs(actor, [{"prompt": " Two\n  lines", "expected": "a", "output": "b"}], name="first")
    page.context.grant_permissions(["clipboard-read"])
    open_page(page, dashboard, "no-such-page")
    expect(page.get_by_role("dialog")).to_contain_text("Page not found")
    page.keyboard.press("Escape")
    page.evaluate("window.sameDocument = true")

    click_node(page, run.id)  # this changes the address, and redraws no link
    expect(page).to_have_url(re.compile(f"node={run.id}"))
    click(page, "List", "radio")
    expect(page).to_have_url(re.compile(f"node={run.id}&view=list"))
    open_row(page, 0)
    expect(page.get_by_role("heading", name="first")).to_be_visible()

    result = page.get_by_role("link", name="Two lines")
    result.hover()
    assert result.get_attribute("href") == f"{page.url}&result=0.0"
    result.click()
    page.get_by_role("dialog").get_by_role("button", name="Copy").first.click()
    assert page.evaluate("navigator.clipboard.readText()") == " Two\n  lines"
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.go_back()
    expect(table_rows(page)).to_have_count(1)
    assert page.evaluate("window.sameDocument")


def test_a_select_is_searched_and_takes_an_unlisted_name(actor, dashboard, page):
    many(actor, LISTED_RUNS + 5)
    open_page(page, dashboard, "compare")
    baseline = select_box(page, "Baseline")
    for typed, option, name in (("try 178", "try 178 · 0.178", "try 178"), ("try 1", "Add: try 1", "try 1")):
        baseline.click()
        baseline.fill(typed)
        page.get_by_role("option", name=option).click()
        expect(baseline).to_have_value(f"{name} · {get_run(actor, name).run.score:.3f}")
        settle(page)


def test_ticks_outlast_a_change_of_page(actor, dashboard, page):
    many(actor, 30)
    open_page(page, dashboard, view="list")
    tick(page, -1)
    expect(page.get_by_role("button", name="Archive 25 runs")).to_be_visible()
    page.get_by_role("button", name="Next page").click()
    expect(table_rows(page)).to_have_count(5)
    expect(page.get_by_text("25 ticked, 25 of them not on this page")).to_be_visible()
    page.get_by_role("button", name="Untick").click()
    expect(page.get_by_text("Tick runs to")).to_be_visible()
    for row in (0, 2):
        tick(page, row)
    page.get_by_role("button", name="Archive 2 runs").click()
    expect(table_rows(page)).to_have_count(3)
    assert [run.name for run in list_runs(actor, RunFilter(archived=True))[0]] == ["try 4", "try 2"]


def test_a_chart_zooms_and_a_point_opens_its_run(actor, dashboard, page):
    many(actor, 40)
    open_page(page, dashboard, "overview")
    overview, chart = page.url, page.locator(".js-plotly-plot")

    def point_at(number, off=0):
        box = chart.locator(".scatterlayer .point").nth(number).bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2 + off, box["y"] + box["height"] / 2 - off, steps=5)

    point_at(10, -5)
    page.mouse.down()
    point_at(30, 5)
    page.mouse.up()
    wait_for(lambda: 19 < chart.evaluate("({layout: {xaxis: {range}}}) => range[1] - range[0]") < 22, "the zoom")
    settle(page)
    point_at(20)
    expect(page.locator(".hovertext")).to_contain_text("try 20: 0.020")
    page.mouse.down()
    page.mouse.up()
    expect(page).to_have_url(re.compile(f"node={get_run(actor, 'try 20').run.id}"))
    settle(page)
    page.go_back()
    expect(chart).to_be_visible()
    settle(page)
    assert page.url == overview


def test_the_tree_follows_the_theme_and_the_windows_size(actor, dashboard, page):
    many(actor, 4)
    open_page(page, dashboard)
    wide = viewpoint(page)[0]
    page.set_viewport_size({"width": 1000, "height": 1000})
    wait_for(lambda: viewpoint(page)[0] < wide, "the tree to fit the narrower window")

    def card():
        return on_network(page, "Object.values(network.body.nodes).find(node => node.options.card).options.image")

    light = card()
    page.emulate_media(color_scheme="dark")
    wait_for(lambda: card() != light, "dark cards")


def test_a_live_chart_grows_and_keeps_the_focus_on_its_tab(actor, dashboard, endpoint, page):
    async def slowly(body):
        await asyncio.sleep(0.2)
        return "It is on its way."

    endpoint.answer = slowly
    import_tests(actor, echo_tests(3000), name="parcels")
    spec = RunSpec(tests="parcels", endpoint={"url": endpoint.url}, model="m", metrics=["contains"], concurrency=2)
    run = launch(actor, spec)
    open_page(page, dashboard, "run", run=run.id)
    page.get_by_role("tab", name="Endpoint health").click()
    points = "document.querySelector('.js-plotly-plot')?.data?.[0].x.length"
    drawn = wait_for(lambda: page.evaluate(points), "a chart")
    page.get_by_role("tab", name="Endpoint health").focus()  # the run's start may have redrawn the whole page
    wait_for(lambda: (page.evaluate(points) or 0) > drawn, "more points")
    expect(page.get_by_role("tab", name="Endpoint health")).to_be_focused()


def test_the_execute_form_keeps_its_choices_over_a_restart(actor, dashboard, endpoint, page):
    for name in ("first", "second"):
        save_endpoint(actor, name, "Shop", {"url": endpoint.url, "model": "m"})
    import_tests(actor, echo_tests(2), name="parcels")
    set_metrics(actor, "parcels", ["contains"])
    open_page(page, dashboard, "execute")
    choose(page, "Endpoint", "second")
    page.get_by_role("radio", name="Sequential").click()
    settle(page)
    dashboard.stop()
    expect(page.locator("[data-test-connection-state=CONNECTED]")).to_have_count(0)
    dashboard.start()
    expect(page.locator("[data-test-connection-state=CONNECTED]")).to_have_count(1)
    settle(page)
    page.get_by_role("button", name="Execute Test Set").click()
    expect(page).to_have_url(re.compile("run="))
    made = get_run(actor, "latest")
    assert (made.run.endpoint, made.snapshot.concurrency) == ("second", 1)
