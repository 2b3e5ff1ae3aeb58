"""A process that is frozen, as by SIGSTOP or a sleeping laptop, holds nobody up and changes nothing when it wakes."""

import signal
import subprocess
import sys
import time
from threading import Thread

import pytest

from branchmark.actions import launch, runs
from branchmark.actions.testsets import import_tests
from branchmark.errors import Conflict
from branchmark.execution.executor import mark_started
from branchmark.execution.recorder import Recorder
from branchmark.execution.store import DatabaseStore
from branchmark.model.chat import Reply
from branchmark.model.result import Result
from branchmark.model.spec import RunSpec
from branchmark.model.test import Test
from branchmark.runs import liveness
from branchmark.store import locks
from branchmark.store.tables.runs import Run
from tests.support.cluster import IMPATIENT, ended, query, queue, until, wait_for_workers
from tests.support.dashboard import wait_for
from tests.support.runs import echo_tests

FREEZE_WHILE_STARTING_A_RUN = """
import os, signal
cluster.mark_started = lambda run: os.kill(os.getpid(), signal.SIGSTOP)
"""


@pytest.mark.parametrize("limits", [{}, {"max_concurrency": 8}])
@pytest.mark.slow
def test_a_worker_that_wakes_after_another_finished_its_run_changes_and_pays_nothing(
    team, start_worker, endpoint, tmp_path, limits
):
    sleeper, endpoint.latency = start_worker(IMPATIENT), 0.05
    run = queue(team, endpoint, 600, limits)
    until(team, run, lambda now: now.done > 30)
    sleeper.send_signal(signal.SIGSTOP)
    endpoint.latency, other = 0, start_worker(IMPATIENT)
    finished = ended(team, run)
    assert (finished.status, finished.done, finished.passed) == ("succeeded", 600, 600)
    other.terminate()
    other.wait()

    paid = len(endpoint.bodies)
    sleeper.send_signal(signal.SIGCONT)
    assert ended(team, queue(team, endpoint, 5)).passed == 5  # it is awake, and of use again
    sleeper.terminate()
    sleeper.wait()
    assert runs.get_run(team, run.id).run == finished
    assert len(endpoint.bodies) - paid - 5 <= 2  # a request may have been frozen on its way out
    assert "Traceback" not in (tmp_path / "workers.log").read_text()


def test_another_worker_takes_over_from_one_frozen_with_the_tending_and_the_writers_lock(team, start_worker, endpoint):
    run, sleeper = queue(team, endpoint, 20), start_worker(IMPATIENT + FREEZE_WHILE_STARTING_A_RUN)
    state = ["ps", "-o", "state=", "-p", str(sleeper.pid)]
    wait_for(lambda: subprocess.run(state, capture_output=True, text=True).stdout.startswith("T"), "it to freeze")
    start_worker(IMPATIENT)
    wait_for_workers(team, 2)
    assert ended(team, run).passed == len(endpoint.bodies) == 20


def test_a_process_that_lost_its_lock_does_not_end_the_run_of_the_one_that_took_over(team, endpoint, monkeypatch):
    monkeypatch.setattr(liveness, "PROBE_SECONDS", 0.5)
    import_tests(team, echo_tests(3), name="tests")
    spec = RunSpec(tests="tests", endpoint={"url": endpoint.url}, model="m", metrics=["contains"])
    run, endpoint.latency, taken = launch.launch(team, spec, runner="local"), 600, []

    def take_over(_):
        ours = "database = (SELECT oid FROM pg_database WHERE datname = current_database())"
        query(team, f"SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND {ours}")
        taken.append(liveness.take(team.db, run.id))

    with pytest.raises(Conflict, match="Another process"):
        launch.execute(team, run, take_over)
    assert runs.get_run(team, run.id).run.status == "running"
    taken[0].release()


def test_a_result_that_two_processes_store_counts_once(actor, endpoint):
    run = queue(actor, endpoint, 3)
    with actor.write() as session:
        mark_started(session.get_one(Run, run.id))
    for positions, verdict in (([0, 1], "pass"), ([1, 2], "fail")):
        recorder = Recorder(DatabaseStore(actor.db, run.id, locks.Lock(actor.db, "unused"), local=True))
        for position in positions:
            recorder.add(Result(position, 0, Test(prompt="?"), Reply("!"), verdict))
        recorder.flush(0)
    assert query(actor, "SELECT done || ' ' || passed || ' ' || failed FROM run") == ["3 2 1"]


def test_a_suspended_run_gives_up_its_part_of_an_endpoints_concurrency(actor, endpoint, monkeypatch):
    if not actor.db.is_sqlite:
        pytest.skip("The workers' test covers PostgreSQL.")
    monkeypatch.setattr(locks, "LEASE_SECONDS", 1)
    capped = {"url": endpoint.url, "max_concurrency": 2}
    script = f"import branchmark; branchmark.evaluate({capped}, {echo_tests(9)}, model='m', metrics=['contains'])"
    endpoint.latency = 600
    with subprocess.Popen([sys.executable, "-c", script], process_group=0) as process:
        try:
            wait_for(lambda: endpoint.in_flight == 2)
            endpoint.latency, run = 0, queue(actor, endpoint, 4, capped)
            waiting = Thread(target=launch.execute, args=(actor, run))
            waiting.start()
            time.sleep(1.5)
            assert len(endpoint.bodies) == 2  # a live process keeps its calls for longer than a lease
            process.send_signal(signal.SIGTSTP)
            assert ended(actor, run).passed == 4
            waiting.join()
        finally:
            process.kill()
