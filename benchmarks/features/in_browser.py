"""The jobs as a user does them in the dashboard. Each checks its outcome, and returns what the user waited."""

from functools import partial
from pathlib import Path
from typing import Any

from playwright.sync_api import Locator

from benchmarks.features import inputs
from benchmarks.features.case import Case, check
from benchmarks.features.user import User, Wait
from branchmark.actions.endpoints import list_endpoints, save_endpoint
from branchmark.actions.metrics import add_rubric
from branchmark.actions.runs import get_run, list_runs
from branchmark.actions.testsets import set_metrics
from branchmark.formats import count as counted
from pages.widgets.compare.preference_line import WHICH_IS_BETTER
from pages.widgets.runs.audit import AUDIT

TOAST, SUCCESS = "[data-testid=stToast]", "[data-testid=stAlertContentSuccess]"
DOWNLOAD = "[data-testid=stDownloadButton]"
FORMAT_NAMES = {"csv": "CSV", "xlsx": "Excel", "jsonl": "JSON Lines", "junit": "JUnit XML"}


def import_file(case: Case, file: Path, count: int) -> Wait:
    user, label = case.user, f"Import {count:,} tests"
    user.open("test-sets")
    preview = _choose_file(user, file, label)
    return preview + user.wait(user.button(label).click, TOAST, f"has {count:,} tests")


def score_outputs(case: Case, spec: dict[str, Any], count: int) -> Wait:
    user = case.user
    set_metrics(case.actor, spec["tests"], spec["metrics"])
    user.open("execute", tests=spec["tests"])
    user.click(user.page.get_by_role("radio", name="A column of the tests"))
    user.click(user.option("Output column", spec["output_column"]))
    user.fill("Name", spec["name"])
    return _launch(case, "Execute Test Set", count, output_column=spec["output_column"])


def call_endpoint(case: Case, spec: dict[str, Any], count: int) -> Wait:
    """The form offers only stored endpoints and metrics."""
    user = case.user
    if not list_endpoints(case.actor):
        save_endpoint(case.actor, "echo", "Shop", spec["endpoint"])
    metric = add_rubric(case.actor, "correctness", "echo", "judge").name if "helpers" in spec else "contains"
    set_metrics(case.actor, spec["tests"], [metric])
    user.open("execute", tests=spec["tests"])
    user.click(user.page.get_by_text("Advanced settings", exact=True))
    user.fill("Tests at once", str(spec["concurrency"]))
    if spec["stream"]:
        user.click(user.page.get_by_text("Stream", exact=True))
    return _launch(case, "Execute Test Set", count, concurrency=spec["concurrency"], stream=spec["stream"])


def reuse(case: Case, run: str, count: int) -> Wait:
    user = case.user
    user.open("execute", parent=run)
    user.click(user.page.get_by_text(f"Reuse {count - 1:,} outputs of the parent"))
    return _launch(case, "Execute Test Set", count, reuse=True)


def run_again(case: Case, run: str, count: int) -> Wait:
    case.user.open("execute", parent=run)
    return _launch(case, "Execute Test Set", count)


def race(case: Case, run: str, templates: list[str]) -> Wait:
    user = case.user
    _open_more(user, run)
    user.click(_entry(user, "Sweep"), user.page.get_by_text("Stop early", exact=True))
    user.click(user.option("Setting", "Prompt template"))
    user.fill("Variants", str(len(templates)))
    for number, template in enumerate(templates, 1):
        user.fill(f"Prompt template {number}", template)
    ended = "body:not(:has([role=dialog], progress)) .matrix thead"
    return user.wait(user.button(f"Launch {len(templates)} runs").click, ended, "^(?!.*(Queued|Running))")


def rescore(case: Case, run: str, metric: str, count: int) -> Wait:
    user = case.user
    _open_more(user, run)
    user.click(_entry(user, "Re-score"), user.button("Remove"), user.button("Add Metric"))
    user.click(user.page.get_by_role("dialog").get_by_text(metric, exact=True), user.button("Done"))
    return _launch(case, "Re-score Outputs", count, metrics=[metric])


def export_tests(case: Case, name: str, count: int) -> Wait:
    user = case.user
    user.open("test-set", set=name)
    waited = user.wait(user.button("Export").click, "button", "^(Download|Prepare the file)$")
    if user.button("Prepare the file").count():
        waited += user.wait(user.button("Prepare the file").click, DOWNLOAD, "Download")
    return waited + _download(user, "Download", "csv", count)


def export_results(case: Case, run: str, format: str, count: int) -> Wait:
    user, label = case.user, FORMAT_NAMES[format]
    user.open("run", run=run)
    return user.wait(user.button("Export").click, DOWNLOAD, label) + _download(user, label, format, count)


def search(case: Case, what: str, text: str, matches: int) -> Wait:
    user = case.user
    path, query = {"test": ("test-set", {"set": "orders"}), "result": ("run", {"run": "after"})}[what]
    user.open(path, **query)
    box = user.page.get_by_label(f"Search {what}s", exact=True)
    box.fill(text)
    outcome = (".note", f"^{counted(matches, what)}\\.") if matches else ("strong", f"No {what} matches")
    return user.wait(partial(box.press, "Enter"), *outcome)


def compare(case: Case, run: str) -> Wait:
    user = case.user
    user.open("run", run=run)
    find = user.page.get_by_test_id("stMain").get_by_role
    answer = user.wait(find("link", name="Compare").click, "[role=tab]", "Broken tests")
    return answer + user.wait(find("tab", name="Broken tests").click, ".card ins", "unknown")


def slices(case: Case, run: str, column: str) -> Wait:
    case.user.open("run", run=run, tab="Breakdown")
    return case.user.wait(case.user.option("Slice by", column).click, "h4", f"by {column}")


def side_by_side(case: Case, runs: tuple[str, ...]) -> Wait:
    """Adding the last run to the others."""
    user = case.user
    user.open("side-by-side", run=runs[:-1])
    return user.wait(user.option("Runs", runs[-1]).click, ".matrix thead", runs[-1])


def diagnose(case: Case, run: str) -> Wait:
    user = case.user
    user.open("run", run=run)
    return user.wait(user.page.get_by_test_id("stMain").get_by_role("link", name="Compare").click, ".confusion", ".")


def follow(case: Case, what: str, value: str) -> Wait:
    user = case.user
    user.open("", view="tree")
    user.click(user.button("Follow"))
    user.click(user.option("Test set", "orders"))
    if what == "test":
        user.fill("Search the tests", value)
    option = user.option(what.title(), "My order" if what == "test" else value)
    return user.wait(option.click, ".rest", f"^Following the {what}")


def judge_pairs(case: Case, run: str) -> Wait:
    user = case.user
    user.open("compare", child=run, tab=WHICH_IS_BETTER)
    return user.wait(user.button("Judge: ").click, ".figure", "^Wins less losses")


def draw_sample(case: Case, run: str, size: int) -> Wait:
    user = case.user
    user.open("review", run=run, show=AUDIT)
    user.fill("Results in the sample", str(size))
    return user.wait(user.button("Draw a sample").click, ".card", "^How an audit counts")


def duplicate(case: Case, run: str, count: int) -> Wait:
    _open_more(case.user, run)
    waited = case.user.wait(_entry(case.user, "Duplicate").click, TOAST, "This is the copy")
    copy = get_run(case.actor, "latest").run
    check("The copy", (copy.source, copy.done), ("replicate", count))
    return waited


def delete(case: Case, run: str) -> Wait:
    user = case.user
    _open_more(user, run)
    user.click(_entry(user, "Delete"))
    waited = user.wait(user.button("Delete 1 run").click, TOAST, "Deleted 1 run")
    check("The runs left of that name", sum(left.name == run for left in list_runs(case.actor)[0]), 0)
    return waited


def log(case: Case, file: Path, count: int) -> Wait:
    user, label = case.user, "Log experiments"
    user.open("adopt", **{"from": "File"})
    uploaded = _choose_file(user, file, label)
    return uploaded + user.wait(user.button(label).click, SUCCESS, f"{count:,} created")


def adopt(case: Case, url: str, metric: str, count: int) -> Wait:
    user = case.user
    user.open("adopt")
    user.fill("Tracking server", url)
    connected = user.wait(user.button("Connect").click, "label", "Selection metric")
    user.fill("Selection metric", metric)
    return connected + user.wait(user.button("Adopt").click, SUCCESS, f"Adopted {count:,} new runs")


def _choose_file(user: User, file: Path, next_button: str) -> Wait:
    choose = partial(user.page.locator("input[type=file]").set_input_files, file)
    return user.wait(choose, "button:enabled", next_button)


def _open_more(user: User, run: str) -> None:
    user.open("run", run=run)
    user.click(user.button("More"))


def _entry(user: User, name: str) -> Locator:
    return user.page.get_by_role("menuitem", name=name)


def _launch(case: Case, button: str, count: int, **settings: object) -> Wait:
    """Until the new run's page shows its score. A drawer lies over a page that has a score already."""
    user = case.user
    figure = "body:not(:has([role=dialog], [data-stale=true])) .figure"
    waited = user.wait(user.button(button).click, figure, "^Pass rate")
    detail = get_run(case.actor, "latest")
    check("The run", (detail.run.status, detail.run.done, detail.run.id in user.page.url), ("succeeded", count, True))
    check("Its settings", {name: getattr(detail.spec, name) for name in settings}, settings)
    return waited


def _download(user: User, label: str, format: str, count: int) -> Wait:
    waited, file = user.download(user.page.locator(DOWNLOAD).get_by_text(label, exact=True))
    check("The file's rows", inputs.rows_in(file, format), count)
    return waited
