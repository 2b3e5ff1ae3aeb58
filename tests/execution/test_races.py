"""Stops, launches and failures that meet at awkward moments."""

import asyncio
import os
import signal
from dataclasses import replace
from pathlib import Path
from threading import Event, Thread

import pytest
from sqlalchemy import text

import branchmark
from branchmark.actions import launch, runs
from branchmark.actions.testsets import delete_test_set, import_tests
from branchmark.errors import BadInput, NotFound
from branchmark.execution import store
from branchmark.execution.worker import queued_runs, run_worker
from branchmark.model.spec import RunSpec
from branchmark.runs.ending import SHUT_DOWN, Stop
from branchmark.sdk import execute
from tests.support.dashboard import wait_for
from tests.support.runs import all_results, echo_tests, evaluate, run_outputs

JUDGE = {
    "kind": "categorical_judge",
    "endpoint": "judge",
    "rubric": "OK?",
    "categories": ["a", "b"],
    "passing": ["a"],
}


def queue(actor, endpoint, runner, tests=3, **more):
    import_tests(actor, echo_tests(tests), name="tests")
    spec = {"tests": "tests", "endpoint": {"url": endpoint.url}, "model": "m", "metrics": ["contains"]}
    return launch.launch(actor, RunSpec(**spec | more), runner=runner)


def test_cancelling_a_queued_retry_gives_the_run_its_score_and_verdicts_back(actor):
    @branchmark.metric(report_only=True)
    def graded(output):
        return 1 / len(output.strip("?"))

    partial = run_outputs(actor, [{"prompt": "a", "expected": "a", "output": "a"}, {"prompt": "b", "expected": "b"}])
    launch.resume(actor, partial.id)
    run = launch.cancel(actor, partial.id)
    assert (run.status, run.score, run.errors) == ("partial", 1, 1)

    rows = [{"prompt": "a", "expected": "a"}, {"prompt": "?", "expected": "b"}]
    scored = branchmark.evaluate(str, rows, metrics=["contains", graded], score_by="graded")
    launch.resume(actor, scored.id, runner="local", functions=launch.Code(str, {"graded": graded}).describe())
    run = launch.cancel(actor, scored.id)
    assert (run.status, run.failed, run.errors) == (scored.status, 1, 0)


def test_a_run_cancelled_as_the_server_stops_is_not_resumed(actor, endpoint):
    def cancel_and_shut_down(run):
        launch.cancel(actor, run.id)
        return SHUT_DOWN

    endpoint.latency = 600
    assert launch.execute(actor, queue(actor, endpoint, "server"), cancel_and_shut_down).status == "cancelled"
    assert queued_runs(actor.db) == []


def test_a_local_run_that_was_cancelled_in_the_queue_can_be_resumed_or_deleted(actor, endpoint):
    first, second = queue(actor, endpoint, "local"), queue(actor, endpoint, "local")
    launch.cancel(actor, first.id)
    assert launch.execute(actor, launch.resume(actor, first.id, runner="local")).status == "succeeded"
    launch.cancel(actor, second.id)
    runs.delete_runs(actor, [second.id])
    with pytest.raises(NotFound, match="deleted"):
        launch.execute(actor, second)


def test_a_notebook_that_fails_before_the_first_call_leaves_no_run_queued(monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(execute, "showing_progress", interrupt)
        branchmark.evaluate(str, echo_tests(2), metrics=["contains"])
    assert branchmark.get_run("latest").status == "interrupted"
    assert branchmark.resume("latest", str).passed == 2


def test_ctrl_c_ends_a_python_loop_of_runs_and_keeps_the_results(actor):
    async def answer(prompt):
        if "1002" in prompt:
            os.kill(os.getpid(), signal.SIGINT)
            await asyncio.sleep(600)
        return prompt

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            for _ in range(2):
                branchmark.evaluate(answer, echo_tests(3), metrics=["contains"], concurrency=1)
    finally:
        signal.signal(signal.SIGINT, before)
    assert [(run.status, run.passed) for run in runs.list_runs(actor)[0]] == [("cancelled", 2)]


def test_a_stop_while_a_conversation_awaits_its_judge_keeps_what_its_user_cost(actor, endpoint):
    async def answer(body):
        await asyncio.sleep(600 if body["model"] == "j" else 0)
        return "hello"

    endpoint.answer = answer
    import_tests(actor, [{"goal": "Get a refund", "max_turns": 2}], name="chats")
    helpers = {"judge": {"url": endpoint.url, "model": "j"}, "player": {"url": endpoint.url, "model": "p"}}
    more = {"tests": "chats", "metrics": [JUDGE], "helpers": helpers, "simulated_user": {"endpoint": "player"}}
    spec = RunSpec(endpoint={"url": endpoint.url}, model="m", **more)
    judging = lambda _: Stop("cancelled") if endpoint.bodies[-1:] and endpoint.bodies[-1]["model"] == "j" else None  # noqa: E731
    run = launch.execute(actor, launch.launch(actor, spec, runner="local"), judging)
    [result] = all_results(actor, run.id)
    assert (result.verdict, result.reply.output, result.judge_input_tokens) == (None, "hello", 20)


def test_the_worker_does_not_pay_again_for_results_that_the_database_refuses(actor, endpoint, monkeypatch):
    if not actor.db.is_sqlite:
        pytest.skip("The fault is made with SQLite's own functions.")
    monkeypatch.setitem(store.PATIENCE_SECONDS, "sqlite", 0.2)
    with actor.write() as session:  # as a disk with room for a status, but not for results
        too_big = "SELECT zeroblob(2000000000)"
        session.connection().execute(text(f"CREATE TRIGGER no_room BEFORE INSERT ON result BEGIN {too_big}; END"))
    run, stopping = queue(actor, endpoint, "server"), Event()
    worker = Thread(target=run_worker, args=(actor.db, stopping))
    worker.start()
    try:
        wait_for(lambda: runs.get_run(actor, run.id).run.status == "interrupted" and not queued_runs(actor.db))
    finally:
        stopping.set()
        worker.join()
    assert len(endpoint.bodies) == 3
    assert "resume the run" in runs.get_run(actor, run.id).run.reason


def test_a_run_executes_the_tests_that_it_was_given_whatever_is_imported_meanwhile(actor, monkeypatch):
    monkeypatch.setattr(execute, "git_commit", lambda: import_tests(actor, echo_tests(5), name="tests") and None)
    assert branchmark.evaluate(str, echo_tests(2), metrics=["contains"]).total == 2


def test_a_test_set_that_is_deleted_during_a_launch_refuses_it(actor, endpoint, monkeypatch):
    monkeypatch.setattr(launch, "require_runnable", lambda _: delete_test_set(actor, "tests"))
    with pytest.raises(BadInput, match="deleted"):
        queue(actor, endpoint, "server")


def test_a_closed_pipe_stops_neither_the_run_nor_its_gate(actor, endpoint, spawn):
    endpoint.latency = 1.5
    import_tests(actor, echo_tests(2), name="tests")
    reading, writing = os.pipe()
    os.close(reading)
    flags = ("--url", endpoint.url, "--model", "m", "--metric", "contains", "--sequential", "--junit", "report.xml")
    process = spawn("run", "tests", *flags, stdout=writing, stderr=writing)
    os.close(writing)
    assert process.wait() == 0
    assert runs.get_run(actor, "latest").run.passed == 2
    assert Path("report.xml").exists()


def test_a_rescore_needs_no_key_for_the_simulated_user_and_a_browser_names_no_variable(actor, endpoint, monkeypatch):
    monkeypatch.setenv("PLAYER_KEY", "planted")
    player = {"url": endpoint.url, "model": "p", "api_key_env": "PLAYER_KEY"}
    user = {"simulated_user": {"endpoint": "player"}, "helpers": {"player": player}}
    run = evaluate(actor, endpoint, [{"goal": "Get a refund", "max_turns": 1}], metrics=["regex:echo"], **user)
    browser = replace(actor, local=False)
    assert launch.execute(browser, launch.rescore(browser, run.id, RunSpec(metrics=["regex:no"]))).failed == 1
    with pytest.raises(BadInput, match="from a variable"):
        launch.rescore(browser, run.id, RunSpec(helpers={"player": player | {"api_key_env": "HOME"}}))
    with pytest.raises(BadInput, match="from a variable"):  # a plan would keep it for a colleague to launch
        launch.preview(
            browser,
            RunSpec(
                parent=run.id,
                simulated_user={"endpoint": "other"},
                helpers={"other": {"url": endpoint.url, "model": "p"}, "judge": player | {"api_key_env": "HOME"}},
            ),
        )
