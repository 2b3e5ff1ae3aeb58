"""The ways in which a test set's runs were scored. A pass under one says nothing about another."""

from dataclasses import dataclass, field

from sqlalchemy import BigInteger, func, select, type_coerce
from sqlmodel import Session, col

from branchmark.analysis.follow import SAME_OUTPUTS, scored_runs
from branchmark.metrics.versions import same_metrics
from branchmark.model.spec import Snapshot
from branchmark.store.tables.runs import Evaluation, Run


@dataclass
class _Scoring:
    snapshot: Snapshot
    groups: set[int] = field(default_factory=set)
    runs: int = 0  # that produced outputs of their own


def scorings(session: Session, workspace: str, test_set_id: str) -> dict[str, frozenset[int]]:
    """The group keys of the runs, by the names of their metrics. The commonest is first, and of equals the oldest."""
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
