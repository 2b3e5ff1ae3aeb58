"""The server's side of a run that another machine executes. That machine holds a lease, which each batch renews."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import chain
from typing import BinaryIO

from pydantic import AwareDatetime
from sqlalchemy import update
from sqlmodel import Session, col

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.endpoints.prices import Price
from branchmark.errors import BadInput, Conflict
from branchmark.execution.access import remote_endpoints
from branchmark.execution.budget import allowance, price_list
from branchmark.execution.executor import mark_started
from branchmark.execution.pending import pending_results
from branchmark.execution.reuse import with_parents_work
from branchmark.execution.store import Entry, judge_so_far, store_batch
from branchmark.execution.unmatched import expected_paths
from branchmark.metrics.versions import is_outdated
from branchmark.model.base import Value, now
from branchmark.model.endpoint import EndpointRef
from branchmark.model.run import ACTIVE, Health, Status
from branchmark.model.spec import Snapshot
from branchmark.runs.bundle import encode_result, read_result
from branchmark.runs.ending import Stop, conclude, finish, reopen
from branchmark.runs.find import find_evaluation
from branchmark.runs.liveness import LEASE, reap
from branchmark.runs.results import any_has, load_positions, merge_rows, result_row
from branchmark.runs.summarize import summarize
from branchmark.store.tables.runs import Evaluation, Run
from branchmark.testsets.versions import tests_at


class Lease(Value):
    run_id: str
    started_at: AwareDatetime
    """It tells this start from a later resume."""
    metric_versions: dict[str, int]


class Assignment(Value):
    lease: Lease
    run: Run
    snapshot: Snapshot
    endpoints: list[tuple[str | None, EndpointRef]]
    """With today's limits and timeouts."""
    matched_paths: list[str]
    """The response paths that stored replies have a value for."""
    allowance: float | None = None
    """The dollars that it may spend."""
    prices: dict[str, list[Price]] = {}


@public()
def begin_run(actor: Actor, run_id: str, out: BinaryIO) -> Assignment | None:
    """Writes the pending results, with their tests, as JSON Lines. None for a run that no longer waits."""
    with actor.read() as session:
        run = _find(session, actor, run_id)
        snapshot, positions = session.get_one(Evaluation, run.id).snapshot, load_positions(session, run.id)
        endpoints = remote_endpoints(session, actor.workspace, snapshot)
        matched = [field for field in expected_paths(snapshot.endpoint) if any_has(session, run.id, field)]
        allowed = allowance(session, run, snapshot)
    stages = pending_results(actor.db, run, positions, snapshot)
    out.writelines(map(encode_result, chain(*with_parents_work(actor.db, run, snapshot, stages))))
    prices = price_list(snapshot, endpoints)
    with actor.write() as session:
        run = _find(session, actor, run_id)
        if run.runner == "remote" and run.stop_cause == "process_died":  # it waited for longer than a lease
            reopen(session, run)
        if (run.runner, run.status) != ("remote", "queued"):
            return None
        mark_started(run)
        _renew(session, run)
        lease = Lease(run_id=run.id, started_at=run.started_at or now(), metric_versions=snapshot.metrics.versions)
    return Assignment(
        lease=lease,
        run=run,
        snapshot=snapshot,
        endpoints=list(endpoints.items()),
        matched_paths=matched,
        allowance=allowed,
        prices=prices,
    )


@public()
def store_results(actor: Actor, lease: Lease, file: BinaryIO, health: Health | None = None) -> Run:
    """Takes results as JSON Lines. Sending one twice stores it once.

    A run whose lease ran out goes on, unless someone has cancelled or resumed it since. It then only gains the
    results that it lacks.
    """
    reap(actor.db, actor.workspace)
    with actor.read() as session:
        entries = _read_entries(session, _find(session, actor, lease.run_id), file)
    with actor.write() as session:
        run = _find(session, actor, lease.run_id)
        snapshot = session.get_one(Evaluation, run.id).snapshot
        metrics = snapshot.metrics
        if metrics.versions != lease.metric_versions:
            raise Conflict(f"{run.name!r} has been resumed since, with newer metrics than those of these results.")
        if _holds(lease, run) and run.stop_cause == "process_died" and not is_outdated(metrics):
            reopen(session, run)
            run.status = "running"
        if _holds(lease, run) and run.status == "running":
            _renew(session, run)
            store_batch(session, run.id, entries, health)
            session.refresh(run)
        elif run.status in ACTIVE:
            raise Conflict(f"{run.name!r} has been resumed elsewhere. Send these results when it has ended.")
        elif entries and run.status != "succeeded" and run.source != "replicate":
            merge_rows(session, (entry.encoded for entry in entries))
            status: Status = run.status if run.status in ("cancelled", "stopped") else "interrupted"
            finish(session, run, summarize(session, run), Stop(status, run.reason, run.stop_cause))
    if not (snapshot.stop_early and run.status == "running"):
        return run
    judge_so_far(actor.db, run, snapshot)
    with actor.read() as session:
        return _find(session, actor, run.id)


@public()
def end_run(actor: Actor, lease: Lease, stop: Stop) -> Run:
    if stop.status not in ("cancelled", "interrupted"):
        raise BadInput(f"Only its results can make a run {stop.status}.")
    with actor.read() as session:
        run = _find(session, actor, lease.run_id)
    return conclude(actor.db, run.id, stop) if _holds(lease, run) else run


def _find(session: Session, actor: Actor, run_id: str) -> Run:
    actor.require_editor()
    actor.refuse_agent("An agent cannot execute a run on its own machine.")  # it would see the held-out tests
    return find_evaluation(session, actor.workspace, run_id)


def _holds(lease: Lease, run: Run) -> bool:
    return run.runner == "remote" and run.status != "queued" and run.started_at == lease.started_at


def _renew(session: Session, run: Run) -> None:
    """The other runs of a sweep wait for the same process."""
    run.alive_until = now() + LEASE
    session.flush()
    if run.sweep_id:
        waiting = (col(Run.sweep_id) == run.sweep_id, col(Run.runner) == "remote", col(Run.status) == "queued")
        session.exec(update(Run).where(*waiting).values(alive_until=run.alive_until))


def _read_entries(session: Session, run: Run, lines: Iterable[bytes]) -> list[Entry]:
    """The last result for each test and repeat. Whether it is held out is for the stored test to say."""
    positions, repeats = load_positions(session, run.id), session.get_one(Evaluation, run.id).snapshot.repeats

    def is_executed(position: int) -> bool:
        return positions[min(bisect_left(positions, position), len(positions) - 1)] == position

    sent = (read_result(line, is_executed, repeats) for line in lines)
    results = {(result.position, result.repeat): result for result in sent}
    tests = dict(tests_at(session, run.version_id or "", sorted({position for position, _ in results})))
    for result in results.values():
        result.test = tests[result.position]
    return [Entry(result.test.holdout, result.verdict, result_row(run.id, result)) for result in results.values()]
