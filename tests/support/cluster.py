"""Workers on a PostgreSQL of their own."""

import subprocess
import sys

import pytest
from sqlalchemy import text

from branchmark.actions import launch, runs
from branchmark.actions.testsets import import_tests
from branchmark.actions.workspaces import local_actor
from branchmark.errors import StorageError
from branchmark.execution.cluster import SCHEMA
from branchmark.model.run import ACTIVE
from branchmark.model.spec import RunSpec
from tests.support.dashboard import wait_for
from tests.support.runs import echo_tests

IMPATIENT = """
from branchmark.cli import worker
from branchmark.execution import cluster, freezes
from branchmark.store import locks

cluster.HEARTBEAT_SECONDS, cluster.STALLED_SECONDS, freezes.FROZEN_SECONDS = 0.2, 2, 1
worker.SILENT_WRITE_SECONDS, locks.LEASE_SECONDS = 1.5, 3
"""


@pytest.fixture
def team(postgres_url, monkeypatch):
    monkeypatch.setenv("BRANCHMARK_DATABASE_URL", postgres_url)
    actor = local_actor()
    yield actor
    actor.db.engine.dispose()


@pytest.fixture
def start_worker(tmp_path):
    """Starts `branchmark worker` after the Python code `setup`, such as `IMPATIENT`. It logs to `workers.log`."""
    started, log_file = [], tmp_path / "workers.log"

    def start(setup=""):
        command = [sys.executable, "-c", f"{setup}\nfrom branchmark.__main__ import start\nstart()", "worker"]
        started.append(subprocess.Popen(command, stdout=log, stderr=log))
        return started[-1]

    with log_file.open("a") as log:
        yield start
    for worker in started:
        worker.kill()
        worker.wait()
    print(log_file.read_text()[-5000:])


def wait_for_workers(actor, count):
    def registered():
        try:
            return query(actor, f"SELECT count(*) FROM {SCHEMA}.procrastinate_workers") == [count]
        except Exception:  # the first worker makes the table
            return False

    wait_for(registered, f"{count} workers")


def query(actor, sql):
    with actor.read() as session:
        return list(session.connection().scalars(text(sql)))


def queue(actor, endpoint, tests, limits=(), **spec):
    import_tests(actor, echo_tests(tests), name="tests")
    inline = {"url": endpoint.url, **dict(limits)}
    return launch.launch(actor, RunSpec(tests="tests", endpoint=inline, model="m", metrics=["contains"], **spec))


def until(actor, run, reached, seconds=90):
    def look():
        try:
            now = runs.get_run(actor, run.id).run
        except StorageError:
            return None
        return now if reached(now) else None

    return wait_for(look, "the run", seconds)


def ended(actor, run, seconds=90):
    return until(actor, run, lambda now: now.status not in ACTIVE, seconds)
