"""The score of each slice of a run, and the delta of each slice of a comparison, by the same rules as their totals."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import TypeVar

from sqlalchemy import func, select
from sqlmodel import Session, col

from branchmark.analysis.breakdown import Shift, present, shift_of
from branchmark.analysis.slicing import MISSING, OTHER, Slicing
from branchmark.errors import BadInput
from branchmark.lineage.paired import pair, picked
from branchmark.model.base import Value
from branchmark.model.reliability import tries_of
from branchmark.runs.results import load_vector
from branchmark.stats import Interval, wilson
from branchmark.store.tables.runs import Evaluation, ResultRow, Run

T = TypeVar("T")
Entry = tuple[int, int, float]  # a test's repeats that have a score, those that have none, and the sum of the scores


class SliceScore(Value):
    name: str
    tests: int
    score: float | None
    """None where errors left no test scored."""
    interval: Interval | None
    errors: int


class _Slices(Value):
    column: str
    ordered: bool
    """The slices are numbers or dates, and ascend. Otherwise the worst comes first."""
    other_values: int
    """How many values the slice "(other values)" pools."""


class RunSlices(_Slices):
    slices: list[SliceScore]


class ComparedSlices(_Slices):
    slices: list[Shift]


def score_slices(session: Session, run: Run, slicing: Slicing, *, holdout: bool) -> RunSlices:
    vector = load_vector(session, run.id)
    if vector is None or run.status == "stopped":
        raise BadInput(f"{run.name!r} has no score to slice: its status is {run.status}.")
    entries = zip(vector.scored, vector.errors, vector.sums, strict=True)
    by_position = _held_out(session, run) if holdout else dict(zip(vector.positions, entries, strict=True))
    scores = [_score(name, counts) for name, counts in _counted(slicing, by_position).items()]
    if not slicing.ordered:
        scores.sort(key=lambda one: (one.name in (OTHER, MISSING), one.score or 0, one.name))
    return RunSlices(column=slicing.column, ordered=slicing.ordered, other_values=len(slicing.pooled), slices=scores)


def compare_slices(session: Session, parent: Run, child: Run, slicing: Slicing) -> ComparedSlices:
    """Over the shared tests. `slicing` is the child's, so a test that was labelled anew counts under its new label."""
    before, after = (present(load_vector(session, run.id)) for run in (parent, child))
    pairs = pair(before, after)
    outcomes = dict(zip(picked(after.positions, pairs.new), pairs.outcomes(before, after), strict=True))
    counted, tries = _counted(slicing, outcomes), tries_of(child.metric)
    stopped = child.status == "stopped"
    shifts = list(filter(None, (shift_of(name, counts, tries, stopped=stopped) for name, counts in counted.items())))
    if not slicing.ordered:
        shifts.sort(key=lambda one: (one.name in (OTHER, MISSING), one.delta, one.name))
    pooled = len(slicing.pooled)
    return ComparedSlices(column=slicing.column, ordered=slicing.ordered, other_values=pooled, slices=shifts)


def _counted(slicing: Slicing, by_position: Mapping[int, T]) -> dict[str, Counter[T]]:
    counts = {name: Counter(filter(None, map(by_position.get, own))) for name, own in slicing.slices.items()}
    return {name: own for name, own in counts.items() if own}


def _score(name: str, entries: Counter[Entry]) -> SliceScore:
    scored = [(total / repeats * tests, tests) for (repeats, _, total), tests in entries.items() if repeats]
    n = sum(tests for _, tests in scored)
    score = min(1.0, math.fsum(total for total, _ in scored) / n) if n else None
    errors = sum(unscored * tests for (_, unscored, _), tests in entries.items())
    interval = None if score is None else wilson(score, n)
    return SliceScore(name=name, tests=entries.total(), score=score, interval=interval, errors=errors)


def _held_out(session: Session, run: Run) -> dict[int, Entry]:
    """The stored arrays leave these out."""
    position, score, verdict = col(ResultRow.position), col(ResultRow.score), col(ResultRow.verdict)
    sums = (func.count(score).filter(verdict != "error"), func.count(), func.sum(score).filter(verdict != "error"))
    query = select(position, *sums).where(col(ResultRow.run_id) == run.id, col(ResultRow.holdout)).group_by(position)
    rows = session.connection().execute(query)
    entries = {at: (scored, results - scored, total or 0.0) for at, scored, results, total in rows}
    if rule := session.get_one(Evaluation, run.id).snapshot.metrics.pass_k:
        for at, (scored, errors, passed) in entries.items():
            value = rule.of(round(passed), scored - round(passed))
            entries[at] = (0, errors, 0.0) if value is None else (scored, errors, scored * value)
    return entries
