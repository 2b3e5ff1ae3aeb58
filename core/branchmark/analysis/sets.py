"""The test sets that have runs, and how those were scored. Runs outlive their set, and keep its name."""

from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import BigInteger, func, select, type_coerce
from sqlmodel import Session, col

from branchmark.analysis.follow import scored_runs
from branchmark.errors import NotFound
from branchmark.metrics.versions import same_metrics
from branchmark.model.run import SAME_OUTPUTS, SCORED
from branchmark.model.spec import Snapshot
from branchmark.store.tables.runs import Evaluation, Run
from branchmark.store.tables.testsets import TestSet


@dataclass(frozen=True)
class RunSet:
    id: str
    name: str
    version_id: str  # the newest that was run


def run_sets(session: Session, workspace: str) -> list[RunSet]:
    """The most recently run first."""
    connection = session.connection()
    about: tuple[Any, ...] = (col(Run.test_set_id), col(Run.test_set), col(Run.version), col(Run.version_id))
    query = select(*about).where(col(Run.workspace_id) == workspace, col(Run.kind) == "evaluation")
    query = query.where(col(Run.status).in_(SCORED)).group_by(*about).order_by(func.max(Run.created_at).desc())
    named = select(col(TestSet.id), col(TestSet.name)).where(col(TestSet.workspace_id) == workspace)
    names = dict(connection.execute(named).all())
    newest: dict[str, tuple[int, RunSet]] = {}
    for set_id, name, version, version_id in connection.execute(query):
        if set_id not in newest or version > newest[set_id][0]:
            shown = names.get(set_id) or (f"{name} (deleted)" if name in names.values() else name)
            newest[set_id] = version, RunSet(set_id, shown, version_id)
    return [tests for _, tests in newest.values()]


def find_set(session: Session, workspace: str, ref: str) -> RunSet:
    sets = run_sets(session, workspace)
    for tests in sets:
        if ref in (tests.id, tests.name):
            return tests
    others = f" These have: {', '.join(repr(tests.name) for tests in sets[:10])}." if sets else ""
    raise NotFound(f"No test set called {ref!r} has a finished run in workspace {workspace!r}.{others}")


@dataclass
class _Scoring:
    snapshot: Snapshot
    groups: set[int] = field(default_factory=set)
    runs: int = 0  # that produced outputs of their own


def scorings(session: Session, workspace: str, test_set_id: str) -> dict[str, frozenset[int]]:
    """The group keys of the runs, by the names of their metrics. The commonest is first, and of equals the oldest.

    A pass under one way of scoring says nothing about another.
    """
    called = func.count().filter(func.coalesce(Run.source, "").not_in(SAME_OUTPUTS))
    query = select(type_coerce(Run.group_key, BigInteger), func.min(Run.id), called).group_by(col(Run.group_key))
    query = query.where(scored_runs(workspace, test_set_id), ~col(Run.archived)).order_by(func.min(Run.created_at))
    found: list[_Scoring] = []
    for group, member, runs in session.connection().execute(query).all():
        snapshot = session.get_one(Evaluation, member).snapshot
        scoring = next((known for known in found if same_metrics(known.snapshot, snapshot)), None)
        if scoring is None:
            found.append(scoring := _Scoring(snapshot))
        scoring.groups.add(group)
        scoring.runs += runs
    named: dict[str, _Scoring] = {}
    for number, scoring in enumerate(found, 1):
        judging = [metric.name for metric in scoring.snapshot.metrics.definitions if not metric.report_only]
        name = " + ".join(judging) or "the tests' own checks"
        named[f"{name} ({number})" if name in named else name] = scoring
    ranked = sorted(named.items(), key=lambda pair: -pair[1].runs)
    return {name: frozenset(scoring.groups) for name, scoring in ranked if scoring.runs}
