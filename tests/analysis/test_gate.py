import json
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import branchmark
from branchmark.actions.launch import cancel, launch
from branchmark.actions.runs import delete_runs
from branchmark.actions.tracking import log_experiments
from branchmark.analysis.markdown import code
from branchmark.model.spec import RunSpec
from tests.analysis.runs import marked
from tests.support.runs import run_outputs

NASTY = "@all #1 ![x](http://127.0.0.1/x) <script>a</script> `b` ``c`` \\| d | ]]> \x1b[31m \ufffe\n\n# e\n::error::f"


def failed(run, **rules):
    report = branchmark.gate(run, **rules)
    found = {check.rule: check.finding for check in report.checks if not check.passed}
    assert bool(report) == (not found)
    return found


@pytest.mark.parametrize("unit", [1e-14, 1, 1e9])
def test_a_tracked_score_is_gated_alike_in_any_unit(actor, unit):
    runs = [{"key": "old", "score": 0.7 * unit}, {"key": "new", "score": 0.8 * unit, "parent": "old"}]
    log_experiments(actor, [run | {"metric": "mse"} for run in runs])
    assert failed("new", no_regression=True)
    assert failed("new", no_regression=True, tolerance=0.09 * unit)
    assert failed("new", min_score=0.79 * unit)
    assert not failed("new", no_regression=True, tolerance=0.1 * unit, min_score=(0.7 + 0.1) * unit)


@pytest.mark.parametrize("run", [None, 5])
def test_what_is_no_run_is_refused(actor, run):
    with pytest.raises(branchmark.BranchmarkError, match="Give a run"):
        branchmark.gate(run)


def test_a_gate_without_a_rule_says_that_it_checked_no_score(actor, cli, tmp_path):
    marked(actor, "+---", name="run")
    report = tmp_path / "report.md"
    assert "No rule checks its score." in cli("gate", "run", "--markdown", str(report)).stderr
    assert "No rule checks its score." in report.read_text()
    assert "No rule" not in cli("gate", "run", "--min-score", "0.2").stderr
    assert "cannot both be" in cli("gate", "run", "--markdown", str(report), "--junit", str(report), status=2).stderr


def test_minimum_score(actor, cli):
    run = marked(actor, "+" * 7 + "-" * 3, name="run")
    assert not failed(run, min_score=0.7)
    assert failed(run, min_score=0.71) == {"Minimum score": "70.0% is below 71.0%."}
    assert "70.000000% is below" in failed(run, min_score=0.70001)["Minimum score"]
    assert "Gate passed" in cli("gate", "run", "--min-score", "70%").stderr
    assert json.loads(cli("gate", "run", "--min-score", "0.8", "--json", status=1).stdout)["passed"] is False


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("--min-score 80", "write 0.8"),
        ("--min-score -1", "no fraction"),
        ("--min-score nan", "finite"),
        ("--min-score high", "no number"),
        ("--no-regression --tolerance 2", "write 0.02"),
        ("--tolerance 0.1", "without no-regression"),
        ("--allow-noise", "without no-regression"),
        ("--max-errors -1", "max_errors"),
    ],
)
def test_a_rule_that_could_not_fail_is_refused_before_anything_runs(actor, cli, options, says):
    marked(actor, "+", name="run")
    assert says in cli("gate", "run", *options.split(), status=2).stderr
    assert says in cli("rerun", "run", *options.split(), status=2).stderr
    assert len(json.loads(cli("runs", "--json").stdout)) == 1


def test_errors_fail_a_gate_unless_they_are_allowed(actor, cli):
    run = marked(actor, "+" + "!" * 99, behaviors="a" * 100, name="run")
    assert failed(run, min_score=1) == {"Errors": "99 errors, with 0 allowed."}
    assert not failed(run, min_score=1, max_errors=99)
    assert failed(run, must_pass="a", max_errors=99) == {"Must pass": "1 of 100 passed, with 99 errors."}
    assert failed(marked(actor, "+!", holdout=[1])) == {"Errors": "1 error, with 0 allowed."}
    marked(actor, "+!", name="partial")
    cli("rerun", "partial", status=1)
    cli("rerun", "partial", "--max-errors", 1)


def test_must_pass(actor):
    run = marked(actor, "++-++", behaviors="aabbc", holdout=[4])
    assert not failed(run, must_pass=["a"])
    assert failed(run, must_pass=["a", "b"]) == {"Must pass": "1 of 2 passed."}
    for unknown in ("A", "c", ""):
        assert failed(run, must_pass=[unknown]) == {"Must pass": "The run has no test of this behavior. It has: a, b"}


def test_no_regression(actor):
    parent = marked(actor, "+" * 50, name="parent")
    slightly, clearly = (marked(actor, "-" * n + "+" * (50 - n), parent="parent") for n in (1, 15))
    assert "−2.0 points" in failed(slightly, no_regression=True)["No regression against"]
    assert not failed(slightly, no_regression=True, tolerance=0.02)
    assert failed(slightly, no_regression=True, tolerance=0.019)
    assert not failed(slightly, no_regression=True, allow_noise=True)
    assert failed(clearly, no_regression=True, allow_noise=True)
    assert not failed(slightly, no_regression=True, against=clearly)
    grown = branchmark.gate(marked(actor, "+" * 50 + "-", parent=parent.id), no_regression=True)
    assert grown and "on 50 shared tests (1 new)" in grown.checks[-1].detail


def test_what_cannot_be_shown_fails(actor):
    root = marked(actor, "++++", name="root")
    assert "has no parent" in failed(root, no_regression=True)["No regression"]
    assert "itself" in failed(root, no_regression=True, against="latest")["No regression"]
    assert "in production" in failed(root, no_regression=True, against="production")["No regression"]
    other = marked(actor, "++++", parent="root", metrics=["regex:yes"])
    assert "metrics differ" in failed(other, no_regression=True, allow_noise=True)["No regression against"]

    hidden = marked(actor, "+---", parent=marked(actor, "+!!!").id)
    assert "3 errors could turn the sign" in failed(hidden, no_regression=True)["No regression against"]

    queued = launch(actor, RunSpec(parent="root"))
    assert failed(queued) == {"Finished": "Its status is queued, so it has no score."}
    assert "cancelled" in failed(cancel(actor, queued.id), min_score=0, max_errors=9)["Finished"]
    delete_runs(actor, ["root"])
    assert "deleted" in failed(other, no_regression=True)["No regression"]


def test_reports_keep_users_text_as_text(actor, cli, tmp_path):
    name = "@all <b>|`x`"
    rows = [{"prompt": NASTY, "expected": "yes", "behavior": name, "output": "yes"}] * 2
    rows += [{"prompt": "held out", "expected": "yes", "output": "no", "holdout": True}]
    parent = run_outputs(actor, rows, name=name)
    run_outputs(actor, [{**row, "output": NASTY + "\0" * 9000} for row in rows], name="child", parent=parent.id)
    options = ("--no-regression", "--must-pass", NASTY, "--junit", "out/report.xml", "--markdown", "out/pr.md")
    printed = cli("gate", "child", *options, status=1).stderr
    assert "\x1b" not in printed and "\n::" not in printed

    report = ElementTree.parse(tmp_path / "out/report.xml").getroot()
    for element in (report, *report):
        counted = [len(element.findall(f".//{tag}")) for tag in ("testcase", "failure", "error")]
        assert [int(element.get(total)) for total in ("tests", "failures", "errors")] == counted
    cases = report.findall("testsuite[2]/testcase")
    assert len({(case.get("classname"), case.get("name")) for case in cases}) == len(cases) == 2
    assert "<script>a</script> `b` ``c`` \\| d | ]]> \\u001b[31m" in cases[0].find("failure").text
    assert len(report.findall("testsuite[@name='gate']/testcase/failure")) == 2

    summary = (tmp_path / "out/pr.md").read_text()
    assert "2 broken tests" in summary and "held out" not in summary
    blocks = MarkdownIt("commonmark").enable("table").parse(summary)
    pieces = [piece for block in blocks for piece in block.children or ()]
    assert {piece.type for piece in pieces} == {"text", "code_inline", "strong_open", "strong_close"}
    assert not any("@all" in piece.content for piece in pieces if piece.type == "text")
    assert sum(block.type == "heading_open" for block in blocks) == 1


@given(st.text(st.sampled_from("`\\ *<a\n|[]") | st.characters(), max_size=20))
def test_a_code_span_holds_any_text(text):
    (piece,) = MarkdownIt().parseInline(code(text))[0].children
    assert piece.type == "code_inline"
    if text.isprintable():
        assert piece.content.strip() == " ".join(text.split())


def test_a_summary_without_a_parent_lists_what_failed(actor, tmp_path):
    assert not branchmark.gate(marked(actor, "+" + "-" * 12 + "!", behaviors="a" * 14), markdown="pr.md")
    summary = (tmp_path / "pr.md").read_text()
    assert "| `a` | 7.7% | 12 | 1 |" in summary and "- and 2 more" in summary and "<summary>1 error<" in summary
