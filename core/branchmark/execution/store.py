"""Where the executor finds a run's work and keeps its results: the database, or a team server in front of one."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

from sqlalchemy import or_, update
from sqlmodel import Session, col

from branchmark.errors import StorageError
from branchmark.execution.access import Access, access_to
from branchmark.execution.budget import allowance
from branchmark.execution.pending import pending_results
from branchmark.execution.reuse import with_parents_work
from branchmark.model.metric import Verdict
from branchmark.model.result import Result
from branchmark.model.run import ACTIVE, RESTARTABLE, Health
from branchmark.model.spec import Snapshot
from branchmark.runs.results import any_has, load_positions, result_counts, result_row, store_rows
from branchmark.store.database import Database
from branchmark.store.locks import Lock
from branchmark.store.tables.runs import Evaluation, HealthSample, Run

PATIENCE_SECONDS = {"sqlite": 3, "postgresql": 120}  # for a database that fails: a server may be restarting


class Entry(NamedTuple):
    """A result as it was at one moment, since scoring goes on changing it."""

    holdout: bool
    verdict: Verdict | None
    encoded: Any  # as its store keeps it


class RunStore(Protocol):
    snapshot: Snapshot
    access: Mapping[str | None, Access]
    limits_db: Database | None  # through which runs share an endpoint's declared limits
    size: int  # the results to get, at most
    patience: float  # for how many seconds a failed `save` is tried again
    allowance: float | None  # the dollars that this process may spend

    def pending(self) -> list[Iterator[Result]]:
        """In stages, each of which ends before the next begins."""

    def encode(self, result: Result) -> Any: ...

    def save(self, entries: Collection[Entry], health: Health | None) -> None:
        """Raises `StorageError` if they are not safe."""

    def current(self) -> Run | None:
        """The run as it is now, or None once it is no longer this process's to execute."""

    def any_has(self, field: str) -> bool:
        """Whether a stored reply has a value in this field."""
        return False


class DatabaseStore:
    def __init__(self, db: Database, run_id: str, lock: Lock, *, local: bool, shard: slice = slice(None)) -> None:
        """`local` lets it take secrets from the environment. Raises `BadInput` if an endpoint cannot be called."""
        self._db, self._lock = db, lock
        with db.read() as session:
            self._run, self.snapshot = session.get_one(Run, run_id), session.get_one(Evaluation, run_id).snapshot
            self._positions = load_positions(session, run_id)[shard]
            self.access: Mapping[str | None, Access] = access_to(session, db, self.snapshot, local=local)
            self.allowance = allowance(session, self._run, self.snapshot, self._positions)
        self._run_id = run_id
        self.limits_db: Database | None = db
        self.size = len(self._positions) * self.snapshot.repeats
        self.patience: float = PATIENCE_SECONDS[db.engine.dialect.name]

    def pending(self) -> list[Iterator[Result]]:
        stages = pending_results(self._db, self._run, self._positions, self.snapshot)
        return with_parents_work(self._db, self._run, self.snapshot, stages)

    def encode(self, result: Result) -> Any:
        return result_row(self._run_id, result)

    def save(self, entries: Collection[Entry], health: Health | None) -> None:
        with self._db.write(alone=False) as session:
            store_batch(session, self._run_id, entries, health)

    def current(self) -> Run | None:
        if self._lock.is_lost():
            return None
        try:
            judge_so_far(self._db, self._run, self.snapshot)
            with self._db.read() as session:
                return session.get(Run, self._run_id)
        except StorageError:
            return None

    def any_has(self, field: str) -> bool:
        with self._db.read() as session:
            return any_has(session, self._run_id, field)


def judge_so_far(db: Database, run: Run, snapshot: Snapshot) -> None:
    """Asks a run that may stop early to do so, if its stored results settle it."""
    if snapshot.stop_early:
        from branchmark.runs.monitoring import stop_if_settled

        stop_if_settled(db, run)


def store_batch(session: Session, run_id: str, entries: Collection[Entry], health: Health | None) -> None:
    """Stores the rows, at most one for each test and repeat, and adds them to the run's counts."""
    verdicts = Counter(entry.verdict for entry in entries if not entry.holdout)
    unfinished = or_(col(Run.status).in_(ACTIVE), col(Run.stop_cause).in_(RESTARTABLE))
    run = update(Run).where(col(Run.id) == run_id, unfinished)
    counts = run.values(
        done=Run.done + sum(entry.verdict is not None for entry in entries),
        passed=Run.passed + verdicts["pass"],
        failed=Run.failed + verdicts["fail"],
        errors=Run.errors + verdicts["error"],
    )
    if not session.connection().execute(counts).rowcount:
        return  # another process has ended the run, and its summary must stay true
    if store_rows(session, (entry.encoded for entry in entries)) != len(entries):  # some were stored already
        session.connection().execute(run.values(result_counts(session, run_id)))
    if health:
        session.add(HealthSample(run_id=run_id, **dict(health)))
