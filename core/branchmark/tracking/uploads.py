"""Storing a tracked run that came from another machine, as if its script had logged here."""

from base64 import b64encode
from collections.abc import Sequence

from sqlmodel import Session, col, select

from branchmark.errors import BadInput, Conflict, validating
from branchmark.model.experiment import Experiment
from branchmark.model.logged import Logged
from branchmark.model.run import ACTIVE
from branchmark.runs.attachments import store_file
from branchmark.runs.create import attach
from branchmark.runs.curves import store_curves
from branchmark.runs.edges import refresh_edges
from branchmark.runs.find import run_with_key
from branchmark.runs.tracked_bundle import SentParent, TrackedBundle, TrackedHeader
from branchmark.store.tables.runs import Revision, Run
from branchmark.tracking.predictions import with_evidence
from branchmark.tracking.writer import ExperimentWriter, identity


def entries_of(bundle: TrackedBundle) -> list[Logged]:
    """One for each revision, with its predictions checked and scored again."""
    header, entries = bundle.header, []
    about = header.model_dump(include={"key", "name", "tags", "hypothesis", "started_at", "finished_at"})
    ending = {"status": "failed" if header.status == "interrupted" else header.status, "reason": header.reason}
    for index, revision in enumerate(header.revisions):
        experiment, is_last = revision.experiment, index == len(header.revisions) - 1
        fields = experiment.model_dump() | about | {"url": header.external_url} | (ending if is_last else {})
        if experiment.predicted:
            fields["packed_predictions"] = b64encode(bundle.predictions(index)).decode()
        with validating("The uploaded run"):
            entry = with_evidence(Logged.model_validate(fields))
        if experiment.predicted and entry.status == "succeeded" and not entry.predicted:
            raise BadInput("The uploaded run's predictions are damaged.")
        entries.append(entry.model_copy(update={"notes": experiment.notes}))
    return entries


def store_upload(
    session: Session, workspace: str, writer: ExperimentWriter, bundle: TrackedBundle, entries: Sequence[Logged]
) -> Run:
    """A run that has the key here gains the revisions, curves, files and parent that it lacks."""
    header = bundle.header
    known = run_with_key(session, workspace, header.key)
    if known and known.status in ACTIVE:
        raise Conflict(f"{known.name!r} is {known.status} here. Send it again when it has ended.")
    if not known and not session.get(Run, header.id):
        writer.ids[header.key] = header.id
    numbers = _stored_already(_history(session, known), entries) if known else []
    if known and numbers[-1:] == [known.revision] and len(numbers) == len(entries):
        numbers.pop()  # its secondary metrics, or its status, may be new
    logged = [writer.log({"The uploaded run": entry}, lambda _: None)[0] for entry in entries[len(numbers) :]]
    run = known or session.get_one(Run, logged[0].id)
    if not known:
        run.archived, run.gate_failed, run.sweep_id = header.archived, header.gate_failed, header.sweep_id
    if logged and header.status == "interrupted":
        run.status = "interrupted"
    for index, number in enumerate([*numbers, *(receipt.revision for receipt in logged)]):
        for name, points in bundle.curves(index):
            store_curves(session, run.id, number, {name: points}, restarted=[name])
        for name, content in bundle.files(index):
            store_file(session, run.id, number, name, content)
    if header.parent and not (run.parent_id or run.parent_deleted):
        _attach(session, run, header, header.parent)
    refresh_edges(session, run)
    return run


def _stored_already(history: dict[int, Experiment], entries: Sequence[Logged]) -> list[int]:
    """The numbers here of the upload's first revisions, as far as they are stored in that order."""
    stored, numbers = iter(history.items()), []
    for wanted in (identity(entry.experiment) for entry in entries):
        if (number := next((number for number, one in stored if identity(one) == wanted), None)) is None:
            break
        numbers.append(number)
    return numbers


def _attach(session: Session, run: Run, header: TrackedHeader, sent: SentParent) -> None:
    """Only to the very revision that it came from. Against any other, its delta would be wrong."""
    parent = run_with_key(session, run.workspace_id, sent.key) or session.get(Run, sent.id)
    if parent is None or parent.workspace_id != run.workspace_id:
        return
    revision: int | None = parent.revision
    if origin := sent.experiment:
        alike = (number for number, one in _history(session, parent).items() if identity(one) == identity(origin))
        revision = max(alike, default=None)
    if revision:
        attach(session, run, parent, header.source or "logged")
        run.parent_revision = revision


def _history(session: Session, run: Run) -> dict[int, Experiment]:
    revisions = session.exec(select(Revision).where(Revision.run_id == run.id).order_by(col(Revision.number)))
    return {revision.number: revision.experiment for revision in revisions}
