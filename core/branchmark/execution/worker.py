"""The worker: it executes the runs that the server queued, and resumes those whose process died."""

import logging
from collections.abc import Callable, Collection
from threading import Event, Thread

from sqlmodel import and_, col, or_, select

from branchmark.errors import BranchmarkError
from branchmark.execution.executor import Watch, execute
from branchmark.runs.ending import SHUT_DOWN, reopen
from branchmark.runs.liveness import MAX_RESTARTS, reap
from branchmark.store.database import Database
from branchmark.store.tables.runs import Evaluation, Run

POLL_SECONDS = 0.1
MAX_RUNS = 8  # at once; the others stay queued

log = logging.getLogger(__name__)


def run_worker(db: Database, stopping: Event) -> None:
    def due(begun: Collection[str]) -> list[str]:
        waiting = [run_id for run_id in queued_runs(db) if run_id not in begun]
        return _with_rivals(db, waiting[: max(0, MAX_RUNS - len(begun))], waiting)

    serve_queue("Run", due, lambda run_id, watch: execute(db, run_id, local=False, watch=watch), stopping, POLL_SECONDS)


def serve_queue(
    noun: str,
    due: Callable[[Collection[str]], list[str]],
    work_on: Callable[[str, Watch], object],
    stopping: Event,
    poll_seconds: float,
) -> None:
    """Gives a thread to each id that is `due` beside those begun. Once `stopping` is set, each stores what it has."""

    def work(id: str) -> None:
        try:
            work_on(id, lambda _: SHUT_DOWN if stopping.is_set() else None)
        except BranchmarkError as error:
            log.warning("%s %s: %s", noun, id, error)
            stopping.wait(1)

    threads: dict[str, Thread] = {}
    while not stopping.wait(poll_seconds):
        threads = {id: thread for id, thread in threads.items() if thread.is_alive()}
        try:
            for id in due(threads):
                threads[id] = Thread(target=work, args=(id,))
                threads[id].start()
        except BranchmarkError as error:
            log.warning("%s", error)
            stopping.wait(1)
    for thread in threads.values():
        thread.join()


def queued_runs(db: Database) -> list[str]:
    """The oldest first, after queueing again those whose process ended."""
    reap(db)
    died = and_(col(Run.stop_cause) == "process_died", col(Run.restarts) < MAX_RESTARTS)
    orphaned = and_(col(Run.status) == "interrupted", or_(died, col(Run.stop_cause) == "server_stopped"))
    own = col(Run.runner).in_(("server", "cluster"))
    query = select(Run.id, Run.status).where(own, or_(Run.status == "queued", orphaned))
    with db.read() as session:
        found = session.exec(query.order_by(col(Run.created_at))).all()
    if any(status != "queued" for _, status in found):
        with db.write() as session:
            for run in session.exec(select(Run).where(own, orphaned)).all():
                run.runner, run.restarts = "server", run.restarts + (run.stop_cause == "process_died")
                reopen(session, run)
    return [run_id for run_id, _ in found]


def _with_rivals(db: Database, starting: list[str], waiting: list[str]) -> list[str]:
    """The variants of a race start together, however many they are."""
    if len(starting) in (0, len(waiting)):
        return starting
    with db.read() as session:
        sweeps = select(Run, Evaluation).join(Evaluation).where(col(Run.id).in_(starting))
        races = [run.sweep_id for run, evaluation in session.exec(sweeps) if evaluation.snapshot.stop_early]
        rivals = set(session.exec(select(Run.id).where(col(Run.sweep_id).in_(races))))
    return [run_id for run_id in waiting if run_id in starting or run_id in rivals]
