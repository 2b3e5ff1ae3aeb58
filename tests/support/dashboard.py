"""The dashboard for tests: a real server with a real browser, or a page under AppTest."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlencode

import pytest

WAIT_SECONDS = 90
CHROMIUMS = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]  # the quickest first
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
SETTLED = """() => {
    const has = selector => document.querySelector(selector)
    const drawn = has('[data-test-script-state=notRunning]') && has('[data-testid=stMain] .stElementContainer')
    if (!drawn || has('[data-testid=stSkeleton], [data-stale=true]')) window.busyAt = Date.now()
    return Date.now() - (window.busyAt ??= Date.now()) > 300
}"""
_ENTRY_SCRIPT = "import streamlit_app\nstreamlit_app.main()\n"


def missing(what):
    """A user's machine may lack a browser or PostgreSQL, but CI must not."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is not installed.")


def wait_for(condition, what="the condition", seconds=WAIT_SECONDS):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.05)
    return value


class Dashboard:
    """A server process. `url` has no slash at its end, and `key` is the owner's."""

    def __init__(self, home, log_file):
        self.home, self.log_file = home, log_file
        self.port, self.process = 0, None

    def start(self, *options, command=None):
        """After `stop` it comes back on the same port. `command` replaces `branchmark serve`."""
        serve = [sys.executable, "-m", "branchmark", "serve", "--no-browser", "--port", self.port]
        start = len(self.log)
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen(list(map(str, [*(command or serve), *options])), stdout=log, stderr=log)
        wait_for(lambda: "Ctrl-C stops" in self.log[start:] or self.process.poll() is not None, "the server")
        assert self.process.poll() is None, self.log
        self.port = self.port or int(re.search(r"http://\S+:(\d+)/", self.log[start:])[1])
        self.url = f"http://127.0.0.1:{self.port}"
        self.key = (self.home / "owner.key").read_text().strip()
        return self

    def stop(self):
        if self.process:
            self.process.terminate()
            try:
                self.process.wait(30)
            finally:
                self.process.kill()

    def link(self, path="", **query):
        """A link that signs in: as the owner, or with `key=`."""
        return f"{self.url}/{path.lstrip('/')}?{urlencode({'key': self.key} | query, doseq=True)}"

    @property
    def headers(self):
        return {"Authorization": f"Bearer {self.key}"}

    @property
    def log(self):
        return self.log_file.read_text() if self.log_file.exists() else ""


@pytest.fixture
def stopped_dashboard(home, tmp_path):
    """For tests that call `start` with options of their own."""
    server = Dashboard(home, tmp_path / "server.log")
    yield server
    server.stop()
    print(server.log)  # pytest shows it if the test failed


@pytest.fixture
def dashboard(stopped_dashboard):
    return stopped_dashboard.start()


@pytest.fixture(scope="session")
def _chromium():
    from playwright.sync_api import expect, sync_playwright

    program = next(filter(None, map(shutil.which, CHROMIUMS)), None)
    expect.set_options(timeout=WAIT_SECONDS * 1000 / 2)
    with sync_playwright() as playwright:
        if not program and not Path(playwright.chromium.executable_path).exists():
            missing("Chromium")
        launched = playwright.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS)
        loop = asyncio.get_running_loop()
        asyncio._set_running_loop(None)
        yield launched, loop
        asyncio._set_running_loop(loop)


@pytest.fixture
def browser(_chromium):
    """Playwright marks its event loop as running in this thread. Other tests need `asyncio.run`, so that ends here."""
    launched, loop = _chromium
    asyncio._set_running_loop(loop)
    yield launched
    asyncio._set_running_loop(None)


@pytest.fixture
def page(browser):
    """Not signed in: see `open_page`."""
    context = browser.new_context(viewport={"width": 1440, "height": 1000})
    context.set_default_timeout(WAIT_SECONDS * 1000)
    yield context.new_page()
    context.close()


def open_page(page, dashboard, path="", **query):
    page.goto(dashboard.link(path, **query))
    settle(page)


def settle(page):
    """Waits until the script has ended and the page has been drawn for a moment. It fails if the page crashed."""
    page.evaluate("window.busyAt = Date.now()")
    page.wait_for_function(SETTLED, polling=30)
    assert not page.get_by_text("Branchmark failed to draw this").count(), "The page crashed: see the server's log."


@pytest.fixture
def app(actor, monkeypatch):
    """`app("run", role="viewer", run=ID)` is that page after one run. The editor is the owner, the viewer "guest"."""
    import streamlit as st
    from streamlit.testing.v1 import AppTest
    from streamlit.util import calc_hash

    from branchmark.access.keys import OWNER, Cookies
    from branchmark.actions.links import create_link
    from pages.widgets.shell import shell
    from pages.widgets.shell.routes import ROUTES

    monkeypatch.setattr(shell, "browser_cookies", lambda: st.session_state["shell.cookies"])
    cookies, link_ids = Cookies(actor.db.home), {"editor": OWNER}

    def run(stem, role="editor", **query):
        if role not in link_ids:
            link_ids[role] = create_link(actor, "guest", role).link.id
        test = AppTest.from_string(_ENTRY_SCRIPT, default_timeout=WAIT_SECONDS)
        test.session_state["shell.cookies"] = {cookies.name: cookies.issue(link_ids[role])}
        test.query_params.update(query)
        # AppTest can switch only to a page that a first run has registered, which would double every test's time.
        test._page_hash = calc_hash(ROUTES[stem].path or stem)
        test.run()
        assert not test.exception, "\n".join([test.exception[0].message, *test.exception[0].stack_trace])
        return test

    return run
