"""Previewing, launching, resuming and cancelling evaluations."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, TypedDict, Unpack

from sqlmodel import Session

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.errors import BadInput
from branchmark.execution import executor
from branchmark.execution.access import access_to, keyless_spec, remote_endpoints
from branchmark.execution.budget import renew_budget
from branchmark.execution.functions import NO_CODE, NO_FUNCTIONS, Code, Functions
from branchmark.execution.next_step import NextStep, next_step, require_worth_resuming
from branchmark.execution.preflight import Prepared, require_runnable
from branchmark.execution.queueing import add_queued, prepare_child, with_parent
from branchmark.execution.selection import ScoredBy, Unscorable
from branchmark.lineage.levers import evaluation_changes
from branchmark.lineage.settings import Change
from branchmark.model.base import Name, new_id, now
from branchmark.model.gate import GateRules
from branchmark.model.run import RESTARTABLE, RESUMABLE, Source
from branchmark.model.spec import RunSpec, Snapshot
from branchmark.runs import liveness
from branchmark.runs.ending import Stop, finish, keep_errors, reopen, retry_errors
from branchmark.runs.find import find_evaluation, find_run
from branchmark.runs.renew import add_commit, renew_metrics
from branchmark.runs.summarize import summarize
from branchmark.store.tables.runs import Evaluation, Run, Runner

NO_CHANGES = RunSpec.model_construct()
Origin = Literal["clone", "rerun", "rescore"]  # the sources that a caller may choose
WithParent = tuple[Prepared, Run | None]


class Options(TypedDict, total=False):
    """What a launch takes beside its spec. Previews and estimates take the same."""

    runner: Runner  # with "local", this process must then `execute` the run or release its claim
    source: Origin
    functions: Functions
    version_id: str | None  # keeps the run to the tests that the caller has just imported


@dataclass(frozen=True)
class Preview:
    spec: RunSpec  # whole, with what it inherits
    snapshot: Snapshot
    parent: Run | None
    changes: list[Change]  # against the parent
    tests: int  # that would run, held-out ones too
    held_out: int
    calls: int  # to the endpoint, at most
    scored_by: list[ScoredBy]
    unscorable: int
    unscorable_examples: list[Unscorable]


@public()
def preview(actor: Actor, spec: RunSpec, *, in_race: bool = False, **options: Unpack[Options]) -> Preview:
    """What a launch would do. It raises what a launch would, but reports unscorable tests instead of refusing them."""
    with actor.read() as session:
        prepared, parent = prepare_launch(session, actor, spec, **options)
        if not in_race:
            with_stopping(session, actor, [(prepared, parent)])
        snapshot, selected = prepared.snapshot, prepared.selected
        changes = evaluation_changes(session.get_one(Evaluation, parent.id).snapshot, snapshot) if parent else []
    return Preview(
        spec=prepared.spec,
        snapshot=snapshot,
        parent=parent,
        changes=changes,
        tests=len(selected.positions),
        held_out=selected.held_out,
        calls=prepared.calls,
        scored_by=selected.scored_by,
        unscorable=selected.unscorable,
        unscorable_examples=selected.unscorable_examples,
    )


@public()
def baseline_id(actor: Actor, ref: str, tests: str | None, *, gated: bool) -> str:
    """What `ref` means as the parent or baseline of a run of these tests."""
    with actor.read() as session:
        return find_run(session, actor.workspace, ref, tests=tests, gated=gated).id


@public()
def whole_spec(actor: Actor, spec: RunSpec) -> RunSpec:
    """With what it inherits from its parent."""
    with actor.read() as session:
        return with_parent(session, actor.workspace, spec)[0]


@public()
def launch(actor: Actor, spec: RunSpec, *, gate: GateRules | None = None, **options: Unpack[Options]) -> Run:
    """Queues a run, by default for the server's worker."""
    return launch_all(actor, [spec], gate=gate, **options)[0]


def launch_all(
    actor: Actor,
    specs: list[RunSpec],
    runner: Runner = "server",
    source: Source = "clone",
    functions: Functions = NO_FUNCTIONS,
    version_id: str | None = None,
    gate: GateRules | None = None,
    **columns: Any,
) -> list[Run]:
    """All of them, or none. A run with a `gate` counts as having failed it until it passes."""
    _require_runner(actor, runner, functions)
    with actor.read() as session:
        ready = [prepare_launch(session, actor, spec, runner, source, functions, version_id) for spec in specs]
        ready = with_stopping(session, actor, ready, source, gate)
    for prepared, _ in ready:
        require_runnable(prepared)
        if gate:
            gate.require_chosen_tests(prepared.snapshot)
            columns["gate_failed"] = True
    ids = [new_id() for _ in specs]
    columns |= {"runner": runner, "created_by": actor.name, "step_id": actor.step_id}
    with liveness.claiming(actor.db, ids if runner == "local" else []), actor.write() as session:
        columns["alive_until"] = _first_lease(runner)
        return [
            add_queued(session, actor.workspace, prepared, parent, source, id=run_id, **columns)
            for run_id, (prepared, parent) in zip(ids, ready, strict=True)
        ]


def rerun(actor: Actor, ref: str, changes: RunSpec = NO_CHANGES, *, runner: Runner = "server") -> Run:
    """A child from today's endpoint, tests and metrics, with the original's overrides and tags."""
    return launch(actor, changes.model_copy(update={"parent": ref}), runner=runner, source="rerun")


def rescore(actor: Actor, ref: str, changes: RunSpec = NO_CHANGES, *, runner: Runner = "server") -> Run:
    """A child that scores the original's stored outputs."""
    return launch(actor, changes.model_copy(update={"parent": ref}), runner=runner, source="rescore")


@public()
def resume(
    actor: Actor,
    ref: str,
    *,
    runner: Runner = "server",
    functions: Functions = NO_FUNCTIONS,
    gate: GateRules | None = None,
    commit: Name | None = None,
    max_cost: float | None = None,
) -> Run:
    """Queues what is missing or failed, in place and from the snapshot. `commit` is today's, where it is known."""
    _require_runner(actor, runner, functions)
    liveness.reap(actor.db, actor.workspace)
    with actor.read() as session:
        run = _resumable(session, actor, ref)
        snapshot = session.get_one(Evaluation, run.id).snapshot
        functions.require_endpoint(None if snapshot.rescored else snapshot.function)
        functions.require_tools(snapshot)
        functions.require(snapshot.metrics.definitions)
        if gate:
            gate.require_chosen_tests(snapshot)
        _require_access(session, actor, snapshot, runner)
        require_worth_resuming(session, run)
    with liveness.claiming(actor.db, [run.id] if runner == "local" else []), actor.write() as session:
        run = _resumable(session, actor, run.id)
        retry_errors(session, run)
        stored = session.get_one(Evaluation, run.id)
        stored.snapshot = stored.snapshot.model_copy(update={"stop_early": None})
        renew_metrics(session, run, functions.metrics)
        add_commit(session, run, commit)
        renew_budget(session, run, max_cost)
        run.runner, run.alive_until, run.restarts = runner, _first_lease(runner), 0
        run.gate_failed = run.gate_failed or gate is not None
        reopen(session, run)
        return run


@public()
def next_step_for(actor: Actor, run: Run) -> NextStep | None:
    """None for an agent, as the advice counts held-out results too."""
    with actor.read() as session:
        found = session.get(Run, run.id)
        return (
            next_step(session, found) if found and found.workspace_id == actor.workspace and not actor.agent else None
        )


def execute(actor: Actor, run: Run, on_progress: executor.Watch | None = None, *, code: Code = NO_CODE) -> Run:
    """Executes a queued run in this process, and returns it when it has ended."""
    actor.require_editor()
    return executor.execute(actor.db, run.id, local=actor.local, code=code, watch=on_progress)


@public()
def cancel(actor: Actor, ref: str) -> Run:
    """A queued run is cancelled at once. A running one stops within a moment, and keeps its results."""
    liveness.reap(actor.db, actor.workspace)
    with actor.write() as session:
        run = find_evaluation(session, actor.workspace, ref)
        if run.status == "running":
            run.stop_requested = True
        elif run.status == "queued" or run.stop_cause in RESTARTABLE:
            keep_errors(session, run.id)
            finish(session, run, summarize(session, run), Stop("cancelled"))
        else:
            raise BadInput(f"{run.name!r} has ended already ({run.status}), so there is nothing to cancel.")
    liveness.release(actor.db, run.id)
    return run


def _require_runner(actor: Actor, runner: Runner, functions: Functions) -> None:
    actor.require_editor()
    if runner not in ("server", "local" if actor.local else "remote") or (runner == "remote" and actor.agent):
        raise BadInput(f"A run cannot be left to the runner {runner!r} from here.")
    if runner == "server" and functions != NO_FUNCTIONS:
        raise BadInput("Only the program that has a Python function can execute its run.")


def is_race(specs: Sequence[RunSpec]) -> bool:
    return len(specs) > 1 and specs[0].stop_early


def with_stopping(
    session: Session, actor: Actor, ready: list[WithParent], source: Source = "clone", gate: GateRules | None = None
) -> list[WithParent]:
    """Several runs that stop early race each other, in one order of the tests."""
    if not any(prepared.spec.stop_early for prepared, _ in ready):
        return ready
    from branchmark.execution import stop_early

    stop_early.require_same_tests([prepared for prepared, _ in ready])
    seed, race, stopping = secrets.randbits(52), len(ready) > 1, []
    for prepared, parent in ready:
        own = stop_early.with_stopping(session, prepared, parent, seed=seed, race=race, agent=actor.agent)
        stopping.append((stop_early.under_gate(own, parent, source, gate) if gate else own, parent))
    return stopping


def _first_lease(runner: Runner) -> datetime | None:
    return now() + liveness.LEASE if runner == "remote" else None


def _require_access(session: Session, actor: Actor, snapshot: Snapshot, runner: Runner) -> None:
    if runner == "remote":
        remote_endpoints(session, actor.workspace, snapshot)
    else:
        access_to(session, actor.db, snapshot, local=actor.local and runner == "local")


def _resumable(session: Session, actor: Actor, ref: str) -> Run:
    run = find_evaluation(session, actor.workspace, ref)
    if run.status not in RESUMABLE:
        raise BadInput(f"{run.name!r} is {run.status}, so there is nothing to resume.")
    if run.source == "replicate":
        raise BadInput(f"{run.name!r} is a copy, which calls nothing. Resume the original, or re-run this one.")
    return run


def prepare_launch(
    session: Session,
    actor: Actor,
    given: RunSpec,
    runner: Runner = "local",
    source: Source = "clone",
    functions: Functions = NO_FUNCTIONS,
    version_id: str | None = None,
    with_hidden: bool = True,
) -> WithParent:
    given = keyless_spec(given) if runner == "remote" else given
    prepared, parent = prepare_child(
        session, actor.workspace, given, source, functions, version_id, agent=actor.agent, with_hidden=with_hidden
    )
    inherited = session.get_one(Evaluation, parent.id).spec.helpers if parent else {}
    for name, helper in given.helpers.items():  # even one that this run does not call, as a child would inherit it
        if helper.api_key_env and not actor.local and inherited.get(name) != helper:
            raise BadInput(f"Only the command line and the Python API can take the key of {name!r} from a variable.")
    _require_access(session, actor, prepared.snapshot, runner)
    return prepared, parent
