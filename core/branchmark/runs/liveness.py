"""Whoever executes a run holds its lock, so a run with a free lock has lost its process."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta

from sqlalchemy import ColumnElement
from sqlmodel import and_, col, or_, select

from branchmark.errors import Conflict, StorageError
from branchmark.model.base import now
from branchmark.model.run import ACTIVE
from branchmark.runs.edges import refresh_edges
from branchmark.runs.ending import LOST, conclude
from branchmark.store.database import Database
from branchmark.store.locks import Lock
from branchmark.store.tables.runs import Run

PROBE_SECONDS = 3  # `reap` takes a free lock for a moment, so a claim waits that out
MAX_RESTARTS = 5  # a run that kills its process each time must not do so for ever
LEASE = timedelta(seconds=45)  # a cluster's or another machine's run is interrupted after so long a silence

# A run that its own process will execute is claimed before it is stored, and so never looks dead while it is queued.
_claims: dict[tuple[Database, str], Lock] = {}


def take(db: Database, run_id: str) -> Lock:
    lock = _lock_of(db, run_id)
    if not lock.acquire(PROBE_SECONDS):
        raise Conflict("Another process is working on this run.")
    return lock


def claim(db: Database, run_id: str) -> None:
    """Holds the run's lock until `hand_over`, `release`, or the end of this process."""
    _claims[db, run_id] = take(db, run_id)


@contextmanager
def claiming(db: Database, run_ids: Iterable[str]) -> Iterator[None]:
    """Claims runs that the block is about to store. The claims outlast the block, unless it fails."""
    with ExitStack() as undo:
        for run_id in run_ids:
            claim(db, run_id)
            undo.callback(release, db, run_id)
        yield
        undo.pop_all()


def hand_over(db: Database, run_id: str) -> Lock | None:
    """This process's claim, if it has one. Releasing it is now the caller's job."""
    return _claims.pop((db, run_id), None)


def release(db: Database, run_id: str) -> None:
    if lock := hand_over(db, run_id):
        lock.release()


def reap(db: Database, workspace: str | None = None) -> None:
    """Marks the runs whose process died as interrupted. Reading goes on even where that cannot be stored."""
    query = select(Run.id).where(_dead_if_unlocked())
    with db.read() as session:
        suspects = session.exec(query.where(Run.workspace_id == workspace) if workspace else query).all()
    for run_id in suspects:
        with suppress(StorageError), _lock_of(db, run_id).held() as was_free:
            if was_free:
                _mark_interrupted(db, run_id)


def _lock_of(db: Database, run_id: str) -> Lock:
    return Lock(db, f"run {run_id}")


def _dead_if_unlocked() -> ColumnElement[bool]:
    """Server runs wait in the queue with no lock. A cluster, and a process elsewhere, renew `alive_until`."""
    executing = and_(col(Run.runner) == "server", col(Run.status) == "running")
    silent = col(Run.alive_until) < now()
    return and_(col(Run.status).in_(ACTIVE), or_(col(Run.runner) == "local", executing, silent))


def _mark_interrupted(db: Database, run_id: str) -> None:
    with db.write() as session:
        run = session.exec(select(Run).where(Run.id == run_id, _dead_if_unlocked())).first()
        if run and run.kind == "tracked":
            run.status, run.reason, run.stop_cause = LOST
            run.finished_at, run.alive_until = now(), None
            refresh_edges(session, run)
    if run and run.kind == "evaluation":
        conclude(db, run_id)
