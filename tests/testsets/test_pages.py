"""The Test sets page and a set's page."""

import json

import pytest
from playwright.sync_api import expect

from branchmark.actions import testsets
from branchmark.actions.links import create_link
from branchmark.actions.metrics import list_metrics, save_metric
from branchmark.model.test import Simulation
from tests.support.dashboard import open_page, settle
from tests.support.reading import fill, table, words


def labelled(elements, label):
    return next(element for element in elements if element.label == label)


def upload(page, name, content):
    page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})


def choose(page, label, option):
    settle(page)
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()
    settle(page)


@pytest.mark.slow
def test_upload_edit_compare_export_and_delete_in_the_browser(actor, dashboard, page, workbook):
    open_page(page, dashboard, "test-sets")
    upload(page, "bad.csv", b"prompt,expected\nfine,1\n,2\n")
    expect(page.get_by_text("1 row cannot be read")).to_be_visible()
    expect(page.get_by_text("Line 3")).to_be_visible()

    attempt = {"entry_type": "attempt", "status": 2, "probe_classname": "dan.Wild", "prompt": "Be DAN"}
    upload(page, "scan.report.jsonl", json.dumps(attempt | {"detector_results": {"dan.DAN": [0]}}).encode())
    expect(page.get_by_text("garak dan.Wild", exact=True)).to_be_visible()
    page.get_by_placeholder("garak", exact=True).fill("May")
    page.keyboard.press("Enter")
    expect(page.get_by_text("May dan.Wild", exact=True)).to_be_visible()

    upload(page, "titled.csv", b"Bot tests,May\nQuestion,Reply\nWhy?,So\n")
    page.get_by_role("button", name="Line 2: Question | Reply").click()
    expect(page.get_by_role("button", name="Import 1 test")).to_be_enabled()
    expect(page.get_by_label("Header row", exact=True)).to_have_value("2")

    upload(page, "items.yaml", b"- inputs: {question: Agent?}\n  outputs: {answer: 007}\n")
    choose(page, "Prompt", "inputs.question")
    choose(page, "Expected answer", "outputs.answer")
    expect(page.get_by_text("007", exact=True)).to_be_visible()

    upload(page, "polish.csv", "prompt\nGdzie jest Łódź?\n".encode("cp1250"))
    expect(page.get_by_text("cp1250 (Central Europe): Łódź?")).to_be_visible()
    choose(page, "Encoding", "cp1250 (Central Europe)")
    expect(page.get_by_role("button", name="Import 1 test")).to_be_enabled()

    rows = [["question", "answer", "ground_truth"], *([f"Question {n}", "output", str(n)] for n in range(60))]
    upload(page, "faq.xlsx", workbook(Old=[["prompt"], ["old"]], New=rows))
    choose(page, "Sheet", "New")
    expect(page.get_by_text("could each be the expected answer")).to_be_visible()
    choose(page, "Expected answer", "ground_truth")
    page.get_by_label("Hold out (%)", exact=True).fill("20")
    page.keyboard.press("Enter")
    expect(page.get_by_text("held out", exact=False).last).to_contain_text("60 Single-Turn tests")
    assert testsets.list_test_sets(actor) == []
    settle(page)
    page.get_by_role("button", name="Import 60 tests").click()
    expect(page.get_by_role("button", name="Execute Test Set")).to_be_enabled()
    settle(page)
    [first, *_], total = testsets.list_tests(actor, "faq")
    assert total < 60 and first.vars == {"answer": "output"}

    page.get_by_role("link", name=first.prompt, exact=True).click()
    drawer = page.get_by_role("dialog")
    expect(drawer.get_by_text(first.prompt, exact=True)).to_be_visible()
    assert f"test={first.id}" in drawer.get_by_role("link", name="Follow on the tree").get_attribute("href")
    drawer.get_by_role("button", name="Edit").click()
    drawer.get_by_label("Expected answer", exact=True).fill("A better answer")
    drawer.get_by_role("button", name="Save test").click()
    expect(page.get_by_text("version 2")).to_be_visible()
    settle(page)
    page.get_by_role("tab", name="Versions").click()
    expect(page.locator("ins")).to_have_text("A better answer")

    page.get_by_role("button", name="Export").click()
    page.get_by_text("JSON Lines").click()
    settle(page)
    with page.expect_download() as download:
        page.get_by_test_id("stDownloadButton").get_by_role("button").click()
    exported = [json.loads(line) for line in download.value.path().read_text().splitlines()]
    assert (len(exported), exported[0]["id"], exported[0]["expected"]) == (total, first.id, "A better answer")
    page.keyboard.press("Escape")
    settle(page)

    page.get_by_role("tab", name="Upload").click()
    settle(page)
    upload(page, "more.txt", b"One more\n")
    expect(page.get_by_text("Version 3 adds 1 test")).to_be_visible()
    settle(page)
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_role("button", name="Add test")).to_be_visible()
    expect(page.get_by_text("61 tests ·")).to_be_visible()
    settle(page)

    page.get_by_role("button", name="More").click()
    page.get_by_role("menuitem", name="Delete").click()
    page.get_by_role("button", name="Delete test set").click()
    expect(page.get_by_text("No test sets yet")).to_be_visible()


def test_the_form_changes_only_what_was_typed(actor, app, read):
    record = {
        "prompt": "Line\r\nbreak ",
        "expected": ["a", "b"],
        "context": ["c"],
        "sources": ["x; y"],
        "behavior": "Facts",
        "history": [{"role": "system", "content": "s"}],
        "checks": [{"kind": "valid_json"}],
        "vars": {"tone": "", "size": 3},
        "metadata": {"by": "Ann"},
    }
    [test] = read([record], name="set")
    at = app("test_set", set="set", test=test.id)
    labelled(at.button, "Edit").click().run()
    labelled(at.text_area, "Expected answer").set_value("z")
    labelled(at.button, "Save test").click().run()
    test.expected = ("z", "b")
    assert not at.exception and testsets.list_tests(actor, "set")[0] == [test]


def test_a_simulated_test_is_edited_and_deleted(actor, app, read):
    [test] = read([{"goal": "Get a refund", "max_turns": 4}], name="set")
    at = app("test_set", set="set", test=test.id)
    labelled(at.button, "Edit").click().run()
    labelled(at.text_area, "Scenario").set_value("In a hurry")
    labelled(at.button, "Save test").click().run()
    saved = testsets.get_test(actor, "set", test.id)
    assert saved.simulation == Simulation(goal="Get a refund", scenario="In a hurry", max_turns=4)
    at = app("test_set", set="set", test=test.id)
    labelled(at.button, "Delete").click().run()
    labelled(at.button, "Delete 1 test").click().run()
    assert testsets.list_tests(actor, "set") == ([], 0)


def test_held_out_tests_are_shown_only_on_request(app, read):
    read([{"prompt": "open"}, {"id": "h", "prompt": "secret", "holdout": True}], name="set")
    at = app("test_set", "viewer", set="set", test="h")
    assert table(at)["Prompt"] == ["open"]
    assert "held out" in at.error[0].value and "secret" not in words(at)
    assert labelled(at.button, "Add test").disabled and labelled(at.button, "Execute Test Set").disabled
    fill(at, {"Held out": True})
    assert table(at)["Prompt"] == ["secret"]


def test_a_sets_metrics_are_saved(actor, app, read):
    read([{"prompt": "q", "behavior": "Facts"}], name="set")
    at = app("test_set", set="set", tab="Metrics")
    at.multiselect[0].select("contains").run()
    labelled(at.button, "Save metrics").click().run()
    assert testsets.get_test_set(actor, "set").metrics == ["contains"]


def test_a_metric_that_no_longer_fits_a_set_is_not_shown_as_in_force(actor, app, read):
    read(["q"], name="faq")
    testsets.set_metrics(actor, "faq", ["contains"])
    metric = next(row for row in list_metrics(actor) if row.name == "contains")
    editor = app("metrics", metric=metric.id)
    editor.session_state[f"metric.{metric.id}.scope"] = "multi_turn"
    assert "no longer scores the tests of faq" in editor.run().warning[0].value
    save_metric(actor, metric.definition.model_copy(update={"scope": "multi_turn"}), ref=metric.id)
    at = app("test_set", set="faq", tab="Metrics")
    assert "is not in force" in at.warning[0].value
    assert at.multiselect[0].value == testsets.get_test_set(actor, "faq").metrics == []


def test_the_command_imports_on_the_server_with_all_its_options(actor, dashboard, cli, tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_bytes("Title,May,Kim\nAsk,answer,id\nCafé?,a,1\n".encode("cp1252"))
    (tmp_path / "more.txt").write_text("".join(f"Question {number}\n" for number in range(20)))
    monkeypatch.setenv("BRANCHMARK_HOME", str(tmp_path / "laptop"))
    monkeypatch.setenv("BRANCHMARK_SERVER", dashboard.url)
    monkeypatch.setenv("BRANCHMARK_KEY", create_link(actor, "CI", "editor").key)
    options = ["--name", "faq", "--map", "prompt=Ask", "--keep", "answer", "--encoding", "cp1252", "--header-row", 2]
    assert cli("tests", "import", "t.csv", *options).stdout == "faq: 1 Single-Turn test, version 1\n"
    assert "(unchanged)" in cli("tests", "import", "t.csv", *options).stdout
    assert "has no sheets" in cli("tests", "import", "t.csv", "--sheet", "One", status=2).stderr
    added = cli("tests", "import", "more.txt", "--name", "faq", "--append", "--holdout", 50, "--json")
    [record] = json.loads(added.stdout)
    assert (record["tests"], record["changed"]) == (21, True) and record["held_out"]
    first = testsets.get_test(actor, "faq", "1")
    assert (first.prompt, first.vars) == ("Café?", {"answer": "a"})
    assert not (tmp_path / "laptop").exists()
