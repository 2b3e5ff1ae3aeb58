"""Comparing two runs. `parent` may be any run; without one it is the child's own, or else the production baseline."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple, get_args

from sqlmodel import Session

from branchmark.access.actor import Actor
from branchmark.actions.preferences import list_preferences
from branchmark.actions.public import public
from branchmark.actions.rescoring import Rescore, finished_rescore, start_rescore
from branchmark.actions.runs import get_run
from branchmark.actions.slices import get_slicing, tests_in
from branchmark.analysis.breakdown import Breakdown, MetricRow, Moved, break_down, extreme_results, moved_tests
from branchmark.analysis.compare import (
    Comparison,
    baselines,
    compare,
    find_compared,
    outdated_run,
    scored_alike,
)
from branchmark.analysis.exports import result_record
from branchmark.analysis.slices import ComparedSlices, compare_slices
from branchmark.errors import BadInput
from branchmark.lineage.settings import Change
from branchmark.metrics.versions import differ_only_by_version
from branchmark.model.preference import Preference
from branchmark.model.result import Result
from branchmark.model.run import SCORED
from branchmark.runs.edges import baseline_revision, changes_between
from branchmark.runs.find import find_run
from branchmark.store.database import Database
from branchmark.store.tables.runs import Run

Movement = Literal["fixed", "broken"]


class RunPair(NamedTuple):
    """All that an answer about two runs depends on, and so the key that it is cached by."""

    db: Database
    parent: str
    child: str
    revision: int  # of the parent
    stamps: tuple[int, int]

    def runs(self, session: Session) -> tuple[Run, Run]:
        return session.get_one(Run, self.parent), session.get_one(Run, self.child)


class FullComparison(Comparison, Breakdown):
    """The breakdown is empty unless the runs are comparable evaluations."""

    tests: list[dict[str, Any]] = []
    """The broken or the fixed tests, where they were asked for."""
    by: ComparedSlices | None = None
    """The delta of each slice of a column, where one was asked for."""
    preference: Preference | None = None
    """What a judge made of the two runs' outputs: the one that was asked, or else the latest."""

    def __bool__(self) -> bool:
        """False where the judge's gate failed, so that `assert branchmark.compare(..., gate="better")` is a test."""
        return self.preference is None or self.preference.passed is not False

    def __repr__(self) -> str:
        judged = self.preference and f"Judged: {self.preference.sentence} {self.preference.gate_reason or ''}"
        return f"{super().__repr__()}\n{judged or ''}".strip()


@dataclass(frozen=True)
class ChangedTest:
    """With repeats, `parent` and `child` are the two results that lie furthest apart."""

    before: float
    after: float
    parent: Result
    child: Result

    def record(self) -> dict[str, Any]:
        from branchmark.analysis.parting import compare_steps  # it brings RapidFuzz, which would slow every command

        sides = {"parent": result_record(self.parent), "child": result_record(self.child)}
        compared = compare_steps(self.parent, self.child)
        moved = {"test_id": self.child.test.id, "before": self.before, "after": self.after}
        if compared:  # its rows point into both lists, so even a lone step is listed
            sides["parent"]["steps"] = list(map(asdict, compared.before))
            sides["child"]["steps"] = list(map(asdict, compared.after))
        return {**moved, **sides, "alignment": compared and compared.record()}


def compare_runs(actor: Actor, parent: str | None, child: str, *, shared_only: bool = False) -> Comparison:
    """`shared_only` compares the shared tests of runs whose test set, filter or sample differs."""
    return _compared(run_pair(actor, parent, child), shared_only)


def breakdown_of(actor: Actor, comparison: Comparison) -> Breakdown:
    pair = _paired_tests(actor, comparison)
    return _broken_down(pair) if pair else Breakdown()


def slices_of(actor: Actor, comparison: Comparison, by: str) -> ComparedSlices | None:
    """By a column of the child's tests. None if the runs are not comparable."""
    get_slicing(actor, comparison.child.id, by)  # refuses a column that is not there, whatever the comparison says
    return _sliced(actor, pair, by) if (pair := _paired_tests(actor, comparison)) else None


@public(slow=True)
def compare_fully(
    actor: Actor,
    parent: str | None,
    child: str,
    *,
    shared_only: bool = False,
    rescore: bool = False,
    show: Movement | None = None,
    limit: int = 100,
    by: str | None = None,
    slice: str | None = None,
) -> FullComparison:
    """It first re-scores a run that an older version of a metric scored, or with `rescore` the parent.

    `show` fills `tests` with up to `limit` of the broken or the fixed ones. `by` slices the comparison by a column of
    the tests, and `slice` keeps `tests` to one of its slices.
    """
    if show not in (None, *get_args(Movement)):
        raise BadInput(f"show={show!r}: choose 'broken' or 'fixed'.")
    if slice is not None and not (show and by):
        raise BadInput("A slice narrows the tests that are shown, so it needs both `by` and `show`.")
    comparison = compare_runs(actor, parent, child, shared_only=shared_only)
    judged = next(iter(list_preferences(actor, parent, child)), None)
    if needed := needed_rescore(actor, parent, child, shared_only=shared_only, rescore=rescore):
        again = finished_rescore(actor, needed)
        # An outdated run's re-score is found by itself.
        before = comparison.parent.id if needed.archived else again.id
        comparison = compare_runs(actor, before, comparison.child.id, shared_only=shared_only)
    slices = None if by is None else slices_of(actor, comparison, by)
    changed = changed_tests(actor, comparison, show, by=slice and by, slice=slice, limit=limit)[0] if show else []
    tests = [test.record() for test in changed]
    return FullComparison(
        **dict(comparison), **dict(breakdown_of(actor, comparison)), tests=tests, by=slices, preference=judged
    )


@public()
def needed_rescore(
    actor: Actor, parent: str | None, child: str, *, shared_only: bool = False, rescore: bool = False
) -> Rescore | None:
    """What `compare_fully` would re-score first, for a caller that can execute that itself."""
    comparison = compare_runs(actor, parent, child, shared_only=shared_only)
    if comparison.way_out != "rescore":
        return None
    with actor.read() as session:
        before, after = _runs_of(session, actor, comparison)
        outdated = outdated_run(session, before, after)
    original, like = outdated or (before, after)
    return Rescore(original.id, like.id, archived=bool(outdated)) if rescore or (outdated and actor.can_edit) else None


def changed_tests(
    actor: Actor,
    comparison: Comparison,
    movement: Movement,
    *,
    behavior: str | None = None,
    by: str | None = None,
    slice: str | None = None,
    metric: MetricRow | None = None,
    offset: int = 0,
    limit: int = 10,
) -> tuple[list[ChangedTest], int]:
    """A page of them, the largest change first, and how many there are in all. `metric` stands in for the score."""
    rose = movement == "fixed"
    moved = _moved(pair, metric) if (pair := _paired_tests(actor, comparison)) else []
    moved = [test for test in moved if (test.after > test.before) == rose and behavior in (None, test.behavior)]
    if (inside := tests_in(actor, comparison.child.id, by, slice)) is not None:
        moved = [test for test in moved if test.child_position in inside]
    page = moved[offset : offset + limit]
    with actor.read() as session:
        parent, child = _runs_of(session, actor, comparison)
        olds = extreme_results(session, parent, [test.parent_position for test in page], metric, best=not rose)
        news = extreme_results(session, child, [test.child_position for test in page], metric, best=rose)
    return [
        ChangedTest(test.before, test.after, olds[test.parent_position], news[test.child_position])
        for test in page
        if test.parent_position in olds and test.child_position in news
    ], len(moved)


def changed_settings(actor: Actor, comparison: Comparison) -> list[Change]:
    with actor.read() as session:
        return changes_between(session, *_runs_of(session, actor, comparison), comparison.parent.revision)


def rescore_to_compare(actor: Actor, parent: str | None, child: str) -> Run:
    """Queues the parent's stored outputs under the child's metrics, unless an earlier re-score fits.

    Where the runs differ only by their metrics' versions, it is the older one's outputs, and comparing the same two
    runs again then uses the re-score.
    """
    with actor.read() as session:
        before, after = find_compared(session, actor.workspace, parent, child)
        outdated = outdated_run(session, before, after)
        if not outdated and compare(session, before, after, shared_only=False).way_out != "rescore":
            raise BadInput("Re-scoring would not help: the runs do not share tests that they score differently.")
    original, like = outdated or (before, after)
    return start_rescore(actor, Rescore(original.id, like.id, archived=bool(outdated)))[0]


@public()
def rescore_outdated_parent(actor: Actor, ref: str) -> str | None:
    """Queues a re-score if an older version of a metric scored the run's parent, and returns its id.

    Without one, the run would have no delta.
    """
    child = get_run(actor, ref)
    parent = get_run(actor, child.run.parent_id) if child.run.parent_id else None
    if not (parent and parent.run.status in SCORED and parent.snapshot and child.snapshot):
        return None
    if differ_only_by_version(parent.snapshot, child.snapshot):
        with suppress(BadInput):  # the refusal may be about a held-out test
            return start_rescore(actor, Rescore(parent.run.id, child.run.id, archived=True))[0].id
    return None


def usual_baselines(actor: Actor, ref: str) -> list[tuple[str, Run]]:
    with actor.read() as session:
        return baselines(session, find_run(session, actor.workspace, ref))


def _runs_of(session: Session, actor: Actor, found: Comparison) -> tuple[Run, Run]:
    return find_run(session, actor.workspace, found.parent.id), find_run(session, actor.workspace, found.child.id)


def run_pair(actor: Actor, parent: str | None, child: str) -> RunPair:
    with actor.read() as session:
        before, after = find_compared(session, actor.workspace, parent, child)
        revision = baseline_revision(session, before, after, parent)
        before, after = scored_alike(session, before, after)
        return RunPair(actor.db, before.id, after.id, revision, (before.stamp, after.stamp))


def _paired_tests(actor: Actor, comparison: Comparison) -> RunPair | None:
    has_tests = comparison.comparable and comparison.kind == "evaluation"
    return run_pair(actor, comparison.parent.id, comparison.child.id) if has_tests else None


@lru_cache(maxsize=64)
def _compared(pair: RunPair, shared_only: bool) -> Comparison:
    with pair.db.read() as session:
        return compare(session, *pair.runs(session), shared_only=shared_only, revision=pair.revision)


@lru_cache(maxsize=8)
def _broken_down(pair: RunPair) -> Breakdown:
    with pair.db.read() as session:
        return break_down(session, *pair.runs(session))


@lru_cache(maxsize=8)
def _moved(pair: RunPair, metric: MetricRow | None) -> list[Moved]:
    with pair.db.read() as session:
        return moved_tests(session, *pair.runs(session), metric)


@lru_cache(maxsize=64)
def _sliced(actor: Actor, pair: RunPair, by: str) -> ComparedSlices:
    slicing = get_slicing(actor, pair.child, by)
    with pair.db.read() as session:
        return compare_slices(session, *pair.runs(session), slicing)
