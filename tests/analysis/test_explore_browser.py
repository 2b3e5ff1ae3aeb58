import re

import pytest
from playwright.sync_api import expect

from branchmark.actions.tracking import log_experiments
from pages.widgets.elements.data_table import ROW_HEIGHT
from tests.analysis.runs import marked
from tests.support.clicking import choose, click, table_rows, tick
from tests.support.dashboard import open_page, settle
from tests.support.lineage import logged


def trial(n):
    return logged(f"trial {n}", 0.9 - n / 100, settings={"parameters": {"depth": n}})


@pytest.mark.slow
def test_a_heading_sorts_all_runs_a_range_filters_them_and_a_point_opens_one(actor, dashboard, page):
    log_experiments(actor, map(trial, range(1, 31)))
    open_page(page, dashboard, view="list")
    first = table_rows(page).first
    expect(first).to_contain_text("trial 30")
    tick(page, 0)
    for wanted in ("trial 1Succeeded", "trial 9Succeeded"):
        page.get_by_test_id("stDataFrame").click(position={"x": 70, "y": ROW_HEIGHT / 2}, delay=60)
        expect(first).to_contain_text(wanted)
        settle(page)
    assert "sort=name" in page.url and "order=desc" in page.url
    expect(page.get_by_text("1 ticked")).to_be_visible()
    page.go_back()
    expect(first).to_contain_text("trial 1Succeeded")

    choose(page, "Sort by", "Sort by Score")
    click(page, "Filter")
    choose(page, "Filter by", "depth")
    page.keyboard.press("Escape")
    page.mouse.click(700, 80)
    page.get_by_label("depth from").fill("28")
    log_experiments(actor, [trial(0)])  # a run that arrives must not wipe what is being typed
    expect(first).to_contain_text("trial 0")
    page.get_by_label("depth from").press("Enter")
    expect(table_rows(page)).to_have_count(3)
    expect(first).to_contain_text("29 of 31")

    page.get_by_text("Plot", exact=True).click()
    points = page.locator(".js-plotly-plot .point")
    expect(points).to_have_count(3)
    page.reload()
    expect(points).to_have_count(3)
    settle(page)
    points.first.click(force=True, delay=60)
    expect(page.get_by_role("heading", name="trial 30")).to_be_visible()


@pytest.mark.slow
def test_ticked_runs_stand_side_by_side(actor, dashboard, page):
    for name, marks in {"one": "+--+", "two": "++-+", "three": "-+-+"}.items():
        marked(actor, marks, name=name)
    open_page(page, dashboard, view="list")
    tick(page, -1)
    click(page, "Side by side")
    heads, rows = page.locator(".matrix thead th"), page.locator(".matrix tbody tr")
    expect(heads.nth(2)).to_contain_text("+25.0")
    expect(rows).to_have_count(4)
    click(page, "Where they disagree", "radio")
    expect(rows).to_have_count(2)
    choose(page, "Baseline", "two")
    expect(heads.nth(1)).to_contain_text("−25.0")
    whole = page.url
    rows.first.get_by_text("the answer is no").click()
    expect(page).to_have_url(re.compile("result=0.0"))
    expect(page.get_by_role("dialog").get_by_text("the answer is no").first).to_be_visible()
    page.go_back()
    expect(rows).to_have_count(2)
    assert page.url == whole
