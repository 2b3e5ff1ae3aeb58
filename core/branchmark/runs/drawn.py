"""The order in which a run that may stop early takes its tests, and its scores in that order.

Only the unbroken start of that order is ever judged. Results that arrive first are the quick ones, and no fair sample.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from random import Random
from typing import Any

from sqlalchemy import bindparam, select
from sqlmodel import Session, col

from branchmark.lineage.paired import pair
from branchmark.lineage.sequential import Series, SignTest, score_range
from branchmark.model.scores import ANY_VARS, Vector
from branchmark.model.spec import Snapshot, Stopping
from branchmark.runs.hidden import hidden_positions
from branchmark.runs.results import load_positions, load_vector
from branchmark.runs.summarize import Outcome, summarize
from branchmark.stats import Interval
from branchmark.store.tables.runs import Evaluation, ResultRow, Run
from branchmark.store.tables.testsets import TestRow

PAGE = 250  # tests


def drawn_order(session: Session, run: Run, positions: Sequence[int], seed: int) -> tuple[list[int], list[int]]:
    """The tests that are judged, shuffled, and then the rest: held-out ones, and those hidden from the run's agent."""
    held_out = select(col(TestRow.position)).where(col(TestRow.version_id) == run.version_id, col(TestRow.holdout))
    unjudged: Collection[int] = set(session.scalars(held_out))
    if run.step_id:
        unjudged = hidden_positions(session, run)
    judged = [position for position in positions if position not in unjudged]
    Random(seed).shuffle(judged)
    return judged, [position for position in positions if position in unjudged]


class DrawnScores:
    """A run's scores, up to the first test of the drawn order that lacks a verdict."""

    def __init__(self, run_id: str, order: Sequence[int], repeats: int) -> None:
        self._run_id, self._order, self._repeats = run_id, order, repeats
        self.series: list[Interval] = []

    def catch_up(self, session: Session) -> None:
        """Reads only the results that are new to it."""
        rows = select(col(ResultRow.position), col(ResultRow.verdict), col(ResultRow.score))
        rows = rows.where(col(ResultRow.run_id) == self._run_id, col(ResultRow.verdict).is_not(None))
        while page := self._order[len(self.series) : len(self.series) + PAGE]:
            found: dict[int, list[float | None]] = defaultdict(list)
            for position, verdict, score in session.connection().execute(rows.where(col(ResultRow.position).in_(page))):
                found[position].append(None if verdict == "error" else score)
            for position in page:
                if len(found[position]) < self._repeats:
                    return
                scores = [score for score in found[position] if score is not None]
                self.series.append(score_range(len(scores), self._repeats - len(scores), sum(scores)))


def parent_series(session: Session, run: Run, snapshot: Snapshot, order: Sequence[int]) -> Series:
    """The parent's scores of the tests that it shares with the run. It is empty while there are none."""
    parent = session.get(Run, run.parent_id) if run.parent_id else None
    if not (parent and parent.score is not None and (before := load_vector(session, parent.id))):
        return []
    tests = select(col(TestRow.position), col(TestRow.key), col(TestRow.vars_key))
    own, sends_vars = Vector.zeros(0), snapshot.sends_vars
    for position, key, vars_key in session.connection().execute(tests.where(col(TestRow.version_id) == run.version_id)):
        own.positions.append(position)
        own.keys.append(key)
        own.vars_keys.append(vars_key if sends_vars else ANY_VARS)
        own.scored.append(0)
    pairs = pair(before, own)
    ranges = {
        own.positions[new]: score_range(before.scored[old], before.errors[old], before.sums[old])
        for old, new in zip(pairs.old, pairs.new, strict=True)
    }
    return [ranges.get(position) for position in order]


def sign_test(stopping: Stopping) -> SignTest:
    return SignTest(tolerance=stopping.tolerance, only_worse=stopping.only_worse)


def judged_outcome(session: Session, run: Run) -> Outcome | None:
    """Of a stopped run's tests up to the one that settled it. The calls that were in flight are no part of its edge."""
    snapshot = session.get_one(Evaluation, run.id).snapshot
    if not (stopping := snapshot.stop_early):
        return None
    order, _ = drawn_order(session, run, load_positions(session, run.id), stopping.seed)
    own, test = DrawnScores(run.id, order, snapshot.repeats), sign_test(stopping)
    own.catch_up(session)
    settled = not stopping.race and test.advance(parent_series(session, run, snapshot, order), own.series)
    judged = order[: test.read if settled else len(own.series)]
    among = col(ResultRow.position).in_(bindparam(None, judged, expanding=True, literal_execute=True))
    fields: dict[str, Any] = {name: getattr(run, name) for name in Run.model_fields} | {"tests": len(judged)}
    return summarize(session, Run(**fields), among) if judged else None
