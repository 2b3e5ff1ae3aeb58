"""Every combination of some settings, and variants that race."""

import asyncio
import json
import signal
from collections import Counter
from pathlib import Path
from threading import Event, Thread

import pytest

from branchmark.actions import runs
from branchmark.actions.sweep import grid_specs, launch_sweep
from branchmark.actions.testsets import import_tests
from branchmark.errors import BadInput
from branchmark.execution import worker
from branchmark.model.run import ACTIVE
from branchmark.model.spec import RunSpec
from tests.execution.test_stopping import by_model, number, same_order  # noqa: F401
from tests.support.dashboard import wait_for
from tests.support.runs import echo_tests, evaluate

RACE = ("--grid", "model=m0", "--grid", "model=m9", "--grid", "model=m3", "--stop-early", "--concurrency", 8)


@pytest.fixture
def target(actor, endpoint):
    import_tests(actor, echo_tests(300), name="tests")
    endpoint.answer, endpoint.latency = by_model, 0.05
    return "tests", "--url", endpoint.url, "--metric", "contains"


def test_a_config_runs_every_combination_and_flags_override_it(actor, endpoint, cli):
    evaluate(actor, endpoint, echo_tests(2), name="base", params={"top_p": 1})
    Path("brief.txt").write_text("Be brief.\n")
    grid = {"model": ["a", "b", "a"], "system_prompt": [{"file": "brief.txt"}, "Be kind."], "params.seed": [1, 2]}
    Path("eval.yaml").write_text(json.dumps({"parent": "base", "grid": grid}))
    assert json.loads(cli("run", "-c", "eval.yaml", "--dry-run", "--json").stdout) == {"runs": 8, "calls": 16}
    endpoint.bodies.clear()
    assert "They disagree on 0 of 2 tests" in cli("run", "-c", "eval.yaml", "--param", "seed=7").stdout
    sent = Counter((b["model"], b["messages"][0]["content"], b["seed"], b["top_p"]) for b in endpoint.bodies)
    assert sent == {(model, prompt, 7, 1): 2 for model in "ab" for prompt in ("Be brief.", "Be kind.")}
    assert runs.get_run(actor, "model b · system prompt “Be kind.”").run.passed == 2


@pytest.mark.parametrize(
    ("grid", "flags", "message"),
    [
        ({"model": "a"}, (), "a list"),
        ({"model": []}, (), "from 1 to 50"),
        ({"repeats": [1, 2]}, (), "Cannot sweep"),
        ({"params.a": list(range(8)), "params.b": list(range(8))}, (), "not 64"),
        ({"model": ["a", "b"]}, ("--min-score", 0.5), "A gate is for one run"),
        ({}, ("--grid", "model=a", "--model", "b"), "both"),
    ],
)
def test_a_bad_grid_is_refused(endpoint, target, cli, grid, flags, message):
    Path("eval.yaml").write_text(json.dumps({"grid": grid}))
    assert message in cli("run", *target, "-c", "eval.yaml", *flags, status=2).stderr
    assert not endpoint.bodies


def test_a_race_stops_those_behind_and_finishes_the_best(endpoint, target, cli):
    ended = json.loads(cli("run", *target, *RACE, "--json").stdout)
    assert [(run["status"], run["score"]) for run in ended] == [
        ("stopped", None),
        ("succeeded", 0.9),
        ("stopped", None),
    ]
    assert len(endpoint.bodies) < 600
    assert (
        len({frozenset([number(b) for b in endpoint.bodies if b["model"] == m][:8]) for m in ("m0", "m3", "m9")}) == 1
    )
    assert [node["best_of_sweep"] for node in json.loads(cli("tree", "--json").stdout)["nodes"]].count(3) == 1
    assert json.loads(cli("compare", "model m9", "model m3", "--json").stdout)["interval"][1] < 0


def test_a_quick_variant_waits_for_a_slow_one(endpoint, target, cli):
    async def answer(body):
        await asyncio.sleep(0.2 if body["model"] == "m9" and len(endpoint.bodies) < 200 else 0)
        return by_model(body)

    endpoint.answer, endpoint.latency = answer, 0.005
    loser, *_ = json.loads(cli("run", *target, *RACE, "--json").stdout)
    assert loser["status"] == "stopped"
    assert loser["done"] < 150


def test_ctrl_c_cancels_a_whole_race(actor, endpoint, target, spawn):
    endpoint.latency = 2
    # A shell starts a background job with Ctrl-C ignored, and its children inherit that.
    process = spawn("run", *target, *RACE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_for(lambda: len(endpoint.bodies) >= 24)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 1
    assert [run.status for run in runs.list_runs(actor, runs.RunFilter())[0]] == ["cancelled"] * 3


def test_a_team_server_judges_a_race_and_a_child(actor, dashboard, endpoint, target, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("BRANCHMARK_HOME", str(tmp_path / "laptop"))
    monkeypatch.delenv("BRANCHMARK_DATABASE_URL", raising=False)
    monkeypatch.setenv("BRANCHMARK_SERVER", dashboard.link())
    endpoint.latency = 0.1
    assert "/side-by-side?run=" in cli("run", *target, *RACE).stdout
    assert [runs.get_run(actor, f"model m{n}").run.status for n in (0, 9)] == ["stopped", "succeeded"]
    flags = ("--parent", "model m9", "--model", "m1", "--stop-early", "--json")
    child = json.loads(cli("run", *flags, status=1).stdout)
    assert (child["status"], child["edge"]["tone"]) == ("stopped", "worse")


def test_the_runs_of_a_grid_share_its_budget(actor):
    specs = grid_specs(actor, RunSpec(max_cost=1), {"model": ["a", "b"], "params.seed": [1, 2]})
    assert [spec.max_cost for spec in specs] == [0.25] * 4


def test_the_worker_starts_a_whole_race_at_once(actor, endpoint, target, monkeypatch):
    monkeypatch.setattr(worker, "MAX_RUNS", 1)
    base = RunSpec(tests="tests", endpoint={"url": endpoint.url}, metrics=["contains"], stop_early=True, concurrency=8)
    specs = grid_specs(actor, base, {"model": ["m0", "m9"]})
    with pytest.raises(BadInput, match="same tests"):
        launch_sweep(actor, [specs[0], specs[1].model_copy(update={"repeats": 2})])
    loser, winner = launch_sweep(actor, specs)
    thread = Thread(target=worker.run_worker, args=(actor.db, stopping := Event()))
    thread.start()
    try:
        wait_for(lambda: runs.get_run(actor, winner.id).run.status not in ACTIVE)
    finally:
        stopping.set()
        thread.join()
    assert [runs.get_run(actor, run.id).run.status for run in (loser, winner)] == ["stopped", "succeeded"]
