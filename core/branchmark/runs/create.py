"""Adding a run to the tree. This is the one place that sets a parent."""

from array import array
from collections.abc import Iterable
from typing import Any

from sqlalchemy import ColumnElement, insert, literal, select
from sqlmodel import Session, SQLModel, col

from branchmark.errors import BadInput
from branchmark.model.base import MAX_NAME, new_id, now
from branchmark.model.run import ACTIVE, Source
from branchmark.model.scores import pack_positions
from branchmark.model.spec import RunSpec, Snapshot
from branchmark.runs.edges import refresh_edges
from branchmark.store.bulk import table_of
from branchmark.store.tables.artifacts import Attachment, CurvePart
from branchmark.store.tables.runs import Evaluation, PredictionTable, ResultRow, Revision, Run, Selection

# What a copy does not take over: it has lineage of its own, counts in no cost, and is no tag's latest run.
_NOT_COPIED = {
    *("id", "name", "key", "tags", "archived", "created_by", "created_at", "cost", "cost_at_most"),
    *("runner", "stop_requested", "restarts"),
    *("parent_id", "parent_revision", "parent_deleted", "source", "hypothesis", "edge"),
    *("plan_id", "backfilled", "step_id", "sweep_id"),
}


def add_run(session: Session, run: Run, parent: Run | None = None, source: Source | None = None) -> Run:
    """The caller then adds the run's `Evaluation` or `Revision`, and refreshes its edges."""
    set_origin(run, parent, source)
    session.add(run)
    session.flush()
    return run


def set_origin(run: Run, parent: Run | None, source: Source | None) -> None:
    """Of a new run."""
    if parent:
        _set_parent(run, parent, source)
    elif source in ("plan", "replicate"):  # a plan may make a root, and a copy may be uploaded without its original
        run.source = source


def attach(session: Session, run: Run, parent: Run, source: Source) -> None:
    """Gives a root its parent."""
    if run.parent_id:
        raise BadInput(f"{run.name!r} has a parent already, and a parent is never replaced.")
    if _descends_from(session, parent, run):
        raise BadInput(f"{parent.name!r} cannot be the parent of {run.name!r}: the tree would have a cycle.")
    _set_parent(run, parent, source)
    session.add(run)
    refresh_edges(session, run)


def add_evaluation(
    session: Session,
    spec: RunSpec,
    snapshot: Snapshot,
    positions: Iterable[int],
    parent: Run | None,
    source: Source | None,
    **fields: Any,
) -> Run:
    """A queued evaluation. `fields` are further columns of the run."""
    chosen, tests = array("q", positions), snapshot.test_set
    run = Run(
        kind="evaluation",
        type=tests.type,
        status="queued",
        tags=list(dict.fromkeys(spec.tags)),
        hypothesis=spec.hypothesis,
        metric=snapshot.metrics.score_by,
        direction="higher",
        test_set_id=tests.id,
        test_set=tests.name,
        version_id=tests.version_id,
        version=tests.version,
        endpoint=snapshot.answered_by,
        model=snapshot.model,
        planned=len(chosen) * snapshot.repeats,
        **fields,
    )
    add_run(session, run, parent, source)
    session.add(Evaluation(run_id=run.id, spec=spec, snapshot=snapshot))
    session.add(Selection(run_id=run.id, positions=pack_positions(chosen)))
    session.flush()
    refresh_edges(session, run)
    return run


def add_copy(session: Session, original: Run, by: str) -> Run:
    """The copy has rows of its own, so it outlives the original."""
    if original.status in ACTIVE:
        raise BadInput(f"{original.name!r} is {original.status}. Only a finished run can be duplicated.")
    fields = {name: getattr(original, name) for name in Run.model_fields if name not in _NOT_COPIED}
    name = free_run_name(session, original.workspace_id, original.name, "copy")
    copy = add_run(
        session, Run(id=new_id(), name=name, created_by=by, created_at=now(), **fields), original, "replicate"
    )
    for model in (Evaluation, Selection, Revision, PredictionTable, ResultRow, CurvePart, Attachment):
        copy_rows(session, model, original, copy)
    refresh_edges(session, copy)
    return copy


def copy_rows(
    session: Session, model: type[SQLModel], original: Run, run: Run, *where: ColumnElement[bool], **instead: Any
) -> None:
    """Copies the original's rows of a table inside the database, with the values `instead` in some columns."""
    table, instead = table_of(model), {"run_id": run.id, **instead}
    columns = [literal(instead[c.name], c.type) if c.name in instead else c for c in table.columns]
    rows = select(*columns).where(table.c.run_id == original.id, *where)
    session.connection().execute(insert(table).from_select(table.columns.keys(), rows))


def free_run_name(session: Session, workspace: str, stem: str, suffix: str = "") -> str:
    """`stem (suffix)`, with a number if that is taken. Only a unique name can stand for an id."""
    stem = stem[: MAX_NAME - 20]
    query = select(col(Run.name)).where(
        col(Run.workspace_id) == workspace, col(Run.name).startswith(stem, autoescape=True)
    )
    taken, number = set(session.scalars(query)), 1
    name = f"{stem} ({suffix})" if suffix else stem
    while name in taken:
        number += 1
        name = f"{stem} ({suffix} {number})" if suffix else f"{stem} {number}"
    return name


def _set_parent(run: Run, parent: Run, source: Source | None) -> None:
    if parent.workspace_id != run.workspace_id:
        raise BadInput(f"{parent.name!r} is in another workspace, so it cannot be a parent here.")
    run.parent_id, run.parent_revision, run.parent_deleted, run.source = parent.id, parent.revision, False, source


def _descends_from(session: Session, run: Run, ancestor: Run) -> bool:
    line = select(col(Run.id), col(Run.parent_id)).where(col(Run.id) == run.id).cte(recursive=True)
    line = line.union(select(col(Run.id), col(Run.parent_id)).join(line, col(Run.id) == line.c.parent_id))
    return session.scalar(select(line.c.id).where(line.c.id == ancestor.id)) is not None
