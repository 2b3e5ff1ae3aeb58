"""A team server's run while another machine executes it."""

import io
import json
import os
import sys
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pytest

import branchmark
from branchmark.actions import launch, leases, runs
from branchmark.actions.testsets import get_test_set, import_tests
from branchmark.errors import BadInput, Conflict, Forbidden
from branchmark.execution.worker import queued_runs
from branchmark.model.base import now
from branchmark.model.chat import Reply
from branchmark.model.result import Result
from branchmark.model.spec import RunSpec
from branchmark.model.test import Test
from branchmark.runs.bundle import encode_result
from branchmark.runs.ending import LOST, Stop
from branchmark.store.tables.runs import Run
from tests.support.dashboard import wait_for
from tests.support.runs import all_results, echo_tests

SPEC = RunSpec(tests="tests", endpoint={"url": "http://127.0.0.1:1/v1"}, model="m", metrics=["contains"])


@pytest.fixture
def link(actor):
    """An editor's link, and a set of three tests of which the last is held out."""
    import_tests(actor, [test | {"holdout": n == 2} for n, test in enumerate(echo_tests(3))], name="tests")
    return replace(actor, local=False)


def begin(link, run=None):
    run = run or launch.launch(link, SPEC, runner="remote")
    return leases.begin_run(link, run.id, io.BytesIO()).lease


def send(link, lease, *positions, **fields):
    fields = {"reply": Reply("!"), "verdict": "pass", "score": 1.0} | fields
    lines = b"".join(encode_result(Result(position, 0, Test(), **fields)) for position in positions)
    return leases.store_results(link, lease, io.BytesIO(lines))


def let_lapse(link, lease):
    with link.write() as session:
        session.get_one(Run, lease.run_id).alive_until = now() - timedelta(seconds=1)
    return runs.get_run(link, lease.run_id).run


def test_results_count_once_and_the_stored_test_says_which_are_held_out(link):
    lease = begin(link)
    send(link, lease, 0, 2)
    run = send(link, lease, 0)
    assert (run.status, run.done, run.passed) == ("running", 2, 1)
    assert leases.end_run(link, lease, LOST).status == "interrupted"


def test_impossible_results_and_requests_are_refused(link):
    lease = begin(link)
    for position, fields in ((3, {}), (-1, {}), (0, {"score": 7.0}), (0, {"reply": None})):
        with pytest.raises(BadInput, match="impossible"):
            send(link, lease, 1, position, **fields)
    with pytest.raises(BadInput):
        leases.end_run(link, lease, Stop("succeeded"))
    with pytest.raises(Conflict, match="newer metrics"):
        send(link, lease.model_copy(update={"metric_versions": {"contains": 1}}), 0)
    for caller in (replace(link, role="viewer"), replace(link, agent=True)):
        with pytest.raises(Forbidden):
            leases.begin_run(caller, lease.run_id, io.BytesIO())
        with pytest.raises(Forbidden):
            leases.end_run(caller, lease, LOST)
    for runner in ("local", "cluster"):
        with pytest.raises(BadInput, match="runner"):
            launch.launch(link, SPEC, runner=runner)
    assert [(run.status, run.done) for run in runs.list_runs(link)[0]] == [("running", 0)]


def test_a_run_whose_lease_ran_out_is_left_by_the_worker_and_goes_on(link):
    lease = begin(link)
    send(link, lease, 0)
    assert let_lapse(link, lease).status == "interrupted"
    assert queued_runs(link.db) == []
    run = send(link, lease, 1, 2)
    assert (run.status, run.done) == ("running", 3)
    assert leases.end_run(link, lease, LOST).score == 1


def test_late_results_disturb_no_resume_and_are_kept_once_it_has_ended(link):
    first = begin(link)
    let_lapse(link, first)
    second = begin(link, launch.resume(link, first.run_id, runner="remote"))
    with pytest.raises(Conflict, match="resumed elsewhere"):
        send(link, first, 0, 1)
    assert leases.end_run(link, first, LOST).status == "running"
    send(link, second, 0, verdict="fail", score=0.0)
    leases.end_run(link, second, Stop("cancelled"))
    run = send(link, first, 0, 1)
    assert (run.status, run.passed, run.failed) == ("cancelled", 1, 1)


def test_a_run_shows_live_is_cancelled_there_and_is_resumed_after_a_kill(
    actor, dashboard, endpoint, cli, spawn, empty_machine, monkeypatch
):
    def stored():
        return runs.get_run(actor, "live").run

    import_tests(actor, echo_tests(400), name="tests")
    empty_machine("laptop")
    monkeypatch.setenv("BRANCHMARK_SERVER", dashboard.link())
    monkeypatch.setenv("LAPTOP_KEY", "planted-key")
    endpoint.latency = 0.3
    flags = ("--url", endpoint.url, "--api-key-env", "LAPTOP_KEY", "--model", "m", "--metric", "contains")
    process = spawn("run", "tests", *flags, "--name", "live", "--concurrency", 2)
    wait_for(lambda: endpoint.bodies and stored().passed > 1)
    assert "Another process" in cli("resume", "live", status=2).stderr
    launch.cancel(actor, "live")
    assert (process.wait(), stored().status) == (1, "cancelled")

    before, process = stored().done, spawn("resume", "live")
    wait_for(lambda: stored().done > before)
    process.kill()
    process.wait()
    endpoint.latency = 0
    cli("resume", "live")
    assert stored().passed == 400 <= len(endpoint.bodies) <= 406
    assert len(json.loads(cli("sweep", "live", "model", "a", "b", "--json").stdout)) == 2
    plan = cli("plan", "add", "--parent", "live", "--set", "sample.size=2").stdout.strip()
    assert json.loads(cli("plan", "launch", plan, "--json").stdout)["passed"] == 2
    assert {headers["Authorization"] for headers in endpoint.headers} == {"Bearer planted-key"}

    assert "may read" in cli("run", "tests", *flags, "--queue", status=2).stderr
    monkeypatch.delenv("LAPTOP_KEY")
    assert "LAPTOP_KEY is not set" in cli("rerun", "live", status=2).stderr
    assert "LAPTOP_KEY is not set" in cli("sweep", "live", "model", "c", status=2).stderr
    assert not any("LAPTOP_KEY" in repr(runs.get_run(actor, run.id)) for run in runs.list_runs(actor)[0])
    cli("run", "--parent", "live", "--sample", 3, "--name", "queued", "--queue")
    wait_for(lambda: runs.get_run(actor, "queued").run.passed == 3)


def test_a_baseline_is_rescored_with_what_only_this_machine_has(
    actor, dashboard, endpoint, cli, empty_machine, monkeypatch
):
    def longer(output):
        return len(output) > 3

    import_tests(actor, echo_tests(2), name="tests")
    empty_machine("job")
    monkeypatch.setenv("BRANCHMARK_SERVER", dashboard.link())
    frame = pd.DataFrame(
        {"prompt": ["It is 1", "It is \x002"], "expected": [1, None], "day": pd.Timestamp("2025-01-02")}
    )
    base = branchmark.evaluate(str, frame, metrics=["regex:It"], name="base")
    assert get_test_set(actor, "tests").version.number == 1
    assert import_tests(actor, frame, name="tests")[0].version.id == runs.get_run(actor, base.id).run.version_id
    child = branchmark.evaluate(lambda prompt: prompt[:1], metrics=[longer], parent="base", name="child")
    assert list(child.results()["metric:longer"]) == [0, 0]
    assert branchmark.compare("base", "child", rescore=True).delta == -1
    assert not branchmark.gate("child", no_regression=True, rescore=True)

    monkeypatch.setenv("JUDGE_KEY", "planted-key")
    endpoint.answer = lambda body: json.dumps({"reason": "Fine.", "category": "a"}) if body["model"] == "j" else "Hi"
    judge = {"kind": "categorical_judge", "rubric": "OK?", "categories": ["a", "b"], "passing": ["a"]}
    helpers = {"judge": {"url": endpoint.url, "model": "j", "api_key_env": "JUDGE_KEY"}}
    config = {"endpoint": {"url": endpoint.url}, "model": "m", "metrics": [judge | {"endpoint": "judge"}]}
    Path("eval.yaml").write_text(json.dumps(config | {"helpers": helpers}))
    cli("run", "-c", "eval.yaml", "--parent", "base", "--name", "judged", "--no-regression", "--rescore")
    cli("gate", "judged", "--no-regression", "--against", "child", "--rescore")
    sent = [
        (body["model"], headers.get("Authorization"))
        for body, headers in zip(endpoint.bodies, endpoint.headers, strict=True)
    ]
    assert sorted(sent, key=str) == [("j", "Bearer planted-key")] * 6 + [("m", None)] * 2


def test_a_metric_that_is_installed_only_here_and_text_that_is_no_unicode(
    actor,
    dashboard,
    endpoint,
    spawn,
    empty_machine,
    monkeypatch,
    tmp_path,
):
    def passed(*words):
        out, said = spawn(*words, "--json").communicate()
        assert out, said
        return json.loads(out)["passed"]

    import_tests(actor, echo_tests(2), name="tests")
    empty_machine("job")
    monkeypatch.setenv("BRANCHMARK_SERVER", dashboard.link())
    (info := tmp_path / "site" / "team-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: team\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[branchmark.metrics]\npolite = team_metrics:polite\n")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(info.parent), *sys.path]))
    (info.parent / "team_metrics.py").write_text("def polite(output): return '1001' in output")
    assert passed("run", "tests", "--url", endpoint.url, "--model", "m", "--metric", "polite") == 1
    (info.parent / "team_metrics.py").write_text("def polite(output): return True")
    assert passed("rerun", "latest") == 2

    def broken(prompt):
        if "1000" in prompt:
            raise ValueError("half \ud83d")
        return "half \ud83d"

    run = branchmark.evaluate(broken, "tests", metrics=["contains", lambda output: (True, "half \ud83d")])
    assert [result.verdict for result in all_results(actor, run.id)] == ["error", "fail"]
