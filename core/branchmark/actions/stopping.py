"""Following a run that may stop early."""

from branchmark.access.actor import Actor
from branchmark.runs.find import find_evaluation
from branchmark.runs.monitoring import Narrowing, narrowing
from branchmark.store.tables.runs import Evaluation


def narrowing_of(actor: Actor, ref: str) -> Narrowing | None:
    """None for a run that goes to the end whatever its results."""
    actor.refuse_agent("An agent cannot follow a run's interval, which may rest on held-out tests.")
    with actor.read() as session:
        run = find_evaluation(session, actor.workspace, ref)
        stopping = session.get_one(Evaluation, run.id).snapshot.stop_early
    return narrowing(actor.db, run) if stopping else None
