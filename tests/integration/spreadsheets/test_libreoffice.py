"""Files that LibreOffice Calc has saved are imported, and our exports are opened with it."""

import csv
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import xlsxwriter

from tests.support.dashboard import missing

CSV = "csv:Text - txt - csv (StarCalc):{},34,{}"  # the codes of the delimiter, the quote and the character set
COMMA, SEMICOLON, TAB, UTF_8, UTF_16, WINDOWS_1252 = 44, 59, 9, 76, 65535, 1
AWKWARD = [
    *("007", "1e5", "1,5", "50%", "TRUE", "N/A", "2024-03-01", "3/4", "12345678901234567890", "-5", "+49 30 1234"),
    *("=1+1", "@SUM(A1)", "-a", "'quoted", 'say "hi"', "a;=1+1", "  padded  ", "two\nlines", "tab\there"),
    *(
        "Größe 日本語 😀",
        "שלום",
        "<r>rich</r>",
        "a_x000D_b",
        "a_x005F_b",
        "_x2603_",
        "bell\x07",
        "&amp; <b>",
        "long " * 2000,
    ),
]


@pytest.fixture(scope="session")
def calc(tmp_path_factory):
    """Opens a file, and saves it in a format."""
    program = shutil.which("soffice") or missing("LibreOffice")
    profile = f"-env:UserInstallation={tmp_path_factory.mktemp('profile').as_uri()}"

    def save_as(file, format):
        folder = tmp_path_factory.mktemp("saved")
        reading = ["--infilter=CSV:44,34,76"] * str(file).endswith(".csv")
        subprocess.run(
            [program, profile, "--headless", *reading, "--convert-to", format, "--outdir", folder, file], check=True
        )
        return next(folder.iterdir())

    return save_as


@pytest.fixture
def imported(cli):
    def tests_of(file, name="again", *options):
        cli("tests", "import", file, "--name", name, *options)
        return [
            json.loads(line) for line in cli("tests", "export", name, "--format", "jsonl").stdout.split("\n") if line
        ]

    return tests_of


@pytest.fixture
def awkward(imported):
    rows = [{"prompt": text, "expected": text, "note": text, "holdout": n == 3} for n, text in enumerate(AWKWARD)]
    Path("awkward.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return imported("awkward.jsonl", "awkward")


def test_typed_cells_are_read_as_they_are_shown(calc, imported):
    typed = {"50%": "50%", "12.5%": "12.5%", "2024-03-01": "2024-03-01", "TRUE": "TRUE", "1234567": "1234567"}
    typed |= {"0.1": "0.1", "=0.1+0.2": "0.3", "=6*7": "42", '="a"&"b"': "ab", "=1/0": "#DIV/0!", "N/A": "N/A"}
    with Path("typed.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["prompt", "expected"], *([f"Row {n}", text] for n, text in enumerate(typed))])
    assert [test["expected"] for test in imported(calc("typed.csv", "xlsx"))] == list(typed.values())


def test_a_western_csv_is_read_once_its_encoding_is_named(calc, cli, imported):
    Path("prices.csv").write_text('prompt,expected\nGröße; in €?,"1,5 m"\n', encoding="utf-8")
    saved = calc("prices.csv", CSV.format(SEMICOLON, WINDOWS_1252))
    assert "--encoding" in cli("tests", "import", saved, status=2).output
    (test,) = imported(saved, "prices", "--encoding", "cp1252")
    assert (test["prompt"], test["expected"]) == ("Größe; in €?", "1,5 m")


def test_a_formatted_workbook_with_a_title_merged_cells_and_other_sheets(calc, imported):
    with xlsxwriter.Workbook("team.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "Ask Ann before editing.")
        sheet = book.add_worksheet("Tests")
        sheet.merge_range("A1:C1", "Support questions")
        sheet.write_row("A3", ["behavior", "prompt", "expected"])
        sheet.merge_range("A4:A8", "billing")
        shown = {"000": 7, "0.0%": 0.125, "yyyy-mm-dd": 45352, "hh:mm": 9.5 / 24, "dd.mm.yyyy": 45352}
        for row, (shape, value) in enumerate(shown.items(), 3):
            sheet.write_rich_string(row, 1, "Question ", book.add_format({"bold": True}), str(row))
            sheet.write_number(row, 2, value, book.add_format({"num_format": shape}))
        sheet.write_comment("B4", "Check this one")
        sheet.set_row(4, options={"hidden": True})
        sheet.set_column("D:XFD", 12, book.add_format({"bg_color": "yellow"}))
    tests = imported(calc(calc("team.xlsx", "ods"), "xlsx"))
    assert [test["expected"] for test in tests] == ["007", "12.5%", "2024-03-01", "09:30", "2024-03-01"]
    assert [(test["behavior"], test["prompt"]) for test in tests] == [("billing", f"Question {n}") for n in range(3, 8)]


@pytest.mark.parametrize("format", ["ods", "xls"])
def test_a_format_that_we_do_not_read_says_how_to_save_it(calc, cli, format):
    Path("few.csv").write_text("prompt,expected\nHow much?,4\n")
    assert ".xlsx" in cli("tests", "import", calc("few.csv", format), status=2).output


def test_an_exported_workbook_that_is_opened_and_saved_holds_the_same_tests(calc, cli, imported, awkward):
    cli("tests", "export", "awkward", "--output", "ours.xlsx")
    assert imported(calc("ours.xlsx", "xlsx")) == awkward


@pytest.mark.parametrize("options", [(COMMA, UTF_8), (SEMICOLON, UTF_8), (TAB, UTF_16)])
def test_an_exported_workbook_that_is_saved_as_text_holds_the_same_texts(calc, cli, imported, awkward, options):
    cli("tests", "export", "awkward", "--output", "ours.xlsx")
    assert imported(calc("ours.xlsx", CSV.format(*options))) == awkward


@pytest.mark.parametrize("format", ["xlsx", "csv"])
def test_no_output_in_exported_results_becomes_a_formula(calc, cli, format):
    outputs = ["=1+1", "+1+1", "-1+1", "@SUM(1,1)", "a;=1+1", " =1+1"]
    Path("t.jsonl").write_text(
        "\n".join(json.dumps({"prompt": text, "expected": "a", "said": text}) for text in outputs)
    )
    cli("run", "t.jsonl", "--output-column", "said", "--metric", "contains")
    cli("results", "latest", "--output", f"results.{format}")
    sheet = calc(f"results.{format}", "fods").read_text()
    formulas = set(re.findall('table:formula="of:=(.*?)"', sheet))
    assert formulas <= {"TRUE()", "FALSE()"}  # which is how Calc holds a boolean
    assert sheet.count("=1+1") >= 2 * 3
