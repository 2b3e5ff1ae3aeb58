"""What to do about a run that has errors or gaps."""

from branchmark.access.actor import Actor
from branchmark.execution.next_step import NextStep, next_step
from branchmark.store.tables.runs import Run


def next_step_for(actor: Actor, run: Run) -> NextStep | None:
    with actor.read() as session:
        return next_step(session, run)
