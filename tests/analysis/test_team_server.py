"""The REST routes, through the CLI and the Python API that call them."""

import json
import re

import httpx
import pytest

import branchmark
from branchmark.actions.links import create_link
from branchmark.errors import Forbidden
from tests.analysis.runs import marked


def without_progress(printed):
    """A slow machine adds lines such as "Comparing… (1 s)"."""
    return re.sub(r"(?m)^.*… \(\d.*\)\n", "", printed)


def test_the_server_answers_as_the_local_data_does(actor, dashboard, cli, tmp_path, monkeypatch):
    marked(actor, "++-+", behaviors="aabb", holdout=[3], name="a/b")
    marked(actor, "-+-+", behaviors="aabb", holdout=[3], name="child", parent="a/b", hypothesis="Shorter.")
    commands = [
        ("compare child --show broken --json", 0),
        ("follow tests --test t0 --json", 0),
        ("follow tests --behavior a", 0),
        ("troubled tests --json", 0),
        ("helped --json", 0),
        ("results a/b --format csv --holdout", 0),
        ("gate child --no-regression --must-pass a --must-pass b --json --junit j.xml --markdown m.md", 1),
        ("gate a/b --min-score 50%", 0),
        ("gate nothing", 2),
    ]

    def answers():
        printed = [without_progress(cli(*command.split(), status=status).output) for command, status in commands]
        printed = [re.sub(r"(?m)^.*… \(\d+ s\)\n", "", text) for text in printed]  # of a slow moment
        return printed, [(tmp_path / name).read_text() for name in ("j.xml", "m.md")]

    local = answers()
    monkeypatch.setenv("BRANCHMARK_HOME", str(tmp_path / "elsewhere"))
    monkeypatch.setenv("BRANCHMARK_SERVER", dashboard.link())
    assert answers() == local

    assert branchmark.review("child", "t0", "pass").reviewed_score == pytest.approx(2 / 3)
    viewer = dashboard.link(key=create_link(actor, "Vera", "viewer").key)
    assert branchmark.gate("a/b", server=viewer)
    with pytest.raises(Forbidden):
        branchmark.review("child", "t0", undo=True, server=viewer)
    assert json.loads(cli("review", "child", "t0", "--undo", "--json").stdout)["reviews"] == []

    marked(actor, "-+-+", behaviors="aabb", holdout=[3], name="other", parent="a/b", metrics=["regex:no$"])
    with pytest.raises(Forbidden):
        branchmark.compare("other", rescore=True, server=viewer)
    assert branchmark.compare("latest", rescore=True).delta == pytest.approx(1 / 3)

    route = f"{dashboard.url}/api/workspaces/default/runs/child"
    drawn = httpx.post(f"{route}/audit", json={"size": 2}, headers=dashboard.headers).json()["sample"]
    assert json.loads(cli("audit", "child", "--size", 3, "--json").stdout)[:2] == drawn
    for one in httpx.get(f"{route}/audit/unreviewed", headers=dashboard.headers).json()["items"]:
        review = {"test_id": one["test_id"], "repeat": one["repeat"], "verdict": "pass"}
        httpx.post(f"{route}/reviews", json=review, headers=dashboard.headers).raise_for_status()
    assert branchmark.audit("child", server=viewer).corrected_score == 1 == branchmark.get_run("child").corrected_score
    with pytest.raises(Forbidden):
        branchmark.audit("child", 3, server=viewer)

    mistyped = f"{dashboard.url}/api/workspaces/default/runs/child/gate?min-score=1"
    assert httpx.get(mistyped, headers=dashboard.headers).is_client_error
