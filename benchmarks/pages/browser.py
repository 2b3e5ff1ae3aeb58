"""Timing loads and clicks in Chromium."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmarks.harness import scratch

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
LOOK_MS = 500  # nobody clicks sooner
TABLE, GRID, CHART, CANVAS = ".bm table", ".stDataFrame", ".stPlotlyChart", "iframe"


@contextmanager
def chromium() -> Iterator[Page]:
    """With a profile on disk, as a user's has: a private window keeps no compiled scripts."""
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    with scratch() as profile, sync_playwright() as playwright:
        screen = {"width": 1440, "height": 900}
        with playwright.chromium.launch_persistent_context(
            profile, executable_path=program, args=FLAGS, viewport=screen
        ) as context:
            context.set_default_timeout(90_000)
            context.add_init_script(path=Path(__file__).with_name("drawn.js"))
            yield context.pages[0]


def load(page: Page, url: str, needs: Sequence[str] = ()) -> float:
    """Seconds from the navigation until all is drawn. `needs` are selectors that must be there."""
    page.goto("about:blank")
    page.goto(url, wait_until="commit")
    seconds = page.evaluate("needs => whenDrawn(needs)", list(needs)) / 1000
    if page.locator("[data-testid=stAlertContentError]").count():
        raise SystemExit(f"{page.url} shows an error: {page.get_by_test_id('stAlertContentError').first.inner_text()}")
    return seconds


def grid_painted(page: Page) -> float:
    """Seconds from the navigation until the page that was just loaded was on screen, with its grid's last cell."""
    return page.evaluate("paintedAt") / 1000


def click(page: Page, target: dict, text: str) -> float:
    """Seconds from the release of the mouse button until `text` is shown and all is drawn."""
    page.wait_for_timeout(LOOK_MS)
    page.mouse.click(target["x"], target["y"])
    return page.evaluate("async text => await whenDrawn([], text) + performance.timeOrigin - clickedAt", text) / 1000
