"""Finding and counting what a run took from its parent."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Select, func, select
from sqlmodel import Session, col

from branchmark.model.spec import Snapshot
from branchmark.runs.results import REUSED_VERDICTS
from branchmark.store.json_queries import document
from branchmark.store.tables.runs import ResultRow, Run


def is_reused() -> ColumnElement[bool]:
    """Whether a result's output is an earlier run's."""
    return document(ResultRow.details)["reused_from"].as_string().is_not(None)  # type: ignore[no-any-return]


def reused_positions(session: Session, run_id: str) -> list[int]:
    return list(session.scalars(select(col(ResultRow.position)).where(col(ResultRow.run_id) == run_id, is_reused())))


def flaky_positions(run: Run) -> Select[Any]:
    """Of the tests that passed some repeats and failed others. Reused outputs are no tries of this run."""
    position, verdict = col(ResultRow.position), col(ResultRow.verdict)
    scored = select(position).where(col(ResultRow.run_id) == run.id, verdict.in_(("pass", "fail")))
    return scored.where(~is_reused()).group_by(position).having(func.min(verdict) != func.max(verdict))


def reuse_counts(
    session: Session, run: Run, snapshot: Snapshot, where: Sequence[ColumnElement[bool]]
) -> dict[str, int]:
    """The fields of the run's summary that reuse changes."""
    if not (snapshot.reuse or snapshot.rescored):
        return {}
    selected = (~col(ResultRow.holdout), col(ResultRow.verdict).is_not(None), *where)
    verdicts = func.sum(document(ResultRow.details)[REUSED_VERDICTS].as_integer())
    query = select(func.count().filter(is_reused()), verdicts).where(col(ResultRow.run_id) == run.id, *selected)
    outputs, judged = session.connection().execute(query).one()
    counts = {"reused": outputs, "reused_verdicts": int(judged or 0)}
    if outputs and snapshot.repeats > 1:
        flaky = flaky_positions(run).where(*selected).subquery()
        counts["flaky"] = session.scalar(select(func.count()).select_from(flaky)) or 0
    return counts
