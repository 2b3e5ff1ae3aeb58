"""The tree and the Overview in Chromium: they stay current and keep their zoom, and cards hold their text."""

from urllib.parse import unquote

import pytest
from playwright.sync_api import expect

from branchmark.actions.registry import register
from branchmark.actions.tracking import log_experiments
from branchmark.actions.tree import experiment_tree
from pages.widgets.shell.theme import palette_of
from pages.widgets.tree.canvas_cards import WIDTH, run_card
from pages.widgets.tree.canvas_text import FONT
from tests.support.canvas import cards, viewpoint
from tests.support.dashboard import open_page, settle, wait_for
from tests.support.lineage import logged

pytestmark = pytest.mark.slow


def test_a_filtered_tree_and_the_overview_follow_runs_that_arrive(page, dashboard, actor):
    log_experiments(actor, [logged(f"run {n}", n / 10, tags=["keep"]) for n in range(4)])
    open_page(page, dashboard, "overview")
    drag = page.locator(".nsewdrag").bounding_box()
    page.mouse.move(drag["x"] + drag["width"] * 0.2, drag["y"] + 20)
    page.mouse.down()
    page.mouse.move(drag["x"] + drag["width"] * 0.7, drag["y"] + 150, steps=4)
    page.mouse.up()
    settle(page)
    shown = "document.querySelector('.js-plotly-plot').layout.xaxis.range"
    zoom = page.evaluate(shown)
    assert zoom[0] > 0
    log_experiments(actor, [logged("arriving", None, status="running")])
    expect(page.get_by_text("Running now")).to_be_visible()
    settle(page)
    assert page.evaluate(shown) == zoom
    log_experiments(actor, [logged("arriving", 0.77)])
    expect(page.get_by_role("group", name="Latest", exact=True)).to_contain_text("0.770")
    settle(page)
    assert page.evaluate("document.querySelector('.js-plotly-plot').data.some(trace => trace.y.includes(0.77))")
    assert page.evaluate(shown) == zoom
    page.locator(".nsewdrag").dblclick(position={"x": 5, "y": 5})
    wait_for(lambda: page.evaluate(shown)[1] > 4, "the whole chart")

    runs = page.locator(".st-key-navigation").get_by_role("link", name="Runs")
    with page.context.expect_page() as opened:
        runs.click(button="middle")
    page = opened.value
    page.bring_to_front()
    expect(page.get_by_role("heading", name="Runs", exact=True)).to_be_visible()
    open_page(page, dashboard, tag="keep")
    assert len(cards(page)) == 4
    page.locator(".st-key-tree-canvas").hover()
    page.mouse.wheel(0, 200)
    wait_for(lambda: viewpoint(page)[0] < 1, "the zoom")
    scale = viewpoint(page)[0]
    [new] = log_experiments(actor, [logged("new", parent="run 0", tags=["keep"])])
    wait_for(lambda: new.id in cards(page), "the new card")
    assert viewpoint(page)[0] == scale


def test_text_stays_on_its_card_in_any_font(page, actor):
    name = "MMMM a very long name that nobody would have shortened"
    log_experiments(actor, [logged(name, 12345.678, holdout_score=0.3), logged("illi", 0.1)])
    register(actor, name, "bot", "production")
    for node in experiment_tree(actor).nodes:
        svg = unquote(run_card(node, None, palette_of("light"), faded=False).partition(",")[2])
        for font in ("DejaVu Sans", "monospace", "serif"):
            page.set_content(svg.replace(FONT, font))
            boxes = "texts => texts.map(text => text.getBBox().x + text.getBBox().width)"
            assert WIDTH / 2 < max(page.locator("text").evaluate_all(boxes)) <= WIDTH - 4
