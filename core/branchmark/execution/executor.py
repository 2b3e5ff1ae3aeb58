"""The one executor. It does whatever has no stored result yet, so start, resume and a shard are the same call."""

import logging
import time
from collections.abc import Callable

from branchmark.endpoints.failures import EndpointDown
from branchmark.errors import BadInput, BranchmarkError, NotFound, StorageError
from branchmark.execution.calls import Calls
from branchmark.execution.functions import NO_CODE, Code
from branchmark.execution.recorder import Recorder, recording
from branchmark.execution.store import DatabaseStore, RunStore
from branchmark.model.base import now
from branchmark.model.spec import Snapshot
from branchmark.runs import liveness
from branchmark.runs.ending import CTRL_C, LOST, Stop, conclude, down_cause
from branchmark.store.database import Database
from branchmark.store.locks import Lock
from branchmark.store.suspending import catching_ctrl_z
from branchmark.store.tables.runs import Run

FLUSH_SECONDS = 0.15  # with the write itself, a result is stored within 250 ms
GAP_SECONDS = 0.05  # between two writes, however long they take, so that other writers get a turn
HALT_SECONDS = 1.0  # a user's own function may never return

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
            if run.status != "queued" or run.runner == "remote" or (run.runner == "local" and not claimed):
                return run  # it is another process's, which has its functions and keys
            mark_started(run)
        with catching_ctrl_z():
            stop = work_on_database(db, run_id, lock, local=local, code=code, watch=watch)
        if lock.is_lost():  # a process that has taken the run over must not find it ended
            lock.release()
            lock = liveness.take(db, run_id)
        return conclude(db, run_id, stop or LOST)
    finally:
        lock.release()


def mark_started(run: Run) -> None:
    run.status, run.started_at, run.done_at_start = "running", now(), run.done


def work_on_database(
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
    try:
        store = DatabaseStore(db, run_id, lock, local=local, shard=shard)
    except BadInput as error:
        return Stop("interrupted", str(error))
    return work(store, code, watch, concurrency)


def work(store: RunStore, code: Code, watch: Watch | None, concurrency: int | None = None) -> Stop | None:
    """Saves results while a thread makes the calls. Returns why it ended early, if it did."""
    with recording(store) as recorder:
        calls = Calls(store, code, min(concurrency or store.snapshot.concurrency, store.size), recorder)
        return _save_until_ended(store, calls, recorder, watch)


def _save_until_ended(store: RunStore, calls: Calls, recorder: Recorder, watch: Watch | None) -> Stop | None:
    stop, patience = None, store.patience
    try:
        calls.start()
        due = time.monotonic() + FLUSH_SECONDS
        while not (stop or calls.ended.wait(max(GAP_SECONDS, due - time.monotonic()))):
            due = time.monotonic() + FLUSH_SECONDS
            if _flush(recorder, calls, patience):
                stop, patience = LOST, 0
            else:
                asked_at = time.time()
                if not (stop := _reason_to_stop(store.current(), watch)):
                    recorder.guard.confirmed_at = asked_at
    except KeyboardInterrupt:
        stop = CTRL_C
    finally:
        calls.halt()
        calls.ended.wait(HALT_SECONDS)
        refusal = _flush(recorder, calls, patience, last=True)
    if refusal:  # without a cause the server does not resume it, and so does not pay for the same calls again
        stop = Stop("interrupted", f"{refusal}. Stored results are safe: mend that, then resume the run.")
        log.warning("%s", stop.reason)  # as the database may not take the reason either
    return stop or (_explained(calls.failure, store.snapshot) if calls.failure else None)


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


def _reason_to_stop(run: Run | None, watch: Watch | None) -> Stop | None:
    if run is None or run.status != "running":
        return LOST
    if run.stop_requested:
        return Stop("cancelled")
    return watch(run) if watch else None


def _explained(failure: BaseException, snapshot: Snapshot) -> Stop:
    if isinstance(failure, StorageError):
        return LOST
    if isinstance(failure, KeyboardInterrupt):  # raised by a user's function
        return CTRL_C
    if isinstance(failure, EndpointDown) and failure.endpoint:
        return Stop("interrupted", str(failure), down_cause(snapshot, failure.endpoint))
    if isinstance(failure, BranchmarkError):
        return Stop("interrupted", str(failure))
    log.error("A run failed unexpectedly.", exc_info=failure)
    return Stop("interrupted", f"An unexpected {type(failure).__name__} stopped the run. The log has the details.")
