"""Using Streamlit's own widgets from Playwright."""

from playwright.sync_api import expect

from pages.widgets.elements.data_table import ROW_HEIGHT
from tests.support.dashboard import settle


def click(within, name, role="button"):
    """The last of that name, as dialogs come after the page."""
    within.get_by_role(role, name=name).last.click()
    settle(getattr(within, "page", within))


def navigate(page, name):
    page.locator(".st-key-navigation").get_by_role("link", name=name).click()
    expect(page.get_by_role("heading", name=name, exact=True)).to_be_visible()
    settle(page)


def select_box(within, label):
    return within.get_by_role("combobox", name=label).last


def choose(page, label, option):
    box = select_box(page, label)
    box.evaluate("box => box.scrollIntoView({block: 'center'})")  # scrolling closes an open list
    settle(page)
    box.click()
    page.get_by_role("option", name=option).click()
    settle(page)


def table_rows(page):
    """Of the first table of numbers, which is drawn on a canvas and repeated for screen readers."""
    return page.get_by_test_id("stDataFrame").first.locator("tbody tr")


def tick(page, row):
    """Rows count from 0, and -1 is the heading, which ticks them all."""
    _click_table(page, row, 16)


def open_row(page, row):
    _click_table(page, row, 60)


def _click_table(page, row, x):
    table_rows(page).first.wait_for(state="attached")
    settle(page)
    page.get_by_test_id("stDataFrame").first.click(position={"x": x, "y": ROW_HEIGHT * (row + 1.5)}, delay=60)
    settle(page)
