"""Taking runs to and from another machine."""

import pickle
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from tempfile import TemporaryFile
from typing import Any, BinaryIO, TypeVar

from sqlmodel import Session, col, select

from branchmark.access.actor import Actor
from branchmark.actions.gate import may_have_fallen
from branchmark.actions.public import public
from branchmark.errors import BadInput, Conflict
from branchmark.execution.access import keyless
from branchmark.metrics.resolve import ensure_behaviors
from branchmark.metrics.versions import older_kinds
from branchmark.model.base import is_storable, new_id
from branchmark.model.endpoint import EndpointRef
from branchmark.model.run import ACTIVE, SCORED, Status
from branchmark.model.spec import GIT_COMMIT, RunSpec, Snapshot, TestSetRef
from branchmark.runs.bundle import ID_PATTERN, Bundle, Header, write_bundle
from branchmark.runs.create import add_evaluation, attach
from branchmark.runs.ending import Stop, finish
from branchmark.runs.find import find_run
from branchmark.runs.liveness import reap
from branchmark.runs.renew import add_commit, replace_metrics
from branchmark.runs.results import PAGE, load_positions, merge_rows, result_row
from branchmark.runs.summarize import summarize
from branchmark.runs.tracked_bundle import TrackedBundle, is_tracked_bundle, write_tracked_bundle
from branchmark.store.named import free_name, lookup
from branchmark.store.tables.endpoints import Endpoint
from branchmark.store.tables.metrics import StoredMetric
from branchmark.store.tables.runs import Evaluation, Run
from branchmark.store.tables.testsets import TestSet, Version
from branchmark.testsets.staging import Staged, digest
from branchmark.testsets.table import BadRow
from branchmark.testsets.versions import store_version
from branchmark.tracking.plan_files import PlanFiles
from branchmark.tracking.uploads import entries_of, store_upload
from branchmark.tracking.writer import ExperimentWriter

Owned = TypeVar("Owned", Run, TestSet, Endpoint, StoredMetric)


def pack_run(actor: Actor, ref: str, out: BinaryIO) -> None:
    """With its held-out results, so it is not for an agent."""
    actor.refuse_agent("An agent cannot download a run.")
    reap(actor.db, actor.workspace)
    with actor.read() as session:
        run = find_run(session, actor.workspace, ref)
        if run.status in ACTIVE:
            raise BadInput(f"{run.name!r} is {run.status}. Only a run that has ended can go to another machine.")
        (write_tracked_bundle if run.kind == "tracked" else write_bundle)(session, run, out)


@public(slow=True)
def receive_run(actor: Actor, file: BinaryIO) -> Run:
    """Stores a run once, under its own id. Scores and deltas are computed here, from its results.

    A run that is here already gains the results and the parent that it lacks.
    """
    actor.require_editor()
    if is_tracked_bundle(file):
        return _receive_tracked(actor, TrackedBundle(file))
    bundle, staged = Bundle(file), Staged()
    header = bundle.header
    try:
        for test in bundle.tests():
            staged.add(test, test.input_key)
    except BadRow as problem:
        raise BadInput(f"A test of the uploaded run cannot be stored: {problem}.") from None
    reap(actor.db, actor.workspace)
    with _spooled(result_row(header.id, result) for result in bundle.results()) as rows, actor.write() as session:
        run, parent = session.get(Run, header.id), _by_id(session, Run, actor.workspace, header.parent_id)
        failed_here = bool(run and run.gate_failed and run.status in SCORED and not header.gate_failed)
        if run is None:
            run = _add(session, actor, bundle, _version(session, actor, header, staged), parent)
        else:
            _require_same(session, actor, run, header, staged)
            if parent and not (run.parent_id or run.parent_deleted):
                attach(session, run, parent, header.source or "manual")
            if run.status == "succeeded" or run.source == "replicate":
                return run
            _follow_resume(session, run, header)
        merge_rows(session, rows)
        status: Status = header.status if header.status in ("cancelled", "stopped") else "interrupted"
        stop = Stop(status, header.reason, header.stop_cause)
        finish(session, run, summarize(session, run), stop)
        run.runner, run.started_at, run.finished_at = "local", header.started_at, header.finished_at
        if failed_here:  # the sender knows nothing of a gate that was applied here
            run.gate_failed = may_have_fallen(session, run, max_errors=0)
        return run


def _receive_tracked(actor: Actor, bundle: TrackedBundle) -> Run:
    actor.refuse_agent("An agent cannot upload a tracked run. Log it from its script.")
    entries = entries_of(bundle)
    reap(actor.db, actor.workspace)
    with actor.write() as session:
        writer = ExperimentWriter(session, actor.workspace, PlanFiles(actor.db, actor.workspace), by=actor.name)
        return store_upload(session, actor.workspace, writer, bundle, entries)


@contextmanager
def _spooled(rows: Iterator[tuple[Any, ...]]) -> Iterator[Iterator[tuple[Any, ...]]]:
    """Reads them all first, into a file, so that other writers do not wait while results are parsed and checked."""
    with TemporaryFile() as file:
        batches = 0
        while batch := list(islice(rows, PAGE)):
            pickle.dump(batch, file)
            batches += 1
        file.seek(0)
        yield (row for _ in range(batches) for row in pickle.load(file))


def _by_id(session: Session, table: type[Owned], workspace: str, row_id: str | None) -> Owned | None:
    row = session.get(table, row_id) if row_id and is_storable(row_id) else None
    return row if row and row.workspace_id == workspace else None


def _require_same(session: Session, actor: Actor, run: Run, header: Header, staged: Staged) -> None:
    if run.workspace_id != actor.workspace or run.kind != "evaluation":
        raise Conflict("This run is stored already, in another workspace.")
    if run.status in ACTIVE:
        raise Conflict(f"{run.name!r} is {run.status} here. Send it again when it has ended.")
    stored = (session.get_one(Version, run.version_id).digest, list(load_positions(session, run.id)), run.planned)
    if stored != (digest(staged.contents), header.positions, len(header.positions) * header.snapshot.repeats):
        raise Conflict("Another run, of other tests, is stored under this id.")


def _follow_resume(session: Session, run: Run, header: Header) -> None:
    """Resuming may have scored all of the run's outputs again, with newer versions of its metrics."""
    here, sent = session.get_one(Evaluation, run.id).snapshot.metrics, header.snapshot.metrics
    if older_kinds(sent, here):
        raise Conflict(f"{run.name!r} has been resumed here with newer metrics than those of the run that was sent.")
    if older_kinds(here, sent):
        replace_metrics(session, run, sent.model_copy(update={"ids": here.ids}))
    for commit in str(header.snapshot.settings.get(GIT_COMMIT, "")).split(", "):
        add_commit(session, run, commit)
    run.gate_failed = header.gate_failed


def _version(session: Session, actor: Actor, header: Header, staged: Staged) -> TestSetRef:
    """The newest version that holds these very tests, or else a new one. The set's current version stays.

    The set is found by its id, which outlasts renaming and deleting, and only then by its name.
    """

    def holding_them(set_id: str) -> Version | None:
        query = select(Version).where(Version.workspace_id == actor.workspace, Version.test_set_id == set_id)
        same = query.where(Version.digest == digest(staged.contents))
        return session.exec(same.order_by(col(Version.number).desc())).first()

    given = header.snapshot.test_set
    test_set, version = _by_id(session, TestSet, actor.workspace, given.id), holding_them(given.id)
    if version is None:
        test_set = test_set or _set_named(session, actor.workspace, given)
        note = f"Uploaded with {header.name}"
        version = holding_them(test_set.id) or store_version(
            session, test_set, staged, by=actor.name, note=note, current=not test_set.version_id
        )
        ensure_behaviors(session, actor.workspace, version.behaviors)
    return given.model_copy(update={"id": version.test_set_id, "version_id": version.id, "version": version.number})


def _set_named(session: Session, workspace: str, given: TestSetRef) -> TestSet:
    """A new set keeps the sender's id where that is free, so that both go on calling it the same."""
    if test_set := lookup(session, TestSet, workspace, given.name):
        if test_set.type != given.type:
            raise BadInput(f"The test set {given.name!r} here is of another type than the run's. Rename one of them.")
        return test_set
    taken = session.exec(select(Version.id).where(Version.test_set_id == given.id)).first()
    set_id = given.id if re.fullmatch(ID_PATTERN, given.id) and not taken else new_id()
    name = free_name(session, TestSet, workspace, given.name)
    return TestSet(id=set_id, workspace_id=workspace, name=name, type=given.type, version_id="")


def _add(session: Session, actor: Actor, bundle: Bundle, tests: TestSetRef, parent: Run | None) -> Run:
    header = bundle.header
    spec, snapshot = _with_local_ids(session, actor.workspace, header.spec, header.snapshot)
    return add_evaluation(
        session,
        spec,
        snapshot.model_copy(update={"test_set": tests}),
        header.positions,
        parent,
        header.source,
        id=header.id,
        workspace_id=actor.workspace,
        name=header.name,
        archived=header.archived,
        gate_failed=header.gate_failed,
        created_by=actor.name,
        tests=bundle.selection_tests,
        total=bundle.selection_tests * snapshot.repeats,
    )


def _with_local_ids(session: Session, workspace: str, spec: RunSpec, snapshot: Snapshot) -> tuple[RunSpec, Snapshot]:
    """With this workspace's ids. What it does not store is given whole. The names of variables are dropped."""

    def here(ref: EndpointRef) -> EndpointRef:
        stored = _by_id(session, Endpoint, workspace, ref.id)
        if ref.id and not stored and (namesake := lookup(session, Endpoint, workspace, ref.name)):
            stored = namesake if namesake.config.settings == ref.config.settings else None
        return ref.model_copy(update={"id": stored and stored.id, "config": keyless(ref.config)})

    endpoint, helpers = snapshot.endpoint and here(snapshot.endpoint), {n: here(r) for n, r in snapshot.helpers.items()}
    ids = {
        name: row.id
        for name, metric_id in snapshot.metrics.ids.items()
        if (
            row := _by_id(session, StoredMetric, workspace, metric_id) or lookup(session, StoredMetric, workspace, name)
        )
    }
    definitions = {definition.name: definition for definition in snapshot.metrics.definitions}
    missing = snapshot.metrics.ids.keys() - ids.keys()
    changes: dict[str, Any] = {
        "endpoint": endpoint and (endpoint.name if endpoint.id else endpoint.config),
        "helpers": {name: ref.config for name, ref in helpers.items() if ref.id is None},
        "metrics": [definitions.get(m, m) if isinstance(m, str) and m in missing else m for m in spec.metrics],
    }
    metrics = snapshot.metrics.model_copy(update={"ids": ids})
    return spec.model_copy(update=changes), snapshot.model_copy(
        update={"endpoint": endpoint, "helpers": helpers, "metrics": metrics}
    )
