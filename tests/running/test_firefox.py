"""The main job in Firefox. Playwright drives only its own build of it, so this uses Selenium."""

import shutil

import pytest
from selenium import webdriver
from selenium.common import WebDriverException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

from branchmark.actions.endpoints import save_endpoint
from branchmark.actions.runs import get_run
from branchmark.actions.testsets import import_tests
from tests.support.canvas import FRAME, NETWORK
from tests.support.dashboard import SETTLED, WAIT_SECONDS, missing
from tests.support.runs import echo_tests


class Firefox(webdriver.Firefox):
    def until(self, condition):
        """An element may be missing, covered or replaced while the page is drawn."""
        return WebDriverWait(self, WAIT_SECONDS / 2, 0.05, [WebDriverException]).until(lambda _: condition())

    def settle(self):
        self.execute_script("window.busyAt = Date.now()")
        self.until(lambda: self.execute_script(f"return ({SETTLED})()"))

    def press(self, text, within=""):
        kinds = "self::a or self::button or @role='option' or @role='combobox'"
        path = f"({within}//*[{kinds}][contains(., '{text}') or @aria-label='{text}'])[last()]"
        self.until(lambda: self.find_element(By.XPATH, path).click() or True)
        self.settle()

    def fill(self, label, text):
        path = f"(//*[self::input or self::textarea][@aria-label='{label}'])[last()]"
        self.until(lambda: self.find_element(By.XPATH, path)).send_keys(text, Keys.TAB)
        self.settle()

    def shows(self, text):
        self.until(lambda: text in self.find_element(By.TAG_NAME, "body").text)

    def click_card(self, run_id):
        script = f"const network = {NETWORK}; return network?.canvasToDOM(network.body.nodes[arguments[0]])"
        at, frame = self.until(lambda: self.execute_script(script, run_id)), self.find_element(By.CSS_SELECTOR, FRAME)
        x, y = at["x"] - frame.size["width"] / 2, at["y"] - frame.size["height"] / 2
        ActionChains(self).move_to_element_with_offset(frame, x, y).click().perform()
        self.settle()


@pytest.fixture
def firefox():
    program, driver = shutil.which("firefox"), shutil.which("geckodriver")
    if not (program and driver):
        missing("Firefox with geckodriver")
    options = webdriver.FirefoxOptions()
    options.add_argument("-headless")
    with Firefox(options, webdriver.FirefoxService(driver)) as browser:
        browser.set_window_size(1440, 1100)
        yield browser


def test_from_signing_in_to_a_branch_on_the_tree(firefox, dashboard, actor, endpoint):
    def knows_more_when_told(body):
        question = body["messages"][-1]["content"]
        return question if "1000" in question or body["messages"][0]["role"] == "system" else "No idea."

    endpoint.answer = knows_more_when_told
    import_tests(actor, echo_tests(4), name="parcels")
    save_endpoint(actor, "Bot", "Bots", {"url": endpoint.url, "model": "m"})
    sidebar = "//*[@data-testid='stSidebar']"
    firefox.get(dashboard.url)
    firefox.find_element(By.NAME, "key").send_keys(dashboard.key, Keys.ENTER)
    firefox.press("Execute", sidebar)
    firefox.press("Score this run with")
    firefox.press("contains:")
    firefox.press("Execute Test Set")
    firefox.shows("25.0%")

    firefox.press("Runs", sidebar)
    firefox.click_card(get_run(actor, "latest").run.id)
    firefox.press("Edit settings")
    firefox.fill("System prompt", "Repeat the number.")
    firefox.shows("RECIPE")
    firefox.press("Execute Test Set")
    firefox.shows("▲ +75.0")

    firefox.press("Runs", sidebar)
    firefox.click_card(get_run(actor, "latest").run.id)
    firefox.shows("Repeat the number.")
    firefox.press("Compare", "//section[@aria-label='The selected run']")
    firefox.shows("3 fixed, 0 broken")
    firefox.back()
    firefox.shows("Derived from")
    firefox.back()  # one step for the click on the card, and one for the page
    firefox.until(lambda: "node=" not in firefox.current_url)
    firefox.back()
    firefox.shows("▲ +75.0")
    assert "/run?" in firefox.current_url
