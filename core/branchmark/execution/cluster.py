"""Many machines on one PostgreSQL: each run becomes Procrastinate jobs, one for each shard of its tests."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from threading import Event
from typing import Any

import procrastinate
import psycopg
from sqlmodel import col, select, update

from branchmark.errors import BranchmarkError, StorageError
from branchmark.execution.executor import mark_started, work_on_database
from branchmark.execution.worker import queued_runs
from branchmark.model.base import new_id, now
from branchmark.model.run import DOWN
from branchmark.runs.ending import LOST, Stop, conclude
from branchmark.runs.liveness import LEASE
from branchmark.store.database import Database
from branchmark.store.locks import Lock
from branchmark.store.tables.runs import Evaluation, Run

LANES = 8  # shards of one run in progress at once; they divide its concurrency
SHARD_RESULTS = 500  # at least, so that taking a shard costs little beside doing it
SHARD_WAVES = 50  # at least, as a lane idles while the last calls of a shard end
SLOTS = 16  # shards in progress on one worker
TICK_SECONDS, HEARTBEAT_SECONDS, STALLED_SECONDS = 0.3, 2, 15
# Jobs can be made again from the runs, so a new Procrastinate starts in a new schema and needs no migration.
SCHEMA = "branchmark_jobs_" + "_".join(version("procrastinate").split(".")[:2])
_UNFINISHED = "The worker left this shard unfinished."

log = logging.getLogger(__name__)


def run_cluster_worker(db: Database, stopping: Event) -> None:
    """After a lost connection it starts again as a new worker. The old one's jobs then stall, and are retried."""
    while not stopping.is_set():
        try:
            with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:  # psycopg refuses Windows' default
                runner.run(_serve(db, stopping))
        except (BranchmarkError, procrastinate.exceptions.ProcrastinateException, psycopg.Error) as error:
            log.warning("%s", error)
            stopping.wait(1)


def shards(tests: int, repeats: int, concurrency: int) -> Iterator[tuple[int, dict[str, int]]]:
    """Each with its lane. The shards of a lane are done one after another, so Sequential stays in file order."""
    lanes = max(1, min(LANES, concurrency, tests))
    widths = [concurrency // lanes + (lane < concurrency % lanes) for lane in range(lanes)]
    size = math.ceil(max(SHARD_RESULTS, SHARD_WAVES * widths[0]) / repeats)
    for first in range(0, tests, size * lanes):
        length, before = min(size * lanes, tests - first), 0
        for lane, width in enumerate(widths):
            start, stop = (first + length * share // concurrency for share in (before, before + width))
            before += width
            if stop > start:
                yield lane, {"start": start, "stop": stop, "concurrency": width}


async def _serve(db: Database, stopping: Event) -> None:
    address = db.engine.url.set(drivername="postgresql").render_as_string(hide_password=False)
    connector = procrastinate.PsycopgConnector(conninfo=address, configure=_use_schema)
    app, leaving, connection_probe = procrastinate.App(connector=connector), Event(), Lock(db, f"worker {new_id()}")

    @app.task(name="shard", retry=procrastinate.RetryStrategy(max_attempts=100, wait=1))
    def shard(run_id: str, start: int, stop: int, concurrency: int) -> None:
        _do_shard(db, run_id, slice(start, stop), concurrency, leaving.is_set)

    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(SLOTS + 4))
    asyncio.get_running_loop().set_exception_handler(_log_unawaited)
    connection_probe.acquire()
    _create_schema(db, address)
    async with app.open_async():
        options: dict[str, Any] = {"concurrency": SLOTS, "delete_jobs": "always", "install_signal_handlers": False}
        timing: dict[str, Any] = {"update_heartbeat_interval": HEARTBEAT_SECONDS, "fetch_job_polling_interval": 0.1}
        jobs = asyncio.create_task(app.run_worker_async(**options, **timing))
        try:
            while not (stopping.is_set() or jobs.done() or connection_probe.is_lost()):
                await _coordinate(db, app)
                await asyncio.sleep(TICK_SECONDS)
        finally:
            leaving.set()
            jobs.cancel()
            await asyncio.gather(jobs, return_exceptions=True)
            connection_probe.release()


def _log_unawaited(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Procrastinate fails to end a job that another worker has ended meanwhile, which does no harm."""
    if isinstance(error := context.get("exception"), procrastinate.exceptions.ConnectorException):
        log.warning("%s", str(error.__cause__ or error).partition("\n")[0])
    else:
        loop.default_exception_handler(context)


async def _use_schema(connection: psycopg.AsyncConnection[Any]) -> None:
    await connection.execute(f"SET search_path = {SCHEMA}".encode())
    await connection.commit()


def _do_shard(db: Database, run_id: str, shard: slice, concurrency: int, leaving: Callable[[], bool]) -> None:
    """A job that stalls is given to another worker while the first may yet wake, so only the lock says whose it is."""
    lock = Lock(db, f"shard {run_id} {shard.start}", leased=True)

    def watch(_: Run) -> Stop | None:
        return LOST if leaving() else None

    while not lock.acquire():
        if leaving():
            raise StorageError(_UNFINISHED)
        time.sleep(TICK_SECONDS)
    try:
        if not _should_continue(db, run_id):
            return
        stop = work_on_database(db, run_id, lock, local=False, watch=watch, shard=shard, concurrency=concurrency)
    finally:
        lock.release()
    if stop == LOST:
        raise StorageError(_UNFINISHED)
    if stop and stop.reason:  # the endpoint is down, for the other shards too
        with db.write() as session:
            if (run := session.get(Run, run_id)) and run.status == "running":
                run.stop_requested = True
                if not run.reason:
                    run.reason, run.stop_cause = stop.reason, stop.cause if stop.cause in DOWN else None


def _should_continue(db: Database, run_id: str) -> bool:
    with db.read() as session:
        run = session.get(Run, run_id)
    return run is not None and (run.status, run.runner) == ("running", "cluster") and not run.stop_requested


async def _coordinate(db: Database, app: procrastinate.App) -> None:
    """Retries dead workers' shards, ends the runs that have none left, and shards new ones. One worker at a time.

    Writes go to threads: waiting for a frozen writer must not stop this worker's own heartbeat.
    """
    turn, manager = Lock(db, "cluster coordinator", leased=True), app.job_manager
    with turn.held() as is_mine:
        if not is_mine:
            return
        for job in await manager.get_stalled_jobs(seconds_since_heartbeat=STALLED_SECONDS):
            await manager.retry_job(job)
        for run in await asyncio.to_thread(_renewed_runs, db):
            live = list(await manager.list_jobs_async(queue=run.id))
            if turn.is_lost():  # what was read may be long out of date
                return
            for job in live if run.stop_requested else ():
                await manager.cancel_job_by_id_async(job.id or 0, delete_job=True)
            if not live:
                await asyncio.to_thread(conclude, db, run.id)
        for run_id in await asyncio.to_thread(queued_runs, db):
            for lane, arguments in await asyncio.to_thread(_start, db, run_id):
                task = app.configure_task("shard", queue=run_id, lock=f"{run_id} {lane}")
                await task.defer_async(run_id=run_id, **arguments)


def _renewed_runs(db: Database) -> Sequence[Run]:
    """Those in progress, each with most of its lease ahead."""
    in_progress = (col(Run.runner) == "cluster", col(Run.status) == "running")
    with db.read() as session:
        running = session.exec(select(Run).where(*in_progress)).all()
    if due := [run.id for run in running if not run.alive_until or run.alive_until < now() + LEASE * 0.8]:
        with db.write(alone=False) as session:
            session.exec(update(Run).where(col(Run.id).in_(due), *in_progress).values(alive_until=now() + LEASE))
    return running


def _start(db: Database, run_id: str) -> list[tuple[int, dict[str, Any]]]:
    with db.write() as session:
        run = session.get(Run, run_id)
        if run is None or run.status != "queued":
            return []
        mark_started(run)
        run.runner, run.alive_until = "cluster", now() + LEASE
        snapshot = session.get_one(Evaluation, run_id).snapshot
        if snapshot.stop_early:  # only the start of the drawn order is judged, so other shards would be wasted
            return [(0, {"start": 0, "stop": run.planned // snapshot.repeats, "concurrency": snapshot.concurrency})]
        return list(shards(run.planned // snapshot.repeats, snapshot.repeats, snapshot.concurrency))


def _create_schema(db: Database, address: str) -> None:
    with db.write(), psycopg.connect(address) as connection:
        if not connection.execute("SELECT 1 FROM pg_namespace WHERE nspname = %s", [SCHEMA]).fetchone():
            connection.execute(f"CREATE SCHEMA {SCHEMA}; SET search_path = {SCHEMA}".encode())
            connection.execute(procrastinate.schema.SchemaManager.get_schema())
