"""Real processes that are killed, stopped, crowded and starved. Afterwards each test has one result."""

import asyncio
import json
import os
import resource
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
from aiohttp import web

from branchmark.actions import launch, runs
from branchmark.actions.testsets import import_tests
from branchmark.model.spec import RunSpec
from tests.support.dashboard import wait_for
from tests.support.runs import all_results, echo_tests, evaluate

TESTS = 60


class Gate:
    """An endpoint that answers so many calls, and leaves the rest hanging until it is opened."""

    def __init__(self, endpoint, answers):
        self.left, self.answered = answers, Counter()
        endpoint.answer = self.answer

    async def answer(self, body):
        while self.left <= 0:
            await asyncio.sleep(0.01)
        self.left -= 1
        self.answered[prompt := body["messages"][-1]["content"]] += 1
        return prompt

    def open(self):
        self.left = 10**9


@pytest.fixture
def spec(actor, endpoint):
    import_tests(actor, echo_tests(TESTS), name="tests")
    return {"tests": "tests", "endpoint": {"url": endpoint.url}, "model": "m", "metrics": ["contains"], "name": "run"}


@pytest.fixture
def start(spawn, spec, endpoint):
    command = ("run", "tests", "--url", endpoint.url, "--model", "m", "--metric", "contains", "--json")
    return lambda *more, **options: spawn(*command, *more, **options)


def when(actor, ref="latest", **wanted):
    def reached():
        found = [run for run in runs.list_runs(actor)[0] if ref in ("latest", run.name, run.id)]
        return found and all(getattr(found[0], name) == value for name, value in wanted.items()) and found[0]

    return wait_for(reached, f"a run with {wanted}")


def assert_whole(actor, ref, tests=TESTS):
    results = [(result.position, result.verdict) for result in all_results(actor, ref)]
    assert results == [(position, "pass") for position in range(tests)]
    assert runs.get_run(actor, ref).run.status == "succeeded"


def resume(actor, ref):
    return launch.execute(actor, launch.resume(actor, ref, runner="local"))


@pytest.mark.parametrize(
    ("sent", "status"), [(signal.SIGKILL, "interrupted"), (signal.SIGTERM, "interrupted"), (signal.SIGINT, "cancelled")]
)
def test_a_signal_to_the_command_loses_nothing_that_was_stored(actor, endpoint, start, sent, status):
    gate, process = Gate(endpoint, 25), start(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    run = when(actor, done=25, status="running")
    with pytest.raises(launch.BadInput, match="is running"):
        launch.resume(actor, run.id)
    process.send_signal(sent)
    printed, complained = process.communicate()
    assert "Traceback" not in complained
    assert sent == signal.SIGKILL or (json.loads(printed)["status"], process.returncode) == (status, 1)
    run = runs.get_run(actor, run.id).run
    assert (run.status, run.passed, run.score) == (status, 25, None)
    wait_for(lambda: endpoint.in_flight == 0)
    gate.open()
    assert_whole(actor, resume(actor, run.id).id)
    assert set(gate.answered.values()) == {1}


def test_the_server_finishes_its_run_after_the_worker_or_the_server_is_killed(actor, endpoint, spec, dashboard):
    def worker():
        found = subprocess.run(["pgrep", "-P", str(dashboard.process.pid)], capture_output=True, text=True).stdout
        return int(found) if found else None

    gate = Gate(endpoint, 15)
    run = launch.launch(actor, RunSpec(**spec))
    when(actor, done=15)
    os.kill(worker(), signal.SIGKILL)
    if actor.db.is_sqlite:
        when(actor, status="running", restarts=1)
    else:  # a cluster takes the shards over, and the run stays running
        wait_for(lambda: endpoint.in_flight == 0)
    gate.left = 15
    when(actor, done=30)
    dashboard.process.kill()
    wait_for(lambda: endpoint.in_flight == 0)  # the worker does not outlive its server
    when(actor, status="interrupted" if actor.db.is_sqlite else "running")
    gate.open()
    dashboard.start()
    when(actor, status="succeeded")
    assert_whole(actor, run.id)
    assert set(gate.answered.values()) == {1}


def test_cancel_stops_calls_that_hang_in_both_modes(actor, endpoint, spec, spawn):
    spawn("worker")
    for concurrency in (1, 8):
        gate = Gate(endpoint, 10)
        run = launch.launch(actor, RunSpec(**spec, concurrency=concurrency))
        when(actor, done=10, id=run.id)
        launch.cancel(actor, run.id)
        assert when(actor, status="cancelled").passed == 10
        wait_for(lambda: endpoint.in_flight == 0)
        gate.open()
        launch.resume(actor, run.id)
        when(actor, status="succeeded")
        assert_whole(actor, run.id)


def test_several_commands_and_a_worker_write_at_once(actor, endpoint, spec, start, spawn):
    gate = Gate(endpoint, 0)
    spawn("worker")
    launch.launch(actor, RunSpec(**spec, repeats=1, concurrency=2))
    commands = [start("--name", f"cli {number}", "--concurrency", 2) for number in range(3)]
    wait_for(lambda: endpoint.in_flight == 8, "all four runs")
    endpoint.latency = 0.02
    gate.open()
    while any(command.poll() is None for command in commands):
        runs.edit_run(actor, "run", tags=["busy"])
        time.sleep(0.05)
    assert [command.returncode for command in commands] == [0, 0, 0]
    when(actor, "run", status="succeeded")
    for name in ("run", "cli 0", "cli 1", "cli 2"):
        assert_whole(actor, name)
    assert set(gate.answered.values()) == {4}


def test_a_full_disk_stops_the_calls_and_resume_finishes(actor, endpoint, start, home):
    if not actor.db.is_sqlite:
        pytest.skip("A limit on file size does not reach a PostgreSQL server.")
    import_tests(actor, echo_tests(600), name="tests")
    endpoint.answer, endpoint.latency = lambda body: body["messages"][-1]["content"] + " and so on" * 2000, 0.02
    room = max(path.stat().st_size for path in home.glob("*.db*")) + 2**20
    process = start("--concurrency", 2, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    complained = process.communicate()[1]
    assert (process.returncode, "Traceback" in complained) == (1, False)
    assert "resume the run" in complained
    run = runs.get_run(actor, "latest").run
    assert run.status == "interrupted"
    assert 0 < run.done <= len(endpoint.bodies) < 300
    endpoint.answer, endpoint.latency = lambda body: body["messages"][-1]["content"], 0
    assert_whole(actor, resume(actor, run.id).id, 600)


class Misbehaving(web.StreamResponse):
    def __init__(self, how):
        super().__init__(headers={"Content-Type": "application/json"})
        self.how = how

    async def prepare(self, request):
        await super().prepare(request)
        if self.how == "resets":
            request.transport.abort()
        while True:
            await self.write({"hangs": b"", "drips": b" "}.get(self.how, b" " * 2**20))
            await asyncio.sleep(0 if self.how == "never ends" else 0.05)


def test_an_endpoint_that_misbehaves_for_some_tests_costs_only_those(actor, endpoint):
    ways = dict(zip(("1001", "1003", "1005", "1007"), ("hangs", "drips", "resets", "never ends"), strict=True))

    def answer(body):
        prompt = body["messages"][-1]["content"]
        return Misbehaving(ways[prompt[-5:-1]]) if prompt[-5:-1] in ways else prompt

    endpoint.answer = answer
    import_tests(actor, echo_tests(10), name="tests")
    impatient = {"url": endpoint.url, "timeout": 2, "retries": 0}
    run = launch.launch(
        actor, RunSpec(tests="tests", endpoint=impatient, model="m", metrics=["contains"]), runner="local"
    )
    run = launch.execute(actor, run)
    assert (run.status, run.passed, run.errors) == ("partial", 6, 4)
    ways.clear()
    assert_whole(actor, resume(actor, run.id).id, 10)


def test_a_pattern_or_template_that_would_run_for_ever_is_an_error_of_its_test(actor, endpoint):
    rows = [{"prompt": "short", "size": "1"}, {"prompt": "a" * 5000 + "!", "size": "99999"}]
    import_tests(actor, rows, name="tests")
    endpoint.answer = lambda body: body["messages"][-1]["content"]
    pattern = evaluate(actor, endpoint, metrics=["regex:^(a|aa)+$|short"])
    loops = "{% for a in range(size|int) %}{% for b in range(size|int) %}{% endfor %}{% endfor %}{{ prompt }}"
    template = evaluate(actor, endpoint, metrics=["regex:short"], prompt_template=loops)
    for run in (pattern, template):
        assert [result.verdict for result in all_results(actor, run.id)] == ["pass", "error"]
    assert [result.reply.output for result in all_results(actor, pattern.id)] == [row["prompt"] for row in rows]


def test_a_backup_made_during_a_run_is_restored_and_resumed(actor, endpoint, start, cli, monkeypatch, tmp_path):
    gate, process = Gate(endpoint, 25), start()
    run = when(actor, done=25)
    cli("backup", "backup.zip")
    process.kill()
    wait_for(lambda: endpoint.in_flight == 0)
    gate.open()
    monkeypatch.setenv("BRANCHMARK_HOME", str(tmp_path / "elsewhere"))
    monkeypatch.delenv("BRANCHMARK_DATABASE_URL", raising=False)
    cli("restore", Path("backup.zip"))
    assert json.loads(cli("resume", run.id, "--json").stdout)["passed"] == TESTS
    assert set(gate.answered.values()) == {1}
