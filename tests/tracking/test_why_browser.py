import pytest
from playwright.sync_api import expect

from tests.support.dashboard import open_page, settle
from tests.support.predictions import classified, logged

pytestmark = pytest.mark.slow


def test_a_slice_and_a_cell_open_their_rows_and_back_returns(actor, dashboard, page):
    old, new = classified(2), classified(3, north=-1)
    logged(actor, "a", predictions=old)
    child = logged(actor, "b", "a", predictions=new)
    open_page(page, dashboard, "compare", child=child.id)
    page.get_by_role("row", name="Clearly worse").locator(".plot").click()
    expect(page.get_by_text("rows broken")).to_be_visible()
    expect(page.locator(".badge", has_text="region: north")).to_be_visible()
    settle(page)
    page.go_back()
    page.get_by_title("of 1 predicted as 0").click(position={"x": 4, "y": 4})
    missed = (old.truth == 1) & ((old.prediction < 0.5) | (new.prediction < 0.5))
    expect(page.get_by_text(f"{missed.sum()} rows in all")).to_be_visible()
    page.get_by_role("link", name="Clear", exact=True).click()
    expect(page.get_by_text("600 rows in all")).to_be_visible()
