"""Following one test or one behavior through every run of a test set."""

from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

import orjson
from sqlalchemy import ColumnElement, Row, Text, and_, select, type_coerce
from sqlmodel import Session, col

from branchmark.lineage.paired import ROUNDING, pair, paired_delta, picked
from branchmark.model.run import SCORED, Tally
from branchmark.model.scores import ANY_VARS, Vector
from branchmark.runs.results import load_vector
from branchmark.store.tables.runs import Evaluation, ResultRow, Run
from branchmark.store.tables.testsets import TestRow

Outcome = Literal["pass", "fail", "mixed", "error"]
SAME_OUTPUTS = ("replicate", "rescore")  # sources of runs that called nothing, and so can break nothing


@dataclass(frozen=True, slots=True)
class Followed:
    name: str  # the run's
    score: float | None
    verdict: Outcome
    passed: int
    failed: int
    errors: int
    parent_id: str | None
    label: str  # of the edge from its parent
    change: Literal["broke", "fixed"] | None = None  # only where the parent has the same tests, scored alike


def scored_runs(workspace: str, test_set_id: str) -> ColumnElement[bool]:
    return and_(col(Run.workspace_id) == workspace, col(Run.test_set_id) == test_set_id, col(Run.status).in_(SCORED))


def follow_test(session: Session, workspace: str, test_set_id: str, test_id: str) -> dict[str, Followed]:
    """Oldest first. A run is left out where it lacks the test or holds it out."""
    runs, connection = _runs(session, workspace, test_set_id), session.connection()
    tests = select(col(TestRow.version_id), col(TestRow.position), col(TestRow.key), col(TestRow.vars_key))
    tests = tests.where(col(TestRow.test_id) == test_id, ~col(TestRow.holdout))
    versions = select(col(Run.version_id)).where(scored_runs(workspace, test_set_id))
    found = {test.version_id: test for test in connection.execute(tests.where(col(TestRow.version_id).in_(versions)))}
    at_position = defaultdict(list)
    for run in runs.values():
        if run.version_id in found:
            at_position[found[run.version_id].position].append(run.id)
    results = defaultdict(list)
    for position, ids in at_position.items():
        own = select(col(ResultRow.run_id), col(ResultRow.verdict), col(ResultRow.score), col(ResultRow.scoring))
        for row in connection.execute(own.where(col(ResultRow.run_id).in_(ids), col(ResultRow.position) == position)):
            results[row.run_id].append(row)

    followed, vectors = {}, {}
    for run in runs.values():
        if rows := results.get(run.id):
            test, verdicts = found[run.version_id], [row.verdict for row in rows]
            passed, failed = verdicts.count("pass"), verdicts.count("fail")
            scores = [row.score for row in rows if row.score is not None]
            score = sum(scores) / len(scores) if scores else None
            followed[run.id] = _followed(run, score, passed, failed, len(rows) - passed - failed)
            sent = ANY_VARS if run.vars_key is None else test.vars_key
            entry = (passed + failed, 0, passed, test.position, test.key, sent, rows[0].scoring)
            vectors[run.id] = Vector(*(array("q", [value]) for value in entry))  # type: ignore
    for run_id, vector in vectors.items():
        run = runs[run_id]
        if run.parent_id in vectors and run.source not in SAME_OUTPUTS:
            followed[run_id] = _changed(followed[run_id], _gain(vectors[run.parent_id], vector, None))
    return followed


def follow_behavior(session: Session, workspace: str, test_set_id: str, behavior: str) -> dict[str, Followed]:
    runs = _runs(session, workspace, test_set_id)
    summaries = select(col(Evaluation.run_id), type_coerce(Evaluation.summary, Text)).join(Run)
    followed = {}
    stored = dict(session.connection().execute(summaries.where(scored_runs(workspace, test_set_id))).all())
    for run in runs.values():
        if own := orjson.loads(stored[run.id] or "{}").get("behaviors", {}).get(behavior):
            tally = Tally(**own)
            followed[run.id] = _followed(run, tally.mean, tally.passed, tally.failed, tally.errors)

    @lru_cache(maxsize=16)
    def members(version_id: str) -> frozenset[int]:
        its = (col(TestRow.version_id) == version_id, col(TestRow.behavior) == behavior)
        return frozenset(session.scalars(select(col(TestRow.position)).where(*its)))

    def gain(parent: Row[Any], child: Row[Any]) -> float | None:
        old, new = followed[parent.id], followed[child.id]
        identical = all(getattr(parent, name) == getattr(child, name) for name in ("version_id", "group_key"))
        if identical and not (old.errors or new.errors) and old.score is not None and new.score is not None:
            return new.score - old.score  # over the same tests, the mean difference is the difference of the means
        before, after = load_vector(session, parent.id), load_vector(session, child.id)
        alike = (parent.metric is None) == (child.metric is None)
        return _gain(before, after, members(child.version_id)) if before and after and alike else None

    for run_id in followed:
        run = runs[run_id]
        if run.parent_id in followed and run.source not in SAME_OUTPUTS:
            followed[run_id] = _changed(followed[run_id], gain(runs[run.parent_id], run))
    return followed


def _runs(session: Session, workspace: str, test_set_id: str) -> dict[str, Row[Any]]:
    names = ("id", "name", "parent_id", "source", "version_id", "group_key", "vars_key", "metric")
    query = select(*(getattr(Run, name) for name in names), type_coerce(Run.edge, Text).label("edge"))
    query = query.where(scored_runs(workspace, test_set_id)).order_by(col(Run.created_at))
    return {run.id: run for run in session.connection().execute(query)}


def _followed(run: Row[Any], score: float | None, passed: int, failed: int, errors: int) -> Followed:
    verdict: Outcome = "mixed" if passed and failed else "pass" if passed else "fail" if failed else "error"
    label = orjson.loads(run.edge).get("label", "") if run.edge else ""
    return Followed(run.name, score, verdict, passed, failed, errors, run.parent_id, label)


def _gain(before: Vector, after: Vector, positions: frozenset[int] | None) -> float | None:
    """The delta over the child's tests at these positions, where it is one that an edge would be coloured by."""
    pairs = pair(before, after)
    if positions is not None:
        pairs = pairs.where(map(positions.__contains__, picked(after.positions, pairs.new)))
    if any(old != new for old, new in pairs.both(before.scorings, after.scorings)):
        return None
    edge = paired_delta(Counter(pairs.outcomes(before, after)))
    return None if edge.incomplete else edge.delta


def _changed(followed: Followed, gain: float | None) -> Followed:
    if gain is None or abs(gain) < ROUNDING:
        return followed
    return replace(followed, change="fixed" if gain > 0 else "broke")
