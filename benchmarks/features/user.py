"""Someone at the dashboard, and how long they wait."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode, urljoin

from playwright.sync_api import Locator, Page

from benchmarks.pages.browser import LOOK_MS, chromium, load
from tests.support.dashboard import settle


@dataclass(frozen=True)
class Wait:
    """`silent` is its longest stretch in which the page showed no progress."""

    seconds: float
    silent: float

    def __add__(self, other: "Wait") -> "Wait":
        return Wait(self.seconds + other.seconds, max(self.silent, other.silent))


@dataclass(frozen=True)
class User:
    """Only `wait` and `download` are timed."""

    page: Page
    link: str
    workspace: str

    def open(self, path: str, **query: str | tuple[str, ...]) -> None:
        load(self.page, urljoin(self.link, f"{path}?{urlencode({'workspace': self.workspace, **query}, doseq=True)}"))

    def button(self, name: str) -> Locator:
        """The last of that name, as dialogs come after the page."""
        return self.page.get_by_role("button", name=name).last

    def click(self, *targets: Locator) -> None:
        for target in targets:
            target.click()
            settle(self.page)

    def fill(self, label: str, text: str) -> None:
        field = self.page.get_by_label(label, exact=True)
        field.fill(text)
        field.blur()
        settle(self.page)

    def option(self, label: str, name: str) -> Locator:
        """Opens a select box, and finds the option by typing."""
        box = self.page.get_by_role("combobox", name=label).last
        box.evaluate("box => box.scrollIntoView({block: 'center'})")  # scrolling closes an open list
        self.click(box)
        box.press_sequentially(name)
        return self.page.get_by_role("option", name=name).first

    def wait(self, act: Callable[[], object], selector: str, pattern: str) -> Wait:
        """From the action until an element that fits `selector` reads as `pattern`, and all is drawn."""
        self._begin(act)
        return self._wait("untilShown", [selector, pattern])

    def download(self, button: Locator) -> tuple[Wait, Path]:
        with self.page.expect_download(timeout=600_000) as download:
            self._begin(button.click)
        file = download.value.path()
        return self._wait("() => endWait()"), file

    def _begin(self, act: Callable[[], object]) -> None:
        self.page.wait_for_timeout(LOOK_MS)
        self.page.evaluate("beginWait()")
        act()

    def _wait(self, script: str, argument: object = None) -> Wait:
        return Wait(*(milliseconds / 1000 for milliseconds in self.page.evaluate(script, argument)))


@contextmanager
def signed_in(link: str) -> Iterator[Page]:
    with chromium() as page:
        page.context.add_init_script(path=Path(__file__).with_name("waits.js"))
        page.request.get(link)
        yield page
