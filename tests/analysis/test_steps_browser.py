import httpx
from playwright.sync_api import expect

from tests.analysis.test_steps import HOSTILE, PARTED, careful_then_hasty, orders
from tests.support.dashboard import open_page


def test_from_compare_to_the_step_that_broke(actor, dashboard, page):
    _, child = careful_then_hasty(orders("7", "8"))
    open_page(page, dashboard, "compare", child=child.id)
    page.get_by_role("tab", name="Broken tests").click()
    expect(page.get_by_text(PARTED)).to_be_visible()
    parting = page.get_by_role("group", name="Where they part")
    expect(parting.locator("summary")).to_have_text(['4check_policy order="7" → ok'])

    page.get_by_role("link", name="Open the result").click()
    steps = page.get_by_role("dialog").get_by_role("group", name="Steps")
    expect(steps.locator("summary b")).to_have_text(["m", "get_order", "m", "refund", "model"])
    expect(steps.locator(".failed summary")).to_contain_text("Not allowed.")
    result = steps.locator("pre", has_text=HOSTILE)
    expect(result).to_be_hidden()
    steps.get_by_text("get_order").click()
    expect(result).to_be_visible()
    expect(steps.locator("img")).to_have_count(0)

    address = f"{dashboard.url}/api/workspaces/default/compare/tests?child=hasty"
    [broken] = httpx.get(address, headers=dashboard.headers).json()["items"]
    assert broken["alignment"]["sentence"] == PARTED
