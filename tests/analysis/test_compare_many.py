import json

import httpx
import pytest

import branchmark
from branchmark.errors import BadInput
from tests.analysis.runs import marked


def test_three_runs_give_one_summary_in_the_terminal_in_python_and_on_a_server(
    actor, dashboard, cli, tmp_path, monkeypatch
):
    for name, marks in {"a": "+--+-", "b": "++-++", "c": "-+!++"}.items():
        marked(actor, marks, holdout=[4], name=name)

    def answers():
        return [cli("compare", "a", "b", "c", "--show", "disagree", *more).stdout for more in ([], ["--json"])]

    text, printed = answers()
    assert "+25.0" in text and "They disagree on 2 of 4 tests." in text and "t4" not in text
    summary = json.loads(printed)
    assert [run["comparison"] and run["comparison"]["delta"] for run in summary["runs"]] == [None, 0.25, 0]
    assert [test["test_id"] for test in summary["listed"]] == ["t0", "t1"]
    with pytest.raises(BadInput, match="disagree"):
        branchmark.compare("a", "b", "c", show="broken")

    monkeypatch.setenv("BRANCHMARK_HOME", str(tmp_path / "elsewhere"))
    monkeypatch.setenv("BRANCHMARK_SERVER", dashboard.link())
    assert answers() == [text, printed]
    assert branchmark.compare("a", "b", "c").disagreements == 2
    route, runs = f"{dashboard.url}/api/workspaces/default/side-by-side", {"run": ["a", "b", "c"]}
    assert httpx.get(route, params=runs, headers=dashboard.headers, timeout=60).json() == summary | {"listed": []}
    page = httpx.get(f"{route}/tests", params=runs | {"show": "disagree"}, headers=dashboard.headers, timeout=60)
    assert page.json()["items"] == summary["listed"]
