"""What was shown and chosen is what is acted on, while runs arrive and end."""

import pytest
from playwright.sync_api import expect

from branchmark.actions.plans import list_plans
from branchmark.actions.runs import RunFilter, get_run, list_runs
from branchmark.actions.tracking import log_experiments
from tests.support.clicking import choose, click, select_box, table_rows, tick
from tests.support.dashboard import open_page, settle
from tests.support.lineage import logged


@pytest.fixture
def training(actor):
    """Two runs without a score, and a function that ends both and adds a newer one."""
    log_experiments(actor, [logged("root", 0.4), *(logged(name, None, status="running") for name in ("one", "two"))])
    return lambda: log_experiments(actor, [logged("one", 0.6), logged("two", 0.7), logged("newest", 0.9)])


@pytest.mark.parametrize("picked", [None, "one"])
@pytest.mark.slow
def test_a_plan_is_stored_under_the_parent_on_show(actor, training, dashboard, page, picked):
    open_page(page, dashboard, "plans")
    click(page, "New plan")
    if picked:
        choose(page, "Parent", picked)
    shown = select_box(page, "Parent").input_value()
    assert shown == (picked or "two")
    training()
    page.get_by_label("Hypothesis", exact=True).fill("It holds.")
    page.keyboard.press("Enter")
    expect(select_box(page, "Parent")).to_have_value(f"{shown} · {0.6 if picked else 0.7:.3f}")
    settle(page)
    log_experiments(actor, [logged(shown, 0.8), logged("later still", 0.1)])
    click(page, "Store plan")
    expect(page.get_by_role("heading", name="Plan", exact=True)).to_be_visible()
    [plan] = list_plans(actor)[0]
    assert (plan.parent_name, plan.hypothesis.expected) == (shown, "It holds.")


@pytest.mark.slow
def test_set_parent_takes_the_run_that_was_chosen(actor, training, dashboard, page):
    open_page(page, dashboard, "run", run="root")
    click(page, "More")
    click(page, "Set parent", "menuitem")
    choose(page, "Parent", "one")
    training()
    click(page.get_by_role("dialog"), "Set parent")
    expect(page.get_by_text("Derived from")).to_be_visible()
    assert get_run(actor, "root").run.parent_id == get_run(actor, "one").run.id


@pytest.mark.slow
def test_a_tick_stays_with_its_run_when_the_rows_move(actor, training, dashboard, page):
    open_page(page, dashboard, view="list")
    tick(page, 1)
    training()
    expect(table_rows(page)).to_have_count(4)
    settle(page)
    click(page, "Archive 1 run")
    expect(table_rows(page)).to_have_count(3)
    assert [run.name for run in list_runs(actor, RunFilter(archived=True))[0]] == ["one"]
