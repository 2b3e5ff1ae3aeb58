import csv
import json

import pytest
from playwright.sync_api import expect

import branchmark
from branchmark.actions.launch import execute, launch
from branchmark.actions.runs import RunFilter, get_run, list_runs
from branchmark.actions.workspaces import local_actor
from branchmark.demo.hosting import running_demo
from branchmark.metrics.kinds import kind_named
from branchmark.model.spec import RunSpec
from tests.analysis.runs import marked
from tests.support.canvas import cards, click_node, edge_labels
from tests.support.clicking import choose
from tests.support.dashboard import open_page, settle, wait_for
from tests.support.reading import press, table, words
from tests.support.runs import run_outputs

NASTY = "![x](http://127.0.0.1:9/x) <img src=x onerror=window.hit=1> %{y} $a$"


def test_from_the_demos_tree_a_user_finds_which_change_broke_a_test(dashboard, page):
    demo = local_actor("demo")
    with running_demo(demo):
        culprit, before = (get_run(demo, name).run.id for name in ("Strict guardrail", "Add a guardrail"))
    open_page(page, dashboard, workspace="demo", view="tree")
    page.get_by_role("button", name="Follow").click()
    page.get_by_label("Search the tests").fill("password-1")
    page.get_by_label("Search the tests").press("Enter")
    settle(page)
    page.get_by_role("combobox", name="Test", exact=True).click()
    page.get_by_role("option", name="password").click()
    expect(page.get_by_text("Broke at")).to_contain_text("Strict guardrail (guardrail: basic → strict)")
    wait_for(lambda: "Broke here" in edge_labels(page).get(culprit, ""), "the marked edge")
    assert [run for run, label in edge_labels(page).items() if "Broke here" in label] == [culprit]
    assert "fail" in cards(page)[culprit].lower() and "pass" in cards(page)[before].lower()

    click_node(page, culprit)
    page.locator(".st-key-tree-panel").get_by_role("link", name="Compare").click()
    expect(page.get_by_text("3 fixed, 22 broken")).to_be_visible()
    page.get_by_role("tab", name="Broken tests").click()
    expect(page.locator(".diff ins").first).to_be_visible()
    expect(page.get_by_text("Retrieved context").first).to_be_visible()
    page.get_by_role("link", name="Follow on the tree").first.click()
    expect(page.get_by_text("Broke at")).to_contain_text("Strict guardrail")

    open_page(page, dashboard, "insights", workspace="demo")
    page.locator("td.plot").first.click()
    expect(page.get_by_text("What changed: retriever: keyword → bm25")).to_be_visible()
    settle(page)
    choose(page, "Baseline", "Shorter answers")
    expect(page.get_by_text("+30.8 points")).to_be_visible()

    open_page(page, dashboard, "insights", workspace="demo", tab="Flipping")
    page.locator("tbody tr").first.click()
    expect(page.get_by_text("Following the test")).to_contain_text("Someone stole my bicycle")


@pytest.mark.slow
def test_reviewing_by_keyboard_exporting_and_rescoring(actor, dashboard, page):
    run = marked(actor, "-+--", holdout=[3], name="first")
    open_page(page, dashboard, "review", run=run.id)

    def shows(text):
        expect(page.get_by_text(text).first).to_be_visible()
        settle(page)

    page.get_by_placeholder("Comment").fill("a pretty fair answer")
    page.keyboard.press("Tab")
    settle(page)
    page.keyboard.press("p")
    shows("2 of 2 · 1 reviewed")
    page.keyboard.press("f")
    shows("2 results reviewed, and none left")
    page.keyboard.press("u")
    shows("Question 2?")
    page.keyboard.press("ArrowLeft")
    shows("a pretty fair answer")
    assert [(own.test_id, own.verdict) for own in branchmark.review(run).reviews] == [("t0", "pass")]

    open_page(page, dashboard, "run", run=run.id)
    shows("Reviewed score 66.7%")
    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        page.get_by_test_id("stDownloadButton").get_by_text("CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        assert [row["review"] for row in csv.DictReader(file)] == ["pass", "", ""]

    rows = [{"id": "a", "prompt": NASTY, "expected": "yes", "behavior": NASTY, "category": NASTY}]
    before = run_outputs(actor, [rows[0] | {"output": "yes"}], tests="nasty", name=NASTY)
    spec = {"tests": "nasty", "parent": before.id, "metrics": ["exact_match"], "hypothesis": NASTY}
    after = run_outputs(actor, [rows[0] | {"output": NASTY}], name=NASTY, **spec)
    open_page(page, dashboard, "compare", child=after.id)
    page.get_by_role("button", name="Re-score the baseline").click()
    shows("0 fixed, 1 broken")
    shows("All shared tests")
    page.get_by_role("tab", name="Broken tests").click()
    expect(page.locator(".diff ins")).to_have_text(NASTY)
    assert page.locator("[data-testid=stMain] img").count() == 0 and not page.evaluate("window.hit")


def test_compare_at_each_stage(actor, app):
    assert "Nothing to compare yet" in words(app("compare"))
    first = marked(actor, "++--", name="same name")
    assert "Choose a baseline" in words(app("compare"))
    assert "There is no such run" in words(app("compare", child="gone"))
    other = marked(actor, " +++", tests="other", name="same name")
    page = app("compare", parent=first.id, child=other.id)
    assert "The test set differs" in words(page)
    assert "Shared tests only: +66.7 points" in words(press(page, "Compare the shared tests"))
    assert "−66.7 points" in words(press(page, "Swap"))
    stricter = marked(actor, "++--", parent=first.id, metrics=["exact_match"])
    assert app("compare", role="viewer", child=stricter.id).button[-1].disabled
    assert "when it has ended" in words(app("compare", child=launch(actor, RunSpec(parent=first.id)).id))


def test_compare_scores_an_older_version_of_a_metric_again_by_itself(actor, app, monkeypatch):
    first = marked(actor, "+---")
    contains = kind_named("contains")
    monkeypatch.setattr(contains, "version", contains.version + 1)
    child = marked(actor, "+++-", parent=first.id)
    assert "Not comparable" in words(app("compare", role="viewer", child=child.id))
    page = app("compare", child=child.id)
    assert "is being re-scored" in words(page)
    [queued], _ = list_runs(actor, RunFilter(statuses=["queued"], archived=None))
    execute(actor, queued)
    assert "+50.0 points" in words(page.run())


def test_what_helped_at_each_stage(actor, app, cli, tmp_path):
    assert "No run has a score yet" in words(app("insights"))
    marked(actor, "+-", name="root")
    assert "No comparable change yet" in words(app("insights"))
    marked(actor, "--", name="child", parent="root", hypothesis="Shorter.")
    assert (table(app("insights"))["Change"], "“Shorter.”" in words(app("insights"))) == (["−50.0"], True)
    assert "No run has a cost" in words(app("insights", tab="Cost and latency"))
    for tab, test in (("Never passed", "Question 1?"), ("Flipping", "Question 0?")):
        assert table(app("insights", tab=tab))["Test"] == [test]
    lines = [{"key": "a", "score": 0.7}, {"key": "b", "score": 0.8, "parent": "a", "metrics": {"f1": 0.5}}]
    (tmp_path / "log.jsonl").write_text("\n".join(json.dumps(line | {"metric": "roc_auc"}) for line in lines))
    cli("log", "log.jsonl")
    assert table(app("insights", task="supervised · roc_auc"))["Change"] == ["+0.100"]
    assert "+0.100: better" in words(app("compare", child="b"))


def test_a_viewer_reads_reviews_and_a_late_reviewer_is_told(actor, app):
    run = marked(actor, "--")
    late = app("review", run=run.id)
    branchmark.review(run, "t0", "pass", comment="fine by me")
    assert "changed meanwhile" in words(press(late, "Fail"))
    assert [own.verdict for own in branchmark.review(run).reviews] == ["pass"]
    viewer = app("review", role="viewer", run=run.id, show="Reviewed")
    assert "fine by me" in words(viewer)
    assert {button.label for button in viewer.main.button} == {"Previous", "Next"}
