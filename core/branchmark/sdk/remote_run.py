"""Executing a team server's run in this process. Results wait in the home folder until the server has them."""

import logging
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from filelock import FileLock, Timeout

from branchmark.actions.leases import Assignment, Lease, begin_run, end_run, store_results
from branchmark.actions.runs import get_run
from branchmark.actions.transfer import pack_run, receive_run
from branchmark.actions.workspaces import local_actor
from branchmark.connection.remote import RemoteConnection, ServerError
from branchmark.endpoints import prices
from branchmark.errors import BadInput, BranchmarkError, Conflict, NotFound, StorageError, file_errors
from branchmark.execution.access import Access
from branchmark.execution.config import is_file
from branchmark.execution.executor import Watch, work
from branchmark.execution.functions import NO_FUNCTIONS, Code
from branchmark.execution.store import Entry
from branchmark.metrics.versions import current_versions
from branchmark.model.result import Result
from branchmark.model.run import Health
from branchmark.runs.bundle import encode_result
from branchmark.runs.ending import CTRL_C, LOST, Stop
from branchmark.sdk.key_variables import recall, remote_file, with_keys
from branchmark.store.columns import adapter
from branchmark.store.database import Database, open_database, write_home_file
from branchmark.store.tables.runs import Run

SEND_SECONDS = 0.5
SEND_BYTES = 2**20  # in one request, unless a single result is larger
ENDING_SECONDS = 10  # for a server that is restarting as the run ends

log = logging.getLogger(__name__)


class Outbox:
    """A file of the lease, and then the results that the server may lack, as JSON Lines."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self.lease = Lease.model_validate_json(file.readline())
            self._first = self._sent = self._end = file.tell()
            self._end += sum(len(line) for line in file if line.endswith(b"\n"))  # a kill may have torn the last

    @classmethod
    def create(cls, lease: Lease) -> "Outbox":
        path = remote_file(lease.run_id, "unsent.jsonl")
        write_home_file(path, lease.model_dump_json().encode() + b"\n")
        return cls(path)

    def add(self, lines: bytes) -> None:
        with file_errors(f"Cannot write {self.path}"), self.path.open("r+b") as file:
            file.seek(self._end)
            file.write(lines)
        self._end += len(lines)

    def send(self, connection: RemoteConnection, health: Health | None = None) -> Run:
        """All that it holds. With nothing, it still renews the lease."""
        with self.path.open("r+b") as file:
            while True:
                file.seek(self._sent)
                lines = b"".join(file.readlines(SEND_BYTES))[: self._end - self._sent]
                run = connection.call(store_results, self.lease, BytesIO(lines), health)
                self._sent, health = self._sent + len(lines), None
                if self._sent == self._end:
                    self._sent = self._end = file.truncate(self._first)
                    return run

    def close(self, connection: RemoteConnection, stop: Stop, health: Health | None = None) -> Run:
        """Sends the rest, and ends the run."""
        self.send(connection, health)
        run = connection.call(end_run, self.lease, stop)
        self.path.unlink(missing_ok=True)
        return run


class RemoteStore:
    """The run goes on while the server cannot be reached, as its work and its results are in files here."""

    def __init__(self, connection: RemoteConnection, assignment: Assignment, pending: BinaryIO, outbox: Outbox) -> None:
        self._connection, self._assignment, self._pending, self._outbox = connection, assignment, pending, outbox
        self._run, self._sent_at, self._reachable = assignment.run, time.time(), True
        self.snapshot, self.size, self.patience = assignment.snapshot, self._run.planned - self._run.done, 3.0
        if current_versions(versions := self.snapshot.metrics.versions) != versions:
            raise BadInput("The server has other versions of these metrics. Install its release, and resume the run.")
        definitions = self.snapshot.metrics.definitions
        NO_FUNCTIONS.require(definition for definition in definitions if definition.config.get("entry_point"))
        self.access: Mapping[str | None, Access] = with_keys(dict(assignment.endpoints), recall(self._run.id))
        configs = (ref.config for _, ref in assignment.endpoints)
        limited = any(each.requests_per_minute or each.tokens_per_minute or each.max_concurrency for each in configs)
        self.limits_db: Database | None = open_database() if limited else None
        self.allowance = assignment.allowance
        prices.KNOWN.update(assignment.prices)
        self.health: Health | None = None  # the newest that is not sent

    def pending(self) -> list[Iterator[Result]]:
        self._pending.seek(0)
        return [map(adapter(Result).validate_json, self._pending)]

    def encode(self, result: Result) -> bytes:
        return encode_result(result, with_test=False)

    def save(self, entries: Collection[Entry], health: Health | None) -> None:
        self._outbox.add(b"".join(entry.encoded for entry in entries))
        self.health = health or self.health

    def current(self) -> Run | None:
        if abs(time.time() - self._sent_at) < SEND_SECONDS:  # the wall clock also counts a laptop's sleep
            return self._run
        try:
            self._run = self._outbox.send(self._connection, self.health)
            self.health, self._reachable = None, True
        except (ServerError, StorageError) as error:
            if self._reachable:
                log.warning("%s\nThe run goes on, and its results are kept here meanwhile.", error)
            self._reachable = False
        except BranchmarkError:  # ending the run meets the same refusal, and reports it
            return None
        self._sent_at = time.time()
        return self._run

    def any_has(self, field: str) -> bool:
        return field in self._assignment.matched_paths


def execute_remote(connection: RemoteConnection, run_id: str, code: Code, watch: Watch) -> Run:
    with TemporaryFile() as pending, _outbox_lock(run_id):
        assignment = connection.call(begin_run, run_id, pending)
        if assignment is None:
            return connection.call(get_run, run_id).run
        outbox = Outbox.create(assignment.lease)
        try:
            store = RemoteStore(connection, assignment, pending, outbox)
        except BadInput:  # its text may name a variable, which the server is never told
            outbox.close(connection, Stop("interrupted", "The machine that launched it lacked a key or a metric."))
            raise
        stop = work(store, code, watch)
        try:
            return _close_with_retries(connection, outbox, stop or LOST, store.health)
        except (BranchmarkError, KeyboardInterrupt) as error:
            again = f"branchmark upload {run_id} --server {connection.url} --workspace {connection.workspace}"
            why = str(error) or CTRL_C.reason
            raise BranchmarkError(
                f"The server lacks the end of the run. {why}\nThe results are kept here. To send them: {again}"
            ) from error


def send_unsent(connection: RemoteConnection, run_id: str) -> Run | None:
    """Finishes what an earlier process could not send, if it left anything."""
    if not is_file(path := remote_file(run_id, "unsent.jsonl")):
        return None
    with _outbox_lock(run_id):
        return Outbox(path).close(connection, LOST) if is_file(path) else None


def upload_run(connection: RemoteConnection, ref: str) -> Run:
    """The unsent results of a run of this server, or else a run of this machine's own data."""
    if run := send_unsent(connection, ref):
        return run
    with TemporaryFile() as file:
        try:
            pack_run(local_actor(connection.workspace, create=False), ref, file)
        except NotFound:
            with suppress(NotFound):
                if (run := connection.call(get_run, ref).run).id == ref:  # all of it has been sent
                    return run
            raise
        file.seek(0)
        return connection.call(receive_run, file)


@contextmanager
def _outbox_lock(run_id: str) -> Iterator[None]:
    path = remote_file(run_id, "lock")
    if not is_file(path):
        write_home_file(path, b"")
    try:
        lock = FileLock(path).acquire(blocking=False)
    except Timeout:
        raise Conflict("Another process is working on this run.") from None
    with lock:
        yield
    with suppress(OSError):
        path.unlink()


def _close_with_retries(connection: RemoteConnection, outbox: Outbox, stop: Stop, health: Health | None) -> Run:
    deadline = time.monotonic() + ENDING_SECONDS
    while True:
        try:
            return outbox.close(connection, stop, health)
        except (ServerError, StorageError):
            if time.monotonic() > deadline:
                raise
            time.sleep(SEND_SECONDS)
