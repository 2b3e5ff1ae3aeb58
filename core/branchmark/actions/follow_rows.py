"""Following predicted rows and slices through tracked runs."""

from sqlalchemy import select
from sqlmodel import col

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.analysis.follow import Followed
from branchmark.errors import BadInput, NotFound
from branchmark.model.run import SCORED
from branchmark.runs.find import find_run
from branchmark.store.tables.runs import PredictionTable, Run


@public()
def follow_predicted(
    actor: Actor, ref: str, *, row: str | None = None, by: str | None = None, slice: str | None = None
) -> dict[str, Followed]:
    """One row, or one slice of the column `by`, through the tracked runs of this run's tree that predicted it."""
    from branchmark.analysis.follow_rows import follow_row, follow_slice  # NumPy

    actor.refuse_agent("An agent cannot follow predictions, as a row may be held out in another run.")
    if (row is None) == (by is None) or (by is None) != (slice is None):
        raise BadInput("Follow either one row, or one slice with the column that it is of.")
    with actor.read() as session:
        run = find_run(session, actor.workspace, ref)
        if run.kind != "tracked":
            raise BadInput(f"{run.name!r} is an evaluation. Follow a test or a behavior of its test set.")
        found = follow_slice(session, run, by or "", slice or "") if row is None else follow_row(session, run, row)
    if not found:
        what = f"the slice {slice!r} of {by!r}" if row is None else f"a row with the id {row!r}"
        raise NotFound(f"No run in the tree of {run.name!r} predicted {what}, outside its held-out rows.")
    return found


def predicting_runs(actor: Actor, limit: int = 200) -> dict[str, str]:
    """The names of the newest tracked runs that have predictions, by id."""
    query = (
        select(col(Run.id), col(Run.name)).join(PredictionTable).where(col(PredictionTable.revision) == Run.revision)
    )
    query = query.where(
        col(Run.workspace_id) == actor.workspace, col(Run.kind) == "tracked", col(Run.status).in_(SCORED)
    )
    with actor.read() as session:
        return dict(session.connection().execute(query.order_by(col(Run.created_at).desc()).limit(limit)).all())
