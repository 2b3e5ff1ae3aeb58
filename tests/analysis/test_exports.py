import csv
import io
import json
import os
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from python_calamine import CalamineWorkbook

import branchmark
from branchmark.actions.exports import export_results, fits_a_workbook
from branchmark.actions.launch import launch
from branchmark.errors import Forbidden
from branchmark.model.spec import RunSpec
from tests.analysis.runs import marked
from tests.support.runs import run_outputs

ROWS = [
    {"id": "007", "prompt": 'Say "hi",\nplease', "expected": "hi", "output": "hi", "city": "Zürich"},
    {"id": "b", "prompt": "Sum?", "expected": ["2", "two"], "output": "=1+0"},
    {"id": "c", "prompt": "Lost?", "expected": "x"},
    {"id": "d", "prompt": "Secret?", "expected": "x", "output": "x", "holdout": True},
]


def test_every_format_holds_the_same_results(actor, cli, tmp_path):
    branchmark.review(run_outputs(actor, ROWS, name="run"), "b", "pass", comment="near enough")
    records = [json.loads(line) for line in cli("results", "run").stdout.splitlines()]
    fields = ("test_id", "repeat", "prompt", "expected", "output", "verdict", "review")
    assert [[record[field] for field in fields] for record in records] == [
        ["007", 0, 'Say "hi",\nplease', "hi", "hi", "pass", None],
        ["b", 0, "Sum?", ["2", "two"], "=1+0", "fail", "pass"],
        ["c", 0, "Lost?", "x", None, "error", None],
    ]
    assert records[2]["error"] and records[1]["metrics"][0]["passed"] is False

    cli("results", "run", "--output", "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["test_id"], row["output"], row["metric:contains"], row["var:city"]) for row in rows] == [
        ("007", "hi", "1.0", "Zürich"),
        ("b", "'=1+0", "0.0", ""),
        ("c", "", "", ""),
    ]
    branchmark.export("run", "out.xlsx")
    header, *cells = (
        CalamineWorkbook.from_path(tmp_path / "out.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()
    )
    assert header == list(rows[0])
    assert [(row[0], row[header.index("output")]) for row in cells] == [("007", "hi"), ("b", "=1+0"), ("c", "")]
    suite = ElementTree.fromstring(cli("results", "run", "--format", "junit").stdout).find("testsuite")
    assert [[child.tag for child in case] for case in suite.iter("testcase")] == [[], ["failure"], ["error"]]


@pytest.mark.parametrize("format", ["jsonl", "csv", "junit"])
def test_held_out_results_need_a_request_and_a_person(actor, cli, format):
    run_outputs(actor, ROWS, name="run")
    assert "Secret?" not in cli("results", "run", "--format", format).stdout
    assert "Secret?" in cli("results", "run", "--format", format, "--holdout").stdout
    with pytest.raises(Forbidden):
        export_results(replace(actor, agent=True), "run", format, io.BytesIO(), holdout=True)


def test_a_terminal_is_shown_escapes_as_text(actor, spawn):
    run_outputs(actor, [{"prompt": "Hi?", "expected": "x", "output": "\x1b]0;owned\x07"}], name="run")
    screen, terminal = os.openpty()
    assert spawn("results", "run", "--format", "csv", stdout=terminal).wait() == 0
    shown = os.read(screen, 10_000)
    os.close(screen), os.close(terminal)
    assert b"\\u001b]0;owned" in shown and b"\x1b" not in shown


def test_an_unfinished_run_is_not_green_in_junit(actor, cli):
    launch(actor, RunSpec(parent=marked(actor, "+").id, name="queued"))
    assert ElementTree.fromstring(cli("results", "queued", "--format", "junit").stdout).get("failures") == "1"


def test_a_failed_export_leaves_the_older_file(actor, cli, tmp_path):
    (tmp_path / "out.xlsx").write_text("older")
    assert fits_a_workbook(actor, marked(actor, "+").id)
    run_outputs(actor, [{"prompt": "Long?", "expected": "x", "output": "x" * 40_000}], name="long")
    assert not fits_a_workbook(actor, "long")
    assert "Export CSV" in cli("results", "long", "-o", "out.xlsx", status=2).stderr
    assert "no run" in cli("results", "missing", "-o", "out.xlsx", status=2).stderr
    assert "Cannot write" in cli("results", "long", "-o", "out.xlsx/inside.csv", status=2).stderr
    assert (tmp_path / "out.xlsx").read_text() == "older"
