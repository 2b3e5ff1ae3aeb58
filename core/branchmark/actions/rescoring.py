"""Scoring a run's stored outputs with another run's metrics, so that the two can be compared."""

import time
from typing import NamedTuple

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.actions.runs import read_run
from branchmark.analysis.compare import existing_rescore
from branchmark.errors import BadInput
from branchmark.execution.functions import NO_FUNCTIONS, Functions
from branchmark.execution.inherit import whole_metrics
from branchmark.model.run import ACTIVE, SCORED
from branchmark.model.spec import RunSpec
from branchmark.runs.find import find_evaluation, find_run
from branchmark.runs.liveness import reap
from branchmark.store.tables.runs import Evaluation, Run, Runner

POLL_SECONDS = 0.1
QUEUE_SECONDS = 120


class Rescore(NamedTuple):
    """The run whose outputs are to be scored again, and the run whose metrics do that."""

    original: str
    like: str
    archived: bool  # for one that nobody asked for by name, so that it never becomes `latest`


@public()
def start_rescore(
    actor: Actor, wanted: Rescore, runner: Runner = "server", functions: Functions = NO_FUNCTIONS
) -> tuple[Run, bool]:
    """An earlier re-score that fits, or else a new one, and whether it is new."""
    reap(actor.db, actor.workspace)
    with actor.read() as session:
        original, like = (find_evaluation(session, actor.workspace, ref) for ref in (wanted.original, wanted.like))
        if found := existing_rescore(session, original, like):
            return found, False
        other = session.get_one(Evaluation, like.id)
    from branchmark.actions.launch import launch_all  # it brings the HTTP client, which reading a run does not need

    # The original may hold tests that the other run lacks, and that its metrics cannot score.
    fields = whole_metrics(other.snapshot.metrics) | {"helpers": other.spec.helpers, "parent": original.id}
    spec = RunSpec(skip_unscorable=True).model_copy(update=fields)
    return launch_all(actor, [spec], runner, "rescore", functions, archived=wanted.archived)[0], True


def earlier_rescore(actor: Actor, original: str, like: str) -> Run | None:
    """The re-score that `start_rescore` would use again."""
    with actor.read() as session:
        return existing_rescore(session, *(find_run(session, actor.workspace, ref) for ref in (original, like)))


def finished_rescore(actor: Actor, wanted: Rescore) -> Run:
    """As `start_rescore`, but it returns when the re-score has ended. Without a server, this process executes it."""
    run, is_new = start_rescore(actor, wanted, "local" if actor.local else "server")
    if is_new and actor.local:
        from branchmark.actions import launch

        return launch.execute(actor, run)
    deadline = time.monotonic() + QUEUE_SECONDS
    while run.status in ACTIVE:
        if run.status == "queued" and time.monotonic() > deadline:
            raise BadInput(f"No worker has begun to score the outputs for {run.name!r}. Try later.")
        time.sleep(POLL_SECONDS)
        reap(actor.db, actor.workspace)
        run = read_run(actor, run.id)
    return run


def require_scored(rescore: Run) -> None:
    if rescore.status not in SCORED:
        raise BadInput(
            f"Scoring the outputs again, as {rescore.name!r}, ended as {rescore.status}. {rescore.reason or ''}"
        )
