"""Several workers on one PostgreSQL."""

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from branchmark.actions import launch, runs
from branchmark.actions.workspaces import local_actor
from branchmark.execution.cluster import LEASE, SCHEMA, shards
from branchmark.store.tables.runs import Run
from tests.support.cluster import ended, query, queue, until, wait_for_workers
from tests.support.dashboard import wait_for
from tests.support.runs import all_results, echo_tests


@pytest.fixture
def workers(team, start_worker):
    started = [start_worker() for _ in range(3)]
    wait_for_workers(team, 3)
    return started


@given(st.integers(1, 30_000), st.integers(1, 5), st.integers(1, 300))
def test_shards_hold_each_test_once_and_share_the_runs_concurrency(tests, repeats, concurrency):
    found = list(shards(tests, repeats, concurrency))
    edges = [(shard["start"], shard["stop"]) for _, shard in found]
    assert [start for start, _ in edges] == [0, *(stop for _, stop in edges[:-1])]
    assert edges[-1][1] == tests
    assert sum({lane: shard["concurrency"] for lane, shard in found}.values()) <= concurrency


@pytest.mark.timeout(400)
@pytest.mark.slow
def test_a_run_survives_a_killed_worker_and_a_restart_of_the_database(team, workers, endpoint, postgres):
    endpoint.latency = 0.02
    run = queue(team, endpoint, 20_000, concurrency=64)
    until(team, run, lambda now: now.done > 2000)
    assert len(query(team, f"SELECT DISTINCT worker_id FROM {SCHEMA}.procrastinate_jobs WHERE status = 'doing'")) > 1
    workers[0].kill()
    until(team, run, lambda now: now.done > 5000)
    postgres.restart()
    run = ended(team, run, 300)
    assert (run.status, run.passed) == ("succeeded", 20_000)
    assert [result.position for result in all_results(team, run.id)] == list(range(20_000))
    assert len(endpoint.bodies) < 21_000
    assert [worker.poll() for worker in workers[1:]] == [None, None]


def test_order_limits_cancel_and_a_dead_endpoint_hold_across_workers(team, workers, endpoint):
    assert ended(team, queue(team, endpoint, 1100, concurrency=1)).passed == 1100
    assert (endpoint.prompts, endpoint.peak) == ([test["prompt"] for test in echo_tests(1100)], 1)

    endpoint.latency = 0.02
    assert ended(team, queue(team, endpoint, 60, {"max_concurrency": 3}, concurrency=32)).passed == 60
    assert endpoint.peak <= 3

    endpoint.latency = 600
    run = queue(team, endpoint, 9000)
    wait_for(lambda: endpoint.in_flight == 16)
    launch.cancel(team, run.id)
    assert ended(team, run).status == "cancelled"

    endpoint.latency, endpoint.answer = 0, lambda body: web.Response(status=401)
    run = ended(team, launch.resume(team, run.id))
    assert (run.status, run.stop_cause, "401" in run.reason) == ("interrupted", "endpoint_down", True)


def test_a_run_whose_workers_are_all_gone_is_interrupted_and_can_be_finished_here(team, workers, endpoint):
    endpoint.latency = 600
    run = queue(team, endpoint, 40)
    wait_for(lambda: endpoint.in_flight == 16)
    for worker in workers:
        worker.kill()
        worker.wait()
    assert runs.get_run(team, run.id).run.status == "running"  # the database may only have restarted
    with team.write() as session:
        session.get_one(Run, run.id).alive_until -= LEASE
    assert ended(team, run).status == "interrupted"
    endpoint.latency = 0
    assert launch.execute(team, launch.resume(team, run.id, runner="local")).passed == 40


def test_workers_and_the_command_line_go_through_pgbouncer_in_session_mode(
    pgbouncer_url, start_worker, endpoint, monkeypatch
):
    monkeypatch.setenv("BRANCHMARK_DATABASE_URL", pgbouncer_url)
    team, worker = local_actor(), start_worker()
    assert query(team, "SHOW enable_bitmapscan") == ["off"]
    assert ended(team, queue(team, endpoint, 60, {"max_concurrency": 3})).passed == 60

    endpoint.latency = 600
    run = queue(team, endpoint, 40)
    wait_for(lambda: endpoint.in_flight == 16)
    worker.kill()
    locks = "SELECT count(*) FROM pg_locks JOIN pg_database ON oid = database AND datname = current_database()"
    wait_for(lambda: query(team, f"{locks} WHERE locktype = 'advisory'") == [0], "its locks to end with it")
    with team.write() as session:
        session.get_one(Run, run.id).alive_until -= LEASE
    endpoint.latency = 0
    assert launch.execute(team, launch.resume(team, run.id, runner="local")).passed == 40
    team.db.engine.dispose()


@pytest.mark.parametrize("pgbouncer_url", ["transaction"], indirect=True)
def test_a_pooler_in_transaction_mode_is_refused(pgbouncer_url, cli, monkeypatch):
    monkeypatch.setenv("BRANCHMARK_DATABASE_URL", pgbouncer_url)
    assert "Use session mode" in cli("runs", status=1).stderr
