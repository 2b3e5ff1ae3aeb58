"""What to do about a run that has errors or gaps."""

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.execution.next_step import NextStep, next_step
from branchmark.store.tables.runs import Run


@public()
def next_step_for(actor: Actor, run: Run) -> NextStep | None:
    """None for an agent, as the advice counts held-out results too."""
    with actor.read() as session:
        found = session.get(Run, run.id)
        return (
            next_step(session, found) if found and found.workspace_id == actor.workspace and not actor.agent else None
        )
