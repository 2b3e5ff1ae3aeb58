"""What to know before runs that are in production are archived or deleted."""

from collections.abc import Sequence

from sqlmodel import col, select

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.runs.find import find_run
from branchmark.store.tables.runs import Run
from branchmark.store.tables.tracking import Registration


@public()
def production_warnings(actor: Actor, refs: Sequence[str], *, deleting: bool) -> list[str]:
    """One for each model in production that was registered from one of the runs."""
    query = select(Registration, Run).join(Run).order_by(col(Registration.model))
    query = query.where(Registration.workspace_id == actor.workspace, Registration.stage == "production")
    after = (
        "The version stays in production, but nothing can be compared or gated against it any more."
        if deleting
        else "Archiving hides the run, and leaves the version in production."
    )
    with actor.read() as session:
        live = session.exec(query).all()
        ids = {find_run(session, actor.workspace, ref).id for ref in refs} if live else set()
        return [
            f"{run.name!r} is in production as {version.model} version {version.version}. {after}"
            for version, run in live
            if run.id in ids
        ]
