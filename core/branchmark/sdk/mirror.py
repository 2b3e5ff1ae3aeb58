"""Executing here for a team server: what a run needs is fetched into a database of its own, and the run is uploaded."""

from contextlib import suppress
from dataclasses import replace
from tempfile import TemporaryFile
from typing import Any

from branchmark.access.actor import Actor
from branchmark.actions.catalog import Catalog, mirror_catalog, mirror_number
from branchmark.actions.runs import get_run
from branchmark.actions.testsets import Upload, import_tests
from branchmark.actions.transfer import pack_run, receive_run
from branchmark.actions.workspaces import create_workspace, local_actor
from branchmark.client import Server, segment
from branchmark.errors import BadInput, BranchmarkError, NotFound, validating
from branchmark.execution.executor import CTRL_C, endpoints_called
from branchmark.model.base import fingerprint
from branchmark.model.spec import Snapshot
from branchmark.store.database import Database
from branchmark.store.named import folded
from branchmark.store.tables.runs import Run

_FOLLOWED = ("id", "name", "tags", "status", "version", "done", "errors", "gate_failed")


class Mirror:
    """It lives in the home folder, so results that could not be uploaded are not lost."""

    def __init__(self, server: Server) -> None:
        self.server = server
        with validating("The server's catalog, perhaps of another release"):
            self._catalog = Catalog.model_validate(server.get("catalog"))
        self.actor = _mirror_actor(server)
        mirror_catalog(self.actor, self._catalog)

    def require_editor(self) -> None:
        """Before anything is paid for that the server would not take."""
        self.server.get("uploads")

    def find_baseline(self, ref: str, tests: str | None, gated: bool) -> str:
        """The id of the server's run, as `latest` means it for a run of these tests."""
        return str(self.server.get(f"runs/{segment(ref)}", tests=tests, gated=gated)["id"])

    def fetch_run(self, ref: str, *, with_parent: bool = False) -> str:
        """The id of the server's run, which is now here too. Failing that, of one that was never uploaded."""
        try:
            theirs = self.server.get(f"runs/{segment(ref)}")
        except NotFound:
            if (run := _find(self.actor, ref)) and run.id == ref:
                return ref
            raise
        wanted = {name: theirs[name] for name in _FOLLOWED}
        wanted["test_set_id"] = theirs["snapshot"] and theirs["snapshot"]["test_set"]["id"]
        if with_parent and theirs["parent_id"]:
            with suppress(BadInput):  # one that is tracked or running gives no delta
                # Another try at a run that failed its gate is held against that run's baseline.
                wanted["parent_id"] = self.fetch_run(theirs["parent_id"], with_parent=theirs["gate_failed"])
        here = _find(self.actor, theirs["id"])
        if here is None or any(getattr(here, name) != value for name, value in wanted.items()):
            with TemporaryFile() as file:
                self.server.download(f"runs/{theirs['id']}/bundle", file)
                receive_run(self.actor, file, mirrored=True)
        return str(theirs["id"])

    def fetch_tests(self, name: str) -> Upload:
        """The newest version."""
        with TemporaryFile() as file:
            self.server.download(f"test-sets/{segment(name)}/export", file, format="jsonl", holdout=True)
            return Upload("tests.jsonl", file.read())

    def fetch_sides(self, name: str) -> None:
        """Brings a set's tests here if it holds any out, so that a file's tests keep the sides that they have."""
        for entry in self._catalog.test_sets.values():
            holds_out = folded(entry.name) == folded(name) and (entry.has_held_out or entry.holdout_percent)
            if holds_out and (tests := self.fetch_tests(entry.name)).data:
                import_tests(self.actor, tests, name=entry.name)

    def renumber(self, version_id: str) -> None:
        mirror_number(self.actor, self._catalog, version_id)

    def require_keys(self, snapshot: Snapshot) -> None:
        for helper, ref in endpoints_called(snapshot).items():
            stored = self._catalog.endpoints.get(ref.id or "")
            if stored and stored.has_secret:
                raise BadInput(
                    f"The key of {ref.name!r} never leaves the server. To call it from here, give its `url` and "
                    f"`api_key_env` under `{'helpers' if helper else 'endpoint'}` in eval.yaml."
                )

    def publish(self, run: Run) -> None:
        try:
            _upload(self.server, self.actor, run.id)
        except (BranchmarkError, KeyboardInterrupt) as error:
            again = f"branchmark upload {run.id} --server {self.server.url} --workspace {self.server.workspace}"
            why = str(error) or CTRL_C
            raise BranchmarkError(f"The run was not uploaded. {why}\nIt is kept here. Try again: {again}") from error


def upload_run(server: Server, ref: str) -> Any:
    """A run that was executed for this server, or else one of this machine's own."""
    mirror = _mirror_actor(server)
    if (run := _find(mirror, ref)) and run.id == ref:
        return _upload(server, mirror, ref)
    return _upload(server, local_actor(server.workspace, create=False), ref)


def _upload(server: Server, actor: Actor, ref: str) -> Any:
    with TemporaryFile() as file:
        pack_run(actor, ref, file)
        file.seek(0)
        return server.upload("uploads", file)


def _mirror_actor(server: Server) -> Actor:
    owner = local_actor()
    db = Database(owner.db.home / "servers" / f"{fingerprint(server.url, server.workspace):x}")
    return create_workspace(replace(owner, db=db), server.workspace)


def _find(actor: Actor, ref: str) -> Run | None:
    try:
        return get_run(actor, ref).run
    except NotFound:
        return None
