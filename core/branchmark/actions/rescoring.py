"""Scoring a run's stored outputs with another run's metrics, so that the two can be compared."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from branchmark.access.actor import Actor
from branchmark.analysis.compare import existing_rescore
from branchmark.errors import BadInput
from branchmark.model.run import ACTIVE
from branchmark.model.spec import RunSpec
from branchmark.runs.ending import Stop
from branchmark.runs.find import find_run
from branchmark.runs.liveness import reap
from branchmark.store.tables.runs import Run, Runner

POLL_SECONDS = 0.1
QUEUE_SECONDS = 120


@dataclass(frozen=True)
class Caller:
    """What a process that executes the re-score itself can bring to it."""

    functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)  # of the Python metrics
    watch: Callable[[Run], Stop | None] | None = None


NO_CALLER = Caller()


def start_rescore(actor: Actor, original: Run, like: Run, *, archived: bool, caller: Caller | None = None) -> Run:
    """An earlier re-score that fits, or else a new one. With a `caller` this process executes it; otherwise a worker.

    One that nobody asked for by name is `archived`, so that it never becomes `latest`.
    """
    reap(actor.db, actor.workspace)
    with actor.read() as session:
        if found := existing_rescore(session, original, like):
            return found
    from branchmark.actions import launch  # it brings the HTTP client, which reading a run does not need
    from branchmark.execution.preflight import Code

    code = Code(metrics=dict(caller.functions) if caller else {})
    # The original may hold tests that the other run lacks, and that its metrics cannot score.
    changes = RunSpec(skip_unscorable=True)
    runner: Runner = "local" if caller else "server"
    run = launch.rescore(actor, original.id, changes, runner=runner, code=code, like=like.id, archived=archived)
    return launch.execute(actor, run, caller.watch, code=code) if caller else run


def finished_rescore(actor: Actor, original: Run, like: Run, *, archived: bool, caller: Caller = NO_CALLER) -> Run:
    """As `start_rescore`, but it returns when the re-score has ended."""
    run = start_rescore(actor, original, like, archived=archived, caller=caller if actor.local else None)
    deadline = time.monotonic() + QUEUE_SECONDS
    while run.status in ACTIVE:
        if run.status == "queued" and time.monotonic() > deadline:
            raise BadInput(f"No worker has begun to score the outputs of {original.name!r} again. Try later.")
        time.sleep(POLL_SECONDS)
        reap(actor.db, actor.workspace)
        with actor.read() as session:
            run = find_run(session, actor.workspace, run.id)
    return run
