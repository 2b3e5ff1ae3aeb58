"""The tests of a set that no run passes, and those that flip most."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select
from sqlmodel import Session, col

from branchmark.analysis.follow import scored_runs
from branchmark.lineage.paired import pair
from branchmark.model.run import SAME_OUTPUTS
from branchmark.model.scores import HALF_PASS, MOST_PASS, NO_VERDICT, NONE_PASS, Vector
from branchmark.runs.results import load_vector, reused_positions
from branchmark.store.tables.runs import Run, Selection
from branchmark.store.tables.testsets import TestRow

Counts = NDArray[np.int64]
Layout = tuple[bytes, bytes, bytes]  # equal where two runs have the same tests in the same order, scored alike


@dataclass(frozen=True)
class History:
    """One entry for each selection test of a version, in the order of their keys."""

    runs: int  # that produced outputs of their own
    positions: Counts
    tried: Counts  # runs that scored the test
    passed: Counts  # of those, the ones in which some repeat passed
    flips: Counts
    chances: Counts  # pairs of runs in which it could have flipped
    ever_passed: NDArray[np.bool_]

    def never_passed(self) -> Counts:
        """Indices, the most often tried first."""
        order = np.lexsort((self.positions, -self.tried))
        return order[(~self.ever_passed & (self.tried > 0))[order]]

    def flipping(self) -> Counts:
        """Indices, the most flips first."""
        order = np.lexsort((self.positions, self.chances, -self.flips))
        return order[self.flips[order] > 0]


@dataclass(frozen=True, slots=True)
class _Step:
    """How each test of a run passed, and how it did in the run before."""

    layout: Layout
    called: bool
    after: bytes
    before: bytes


def history(
    session: Session, workspace: str, test_set_id: str, version_id: str, groups: Collection[int] | None
) -> History:
    """A test flips where most of its repeats pass in a run and fail in the run before, or the other way round.

    The run before is the parent or, for a root, the set's previous run. Copies, re-scores and reused results hold no
    new outputs, so they add no try and no flip; but a test that one passes is not one that no run passes. `groups`
    keeps only the runs with these group keys.
    """
    tests = select(col(TestRow.key), col(TestRow.position)).where(col(TestRow.version_id) == version_id)
    rows = session.connection().execute(tests.where(~col(TestRow.holdout)).order_by(col(TestRow.key))).all()
    keys, positions = (np.array([row[index] for row in rows], np.int64) for index in (0, 1))
    tried, passed, flips, chances, passes = (np.zeros(len(keys), np.int64) for _ in range(5))
    counted = 0
    for layout, stretch in groupby(
        _steps(session, workspace, test_set_id, groups) if rows else (), attrgetter("layout")
    ):
        own_keys = np.frombuffer(layout[0], np.int64)
        slots = np.minimum(np.searchsorted(keys, own_keys), len(keys) - 1)
        current = keys[slots] == own_keys
        called, afters, befores = zip(*map(attrgetter("called", "after", "before"), stretch), strict=True)
        every, before = (np.frombuffer(b"".join(side), np.uint8).reshape(len(called), -1) for side in (afters, befores))
        after, before = every[list(called)], before[list(called)]
        both = (before != NO_VERDICT) & (after != NO_VERDICT)
        flipped = both & (np.minimum(before, after) < HALF_PASS) & (np.maximum(before, after) == MOST_PASS)
        marks = (after != NO_VERDICT, after > NONE_PASS, flipped, both, every > NONE_PASS)
        for counts, marked in zip((tried, passed, flips, chances, passes), marks, strict=True):
            counts[slots[current]] += marked.sum(axis=0)[current]
        counted += len(after)
    return History(counted, positions, tried, passed, flips, chances, passes > 0)


def _steps(session: Session, workspace: str, test_set_id: str, groups: Collection[int] | None) -> Iterator[_Step]:
    """Oldest first, without archived runs."""
    connection, of_set = session.connection(), scored_runs(workspace, test_set_id)
    if groups is not None:
        of_set &= col(Run.group_key).in_(groups)
    runs = set(connection.scalars(select(col(Run.id)).where(of_set)))
    about = select(col(Run.id), col(Run.parent_id), col(Run.source), col(Run.reused), col(Selection.vector))
    about = about.join(Selection).where(of_set, ~col(Run.archived)).order_by(col(Run.created_at))
    seen: dict[tuple[str, int], bytes] = {}  # by run and the hash of its layout
    previous = None
    for run_id, parent_id, source, reused, stored in connection.execute(about.execution_options(yield_per=8)):
        own, called = Vector.from_bytes(stored) if stored else Vector(), source not in SAME_OUTPUTS
        layout = own.keys.tobytes(), own.vars_keys.tobytes(), own.scorings.tobytes()
        after = seen[run_id, hash(layout)] = own.passing.tobytes()
        before = bytes([NO_VERDICT]) * len(own)
        if called and (earlier := parent_id if parent_id in runs else previous):
            before = seen.get((earlier, hash(layout))) or _aligned(load_vector(session, earlier) or Vector(), own)
        previous = run_id if called else previous
        if called and reused:
            yield _Step(layout, False, after, before)
            taken = np.isin(own.positions, reused_positions(session, run_id))
            after = np.where(taken, NO_VERDICT, own.passing).astype(np.uint8).tobytes()
        yield _Step(layout, called, after, before)


def _aligned(before: Vector, after: Vector) -> bytes:
    """How the earlier run passed each test of the later one that they share and scored alike."""
    pairs = pair(before, after)
    old, new = np.array(pairs.old, np.int64), np.array(pairs.new, np.int64)
    same = np.frombuffer(before.scorings, np.int64)[old] == np.frombuffer(after.scorings, np.int64)[new]
    passing = np.full(len(after), NO_VERDICT, np.uint8)
    passing[new[same]] = np.frombuffer(before.passing, np.uint8)[old[same]]
    return passing.tobytes()
