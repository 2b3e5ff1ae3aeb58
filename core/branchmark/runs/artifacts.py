"""Whose curves and files may be read and written, and which revision new ones belong to."""

from sqlalchemy import delete, select, update
from sqlmodel import Session

from branchmark.access.actor import Actor
from branchmark.errors import BadInput, Forbidden, NotFound
from branchmark.runs.find import find_run
from branchmark.store.bulk import table_of
from branchmark.store.tables.artifacts import DRAFT, Attachment, CurvePart
from branchmark.store.tables.runs import Run

_TABLES = (table_of(CurvePart), table_of(Attachment))


def to_read(session: Session, actor: Actor, ref: str, revision: int | None) -> tuple[str, int]:
    """The run's id, and the revision: by default, its present one."""
    actor.refuse_agent("Curves and files may hold held-out results, which an agent never sees.")
    run = find_run(session, actor.workspace, ref)
    if revision is not None and revision > run.revision:
        raise NotFound(f"{run.name!r} has no revision {revision}.")
    return run.id, run.revision if revision is None else revision


def to_write(session: Session, actor: Actor, ref: str) -> Run:
    run = find_run(session, actor.workspace, ref)
    if run.kind != "tracked":
        raise BadInput(f"{run.name!r} is an evaluation. Only a tracked experiment keeps curves and files.")
    if actor.agent and run.step_id != actor.step_id:
        raise Forbidden(f"{run.name!r} is a run from outside this step.")
    return run


def drop_draft(session: Session, run: Run) -> None:
    for table in _TABLES:
        session.connection().execute(delete(table).where(table.c.run_id == run.id, table.c.revision == DRAFT))


def keep_draft(session: Session, run: Run) -> None:
    """The drafted curves and files become the present revision's, in place of those with the same names."""
    for table in _TABLES:
        drafted = (table.c.run_id == run.id, table.c.revision == DRAFT)
        names = list(session.connection().scalars(select(table.c.name).where(*drafted).distinct()))
        replaced = (table.c.run_id == run.id, table.c.revision == run.revision, table.c.name.in_(names))
        session.connection().execute(delete(table).where(*replaced))
        session.connection().execute(update(table).where(*drafted).values(revision=run.revision))
