"""Watching the stored results of a run that may stop early, and asking it to stop once they settle it.

It works on the database alone, so it is the same for a local run, a cluster's worker and a team server.
"""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from threading import Lock

from sqlmodel import Session, col, select

from branchmark.lineage.sequential import Race, Series, anytime_interval
from branchmark.model.run import ACTIVE, SCORED
from branchmark.model.spec import Snapshot, Stopping
from branchmark.runs.drawn import DrawnScores, drawn_order, parent_series, sign_test
from branchmark.runs.results import load_positions
from branchmark.stats import Interval
from branchmark.store.database import Database
from branchmark.store.tables.runs import Evaluation, Run

LOOKS = 16  # intervals in a `Narrowing`
CACHED_MONITORS = 16


@dataclass(frozen=True)
class Narrowing:
    """The anytime-valid interval after more and more tests."""

    rival: str | None  # the name of the best other run of its race; otherwise it is against the parent
    intervals: list[tuple[int, Interval]]


class _Monitor:
    """Of one run, or of all the runs of a race. It keeps what it has read, so a look costs only the new results."""

    def __init__(self, session: Session, run: Run, snapshot: Snapshot, stopping: Stopping) -> None:
        self._order, _ = drawn_order(session, run, load_positions(session, run.id), stopping.seed)
        ids = session.exec(select(Run.id).where(Run.sweep_id == run.sweep_id)).all() if run.sweep_id else [run.id]
        self._scores = {run_id: DrawnScores(run_id, self._order, snapshot.repeats) for run_id in ids}
        self._seen: dict[str, int] = {}  # each run's stamp when it was last read
        self._parent = [] if stopping.race else parent_series(session, run, snapshot, self._order)
        self._test = sign_test(stopping)
        self._race = Race({run_id: scores.series for run_id, scores in self._scores.items()})

    def reason_to_stop(self, session: Session, run: Run) -> str | None:
        rivals, own = self._catch_up(session, run), self._scores[run.id].series
        if len(own) == len(self._order):  # only held-out tests are left, and nothing is gained by a missing score
            return None
        if winner := self._race.beaten_by(run.id, rivals):
            return f"It is clearly behind {rivals[winner]!r}."
        tone = self._test.advance(self._parent, own)
        return tone and f"It is clearly {tone} than its parent."

    def narrowing(self, session: Session, run: Run) -> Narrowing:
        rivals, own = self._catch_up(session, run), self._scores[run.id].series
        other: Series = self._parent
        best = max(rivals, key=lambda rival: _lead(self._scores[rival].series, own), default=None)
        if best:
            other = self._scores[best].series
        elif self._test.advance(other, own):
            other = other[: self._test.read]
        shared = [(before, after) for before, after in zip(other, own, strict=False) if before]
        counts, intervals = Counter[tuple[Interval, Interval]](), []
        for tests in sorted({len(shared) * look**2 // LOOKS**2 for look in range(1, LOOKS + 1)} - {0}):
            counts.update(shared[counts.total() : tests])
            intervals.append((tests, anytime_interval(counts)))
        return Narrowing(rivals[best] if best else None, intervals)

    def _catch_up(self, session: Session, run: Run) -> dict[str, str]:
        """Returns the names, by id, of the rivals that are still in the race."""
        columns = select(Run.id, Run.name, Run.stamp).where(col(Run.id).in_(self._scores))
        racing = col(Run.status).in_([*ACTIVE, *SCORED]) & ~col(Run.stop_requested)
        rivals = {}
        for run_id, name, stamp in session.exec(columns.where(racing | (col(Run.id) == run.id))).all():
            if self._seen.get(run_id) != stamp:
                self._scores[run_id].catch_up(session)
                self._seen[run_id] = stamp
            if run_id != run.id:
                rivals[run_id] = name
        return rivals


class _Shared:
    """The threads of a race share one monitor, and take turns with it."""

    def __init__(self) -> None:
        self.turn = Lock()
        self._monitor: _Monitor | None = None

    def monitor(self, session: Session, run: Run) -> _Monitor | None:
        if self._monitor is None:
            snapshot = session.get_one(Evaluation, run.id).snapshot
            self._monitor = _Monitor(session, run, snapshot, snapshot.stop_early) if snapshot.stop_early else None
        return self._monitor


@lru_cache(CACHED_MONITORS)
def _shared(db: Database, key: str) -> _Shared:
    return _Shared()


def stop_if_settled(db: Database, run: Run) -> None:
    shared = _shared(db, run.sweep_id or run.id)
    with shared.turn:  # also while it writes, so that two variants never stop each other
        with db.read() as session:
            monitor = shared.monitor(session, run) if session.get(Run, run.id) else None
            reason = monitor and monitor.reason_to_stop(session, run)
        if reason:
            with db.write() as session:
                if (now := session.get(Run, run.id)) and now.status == "running" and not now.stop_requested:
                    now.stop_requested, now.stop_cause, now.reason = True, "settled", reason


def narrowing(db: Database, run: Run) -> Narrowing:
    shared = _shared(db, run.sweep_id or run.id)
    with shared.turn, db.read() as session:
        monitor = shared.monitor(session, run)
        return monitor.narrowing(session, run) if monitor else Narrowing(None, [])


def _lead(rival: list[Interval], own: list[Interval]) -> float:
    return sum(theirs[0] - ours[1] for theirs, ours in zip(rival, own, strict=False))
