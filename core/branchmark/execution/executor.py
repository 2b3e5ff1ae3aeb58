"""The one executor. It does whatever has no stored result yet, so start, resume and a shard are the same call."""

import logging
import time
from collections.abc import Callable

from sqlmodel import Session

from branchmark.endpoints.failures import EndpointDown
from branchmark.endpoints.lookup import secret_for, with_current_access
from branchmark.errors import BadInput, BranchmarkError, NotFound, StorageError
from branchmark.execution.calls import Access, Calls
from branchmark.execution.pending import pending_results
from branchmark.execution.preflight import NO_CODE, Code
from branchmark.execution.recorder import Recorder
from branchmark.metrics.resolve import helper_names
from branchmark.model.base import now
from branchmark.model.endpoint import EndpointRef
from branchmark.model.spec import Snapshot
from branchmark.runs import liveness
from branchmark.runs.ending import LOST, Stop, conclude
from branchmark.runs.results import load_positions
from branchmark.store.database import Database
from branchmark.store.locks import Lock
from branchmark.store.suspending import catching_ctrl_z
from branchmark.store.tables.runs import Evaluation, Run
from branchmark.store.tables.testsets import Version

FLUSH_SECONDS = 0.15  # with the write itself, a result is stored within 250 ms
GAP_SECONDS = 0.05  # between two writes, however long they take, so that other writers get a turn
HALT_SECONDS = 1.0  # a user's own function may never return
PATIENCE_SECONDS = {"sqlite": 3, "postgresql": 120}  # for a database that fails: a server may be restarting
CTRL_C = "Stopped with Ctrl-C."

log = logging.getLogger(__name__)


# Called several times a second with the run as it is stored. It may stop the work.
Watch = Callable[[Run], Stop | None]


def execute(db: Database, run_id: str, *, local: bool, code: Code = NO_CODE, watch: Watch | None = None) -> Run:
    """Executes a queued run to its end. `local` lets it take secrets from the environment."""
    claimed = liveness.hand_over(db, run_id)
    lock = claimed or liveness.take(db, run_id)
    try:
        with db.write() as session:
            run = session.get(Run, run_id)
            if run is None:
                raise NotFound("The run was deleted before it began.")
            if run.status != "queued" or (run.runner == "local" and not claimed):  # another process had its functions
                return run
            mark_started(run)
        with catching_ctrl_z():
            stop = work(db, run_id, lock, local=local, code=code, watch=watch)
        if lock.is_lost():  # a process that has taken the run over must not find it ended
            lock.release()
            lock = liveness.take(db, run_id)
        return conclude(db, run_id, stop or LOST)
    finally:
        lock.release()


def mark_started(run: Run) -> None:
    run.status, run.started_at, run.done_at_start = "running", now(), run.done


def work(
    db: Database,
    run_id: str,
    lock: Lock,
    *,
    local: bool,
    code: Code = NO_CODE,
    watch: Watch | None = None,
    shard: slice = slice(None),
    concurrency: int | None = None,
) -> Stop | None:
    """Stores results while a thread makes the calls. Returns why it ended early, if it did."""
    with db.read() as session:
        run, snapshot = session.get_one(Run, run_id), session.get_one(Evaluation, run_id).snapshot
        positions = load_positions(session, run_id)[shard]
        try:
            access = access_to(session, db, snapshot, local=local)
        except BadInput as error:
            return Stop("interrupted", str(error))
    recorder, pending = Recorder(db, run_id), pending_results(db, run, positions, snapshot.repeats)
    lanes = min(concurrency or snapshot.concurrency, len(positions) * snapshot.repeats)
    calls = Calls(db, snapshot, access, code, pending, lanes, recorder)
    stop, patience = None, PATIENCE_SECONDS[db.engine.dialect.name]
    try:
        calls.start()
        due = time.monotonic() + FLUSH_SECONDS
        while not (stop or calls.ended.wait(max(GAP_SECONDS, due - time.monotonic()))):
            due = time.monotonic() + FLUSH_SECONDS
            if _flush(recorder, calls, patience):
                stop, patience = LOST, 0
            else:
                asked_at = time.time()
                if not (stop := _reason_to_stop(db, run_id, lock, watch)):
                    recorder.guard.confirmed_at = asked_at
    except KeyboardInterrupt:
        stop = Stop("cancelled", CTRL_C)
    finally:
        calls.halt()
        calls.ended.wait(HALT_SECONDS)
        refusal = _flush(recorder, calls, patience, last=True)
    if refusal:  # with this reason the server does not resume it, and so does not pay for the same calls again
        stop = Stop("interrupted", f"{refusal}. Stored results are safe: mend that, then resume the run.")
        log.warning("%s", stop.reason)  # as the database may not take the reason either
    return stop or (_explained(calls.failure) if calls.failure else None)


def access_to(session: Session, db: Database, snapshot: Snapshot, *, local: bool) -> dict[str | None, Access]:
    """Each helper's by its name, and the endpoint's under None. It refuses what this process could not call.

    Keys, limits and timeouts are today's, so that mending one helps a resume.
    """
    called, workspace = endpoints_called(snapshot), session.get_one(Version, snapshot.test_set.version_id).workspace_id
    today = {name: with_current_access(session, ref, workspace) for name, ref in called.items()}
    access = {name: Access(ref, secret_for(session, db, ref, local=local)) for name, ref in today.items()}
    return {**{name: Access(ref, None) for name, ref in snapshot.helpers.items()}, **access}


def endpoints_called(snapshot: Snapshot) -> dict[str | None, EndpointRef]:
    """A re-score calls only its judges."""
    called: dict[str | None, EndpointRef] = dict(snapshot.helpers.items())
    if not snapshot.rescored:
        return called | ({None: snapshot.endpoint} if snapshot.endpoint else {})
    if (user := snapshot.simulated_user) and user.endpoint not in helper_names(snapshot.metrics.definitions):
        called.pop(user.endpoint, None)
    return called


def _flush(recorder: Recorder, calls: Calls, patience: float, *, last: bool = False) -> StorageError | None:
    """Returns the database's refusal, if that outlasts the seconds of `patience`."""
    deadline = time.monotonic() + patience
    while True:
        try:
            recorder.flush(calls.throttled, last=last)
            return None
        except StorageError as error:
            if time.monotonic() > deadline:
                return error
            time.sleep(FLUSH_SECONDS)


def _reason_to_stop(db: Database, run_id: str, lock: Lock, watch: Watch | None) -> Stop | None:
    if lock.is_lost():
        return LOST
    try:
        with db.read() as session:
            run = session.get(Run, run_id)
    except StorageError:
        return LOST
    if run is None or run.status != "running":
        return LOST
    if run.stop_requested:
        return Stop("cancelled")
    return watch(run) if watch else None


def _explained(failure: BaseException) -> Stop:
    if isinstance(failure, StorageError):
        return LOST
    if isinstance(failure, KeyboardInterrupt):  # raised by a user's function
        return Stop("cancelled", CTRL_C)
    if isinstance(failure, EndpointDown | BranchmarkError):
        return Stop("interrupted", str(failure))
    log.error("A run failed unexpectedly.", exc_info=failure)
    return Stop("interrupted", f"An unexpected {type(failure).__name__} stopped the run. The log has the details.")
