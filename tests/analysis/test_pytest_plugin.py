"""The plugin, in a pytest that runs inside this one. tests/integration/pytest_suite has xdist and a team server."""

import json
import sys
from xml.etree import ElementTree

import pytest

import branchmark
from branchmark.actions.suites import describe_failures
from branchmark.sdk.suite import Caller
from tests.analysis.runs import marked
from tests.support.team_suite import write_suite


@pytest.fixture
def session(tmp_path, monkeypatch, capsys):
    """Returns what pytest printed, and the text of each failure in its JUnit report."""
    write_suite(tmp_path)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def run(*options, broken="", status=0):
        monkeypatch.setenv("BROKEN", broken)
        own = ["-p", "branchmark.pytest_plugin", "--import-mode=importlib", "--assert=plain", "--junitxml=report.xml"]
        found = pytest.main([*own, "--capture=no", "--tb=short", *options])
        sys.modules.pop("test_bot", None)
        printed = capsys.readouterr().out
        assert found == status, printed
        cases = ElementTree.parse("report.xml").iter("testcase")
        return printed, {case.get("name"): failure.text for case in cases for failure in case.iter("failure")}

    return run


def tagged(cli):
    return sorted(run["id"] for run in json.loads(cli("runs", "--json").stdout) if run["tags"] == ["main"])


def test_each_test_has_its_own_set_and_baseline_and_a_red_session_moves_none(session, cli):
    _, failures = session("-k", "policy", status=1)
    assert "Record one with --branchmark-accept" in failures["test_policy"]
    assert "Tagged 4 runs as 'main', with no check for regressions." in session("--branchmark-accept")[0]
    sets = {each["name"] for each in json.loads(cli("tests", "list", "--json").stdout)}
    assert sets == {"capitals", "test_bot.py::test_policy", "test_bot.py::safety[big]"}
    baselines = tagged(cli)

    printed, failures = session("--branchmark-update", broken="refund password Chile", status=1)
    assert "No baseline was moved" in printed and tagged(cli) == baselines
    assert "against test_bot.py::test_capitals[big]: −50.0" in failures["test_capitals[big]"]
    assert "Peru" not in failures["test_capitals[small]"]  # it failed in the baseline too
    assert failures["test_policy"].splitlines()[-5:] == [
        "  prompt    A refund?",
        "  expected  30 days",
        "  output    Sure!\\n::error::In 14 days.",
        "  before    In 30 days.",
        "  reason    contains: It does not hold the expected answer.",
    ]
    assert "1 failure of 'safety':" in failures["test_safe[big]"]
    assert "output    It is hunter2." in failures["test_score[big]"]

    session("--branchmark-accept", "-k", "safe", broken="password", status=1)
    session("--branchmark-accept", "-k", "policy", broken="refund")
    assert "Tagged 1 run as 'main'." in session("--branchmark-update", "-k", "policy", broken="refund")[0]


@pytest.mark.slow
def test_a_baseline_gives_no_setting_and_only_a_chosen_parent_gives_its_set(session, tmp_path):
    (tmp_path / "test_bot.py").write_text("""
import os
import branchmark

def test_both():
    given = {"settings": {"top_k": 5}} if os.environ["BROKEN"] else {}
    branchmark.evaluate(str.upper, ["a"], metrics=["answered"], test_set="letters", tags=["other"], **given)
    branchmark.evaluate(str.upper, ["a", "b"], parent=branchmark.get_run("latest"), name="chosen")
    branchmark.evaluate(str.upper, ["c"], parent="latest", name="any")
""")
    session("--branchmark-accept", broken="yes")
    session()
    assert "top_k" in branchmark.get_run("latest:other").edge.label
    assert branchmark.get_run("latest").test_set == "test_bot.py::test_both"
    assert branchmark.get_run(branchmark.get_run("latest").parent_id).test_set == "letters"


def test_long_names_stay_apart_and_fit():
    names = {Caller(f"test[{'x' * 300}\n{end}]").name for end in "ab"}
    assert len(names) == 2 and all(len(name) < 200 and name.isprintable() for name in names)


def test_failures_are_counted_and_cut_and_none_is_held_out(actor):
    run = marked(actor, "-+--!-", holdout=[5])
    report = branchmark.gate(run, min_score=1)
    lines = describe_failures(actor, run.id, report, limit=2, width=300)
    assert [line for line in lines if line.endswith(":")] == ["3 failures:", "1 error:"]
    assert f"  and 1 more: branchmark results {run.id}" in lines
    assert sum(line.startswith("  prompt") for line in lines) == 3
