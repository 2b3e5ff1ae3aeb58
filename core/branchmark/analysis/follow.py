"""Following one test or one behavior through every run of a test set."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

import orjson
from sqlalchemy import ColumnElement, Row, Text, and_, select, type_coerce
from sqlmodel import Session, col

from branchmark import formats
from branchmark.lineage.paired import ROUNDING, pair, paired_delta, picked
from branchmark.model.run import SAME_OUTPUTS, SCORED, Tally
from branchmark.model.scores import ANY_VARS, Vector
from branchmark.runs.results import load_vector
from branchmark.store.json_queries import document
from branchmark.store.tables.runs import Evaluation, ResultRow, Run
from branchmark.store.tables.testsets import TestRow

Outcome = Literal["pass", "fail", "mixed", "error", "measured"]  # the last has a score that neither passes nor fails
RunsById = Mapping[str, Row[Any]]  # all runs of a test set, or of a tree, by id, oldest first
RIGHT_ANSWERS = "share of right answers"


@dataclass(frozen=True, slots=True)
class Followed:
    name: str  # the run's
    score: float | None
    verdict: Outcome
    passed: int
    failed: int
    errors: int
    parent_id: str | None
    label: str  # of the edge from its parent; with a change, of every edge since the ancestor that it is held against
    change: Literal["broke", "fixed"] | None = None  # only where that ancestor has the same tests, scored alike
    measure: str = ""  # what the score is, where it is not a mean of the scores that make the run's own
    text: str = ""  # the outcome in words, where the verdict and a percentage do not tell it


def scored_runs(workspace: str, test_set_id: str) -> ColumnElement[bool]:
    return and_(col(Run.workspace_id) == workspace, col(Run.test_set_id) == test_set_id, col(Run.status).in_(SCORED))


def follow_test(session: Session, workspace: str, test_set_id: str, test_id: str) -> dict[str, Followed]:
    """Oldest first. A run is left out where it lacks the test or holds it out."""
    set_runs, connection = runs_where(session, workspace, col(Run.test_set_id) == test_set_id), session.connection()
    runs = {run.id: run for run in set_runs.values() if run.status in SCORED}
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
            followed[run.id] = followed_in(run, score, passed, failed, len(rows) - passed - failed)
            if scores:
                vector = vectors[run.id] = Vector.zeros(1)
                vector.scored[0], vector.sums[0] = len(scores), sum(scores)
                vector.keys.append(test.key)
                vector.vars_keys.append(ANY_VARS if run.vars_key is None else test.vars_key)
                vector.scorings.append(rows[0].scoring)

    def gain(ancestor: Row[Any], run: Row[Any]) -> float | None:
        return _gain(vectors[ancestor.id], vectors[run.id], None) if _same_measure(ancestor, run) else None

    return with_changes(followed, set_runs, nearest(set_runs, vectors), gain)


def follow_behavior(session: Session, workspace: str, test_set_id: str, behavior: str) -> dict[str, Followed]:
    set_runs = runs_where(session, workspace, col(Run.test_set_id) == test_set_id)
    summaries = select(col(Evaluation.run_id), type_coerce(Evaluation.summary, Text)).join(Run)
    followed, sizes = {}, {}
    stored = dict(session.connection().execute(summaries.where(scored_runs(workspace, test_set_id))).all())
    flag = document(Evaluation.snapshot)["metrics", "by_statistic"].as_boolean()
    named = (
        select(col(Run.id)).join(Evaluation).where(scored_runs(workspace, test_set_id), col(Run.metric).is_not(None))
    )
    by_statistic = set(session.scalars(named.where(flag)))
    for run in set_runs.values():
        if own := orjson.loads(stored.get(run.id) or "{}").get("behaviors", {}).get(behavior):
            tally = Tally(**own)
            followed[run.id] = followed_in(run, tally.mean, tally.passed, tally.failed, tally.errors)
            if tally.mean is not None:
                sizes[run.id] = tally.tests
                if run.id in by_statistic:
                    text = f"{formats.percent(tally.mean)} right"
                    followed[run.id] = replace(followed[run.id], measure=RIGHT_ANSWERS, text=text)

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
        alike = _same_measure(parent, child)
        return _gain(before, after, members(child.version_id)) if before and after and alike else None

    # A sample or a filter may hold only some of the behavior's tests, and so hide the one that a later run broke.
    most = {set_runs[run_id].version_id: sizes[run_id] for run_id in sorted(sizes, key=sizes.__getitem__)}
    whole = {run_id for run_id, size in sizes.items() if size == most[set_runs[run_id].version_id]}
    baselines = nearest(set_runs, sizes) | nearest(set_runs, whole)
    return with_changes(followed, set_runs, baselines, gain)


def runs_where(session: Session, workspace: str, which: ColumnElement[bool]) -> RunsById:
    names = ("id", "name", "status", "parent_id", "source", "version_id", "group_key", "vars_key", "metric")
    query = select(*(getattr(Run, name) for name in names), type_coerce(Run.edge, Text).label("edge"))
    query = query.where(col(Run.workspace_id) == workspace, which)
    runs: Iterable[Row[Any]] = session.connection().execute(query.order_by(col(Run.created_at)))
    return {run.id: run for run in runs}


def nearest(set_runs: RunsById, among: Collection[str]) -> dict[str, str]:
    """For each of these runs, its nearest ancestor that is also among them, if it has one."""
    found = {}
    for run_id in among:
        at = set_runs[run_id].parent_id
        while at in set_runs and at not in among:
            at = set_runs[at].parent_id
        if at in among:
            found[run_id] = at
    return found


def with_changes(
    followed: dict[str, Followed],
    set_runs: RunsById,
    baselines: Mapping[str, str],
    gain: Callable[[Row[Any], Row[Any]], float | None],
) -> dict[str, Followed]:
    """`baselines` has the ancestor that each run is held against."""
    for run_id, baseline in baselines.items():
        steps = [set_runs[run_id]]
        while steps[-1].parent_id != baseline:
            steps.append(set_runs[steps[-1].parent_id])
        if all(step.source in SAME_OUTPUTS for step in steps):
            continue
        if abs(moved := gain(set_runs[baseline], steps[0]) or 0) >= ROUNDING:
            label = "; then ".join(map(_label, reversed(steps)))
            followed[run_id] = replace(followed[run_id], label=label, change="fixed" if moved > 0 else "broke")
    return followed


def followed_in(run: Row[Any], score: float | None, passed: int, failed: int, errors: int) -> Followed:
    verdict: Outcome = "mixed" if passed and failed else "pass" if passed else "fail" if failed else "error"
    return Followed(run.name, score, verdict, passed, failed, errors, run.parent_id, _label(run))


def _label(run: Row[Any]) -> str:
    return str(orjson.loads(run.edge).get("label", "")) if run.edge else ""


def _gain(before: Vector, after: Vector, positions: frozenset[int] | None) -> float | None:
    """The delta over the child's tests at these positions, where it is one that an edge would be coloured by."""
    pairs = pair(before, after)
    if positions is not None:
        pairs = pairs.where(map(positions.__contains__, picked(after.positions, pairs.new)))
    if any(old != new for old, new in pairs.both(before.scorings, after.scorings)):
        return None
    edge = paired_delta(Counter(pairs.outcomes(before, after)))
    return None if edge.incomplete else edge.delta


def _same_measure(parent: Row[Any], child: Row[Any]) -> bool:
    """A pass rate is not held against the mean of a graded metric."""
    return (parent.metric is None) == (child.metric is None)
