"""Registering runs as versions of a model, and moving those between stages."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import Field
from sqlmodel import Session, col, func, select

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.errors import BadInput, Conflict, validating
from branchmark.model.base import Name, Value
from branchmark.model.logged import WebLink
from branchmark.model.run import SCORED, STAGE_NAMES, Kind, Stage
from branchmark.runs.find import find_run
from branchmark.store.named import stored_model_name
from branchmark.store.tables.runs import Revision, Run
from branchmark.store.tables.tracking import Registration, StageChange
from branchmark.tracking import registry


class StageRequest(Value):
    stage: Stage | None = None
    note: str = Field("", max_length=2000)


class Move(StageRequest):
    stage: Stage
    seen: Stage | None = None
    """The stage that you expect it to have now. Any other is a 409."""


class VersionRequest(StageRequest):
    model: Name
    run: str | None = None
    """Leave it out for a model that has no experiment here."""
    url: WebLink | None = None


class ModelVersion(Value):
    model: str
    version: int
    stage: Stage
    run_id: str | None
    run_name: str | None
    """With no `run_id`, the name of a run that was deleted."""
    run_changed: bool
    """The run was logged again since. `score` is that of the revision that was registered."""
    kind: Kind | None
    metric: str | None
    score: float | None
    url: str | None
    created_by: str
    created_at: datetime

    @property
    def origin(self) -> str:
        if self.run_name is None:
            return "No experiment"
        return self.run_name + (" (earlier revision)" if self.run_changed else "" if self.run_id else " (deleted)")


class RegistryEvent(Value):
    model: str
    version: int
    before: Stage | None
    after: Stage
    note: str
    by: str
    at: datetime

    @property
    def change(self) -> str:
        after = STAGE_NAMES[self.after]
        return f"{STAGE_NAMES[self.before]} → {after}" if self.before else f"Registered · {after}"


@public()
def register(
    actor: Actor,
    run_ref: str | None,
    model: str,
    stage: Stage | None = None,
    *,
    note: str = "",
    url: str | None = None,
) -> ModelVersion:
    """Without a run, states a model that was made elsewhere. A new version is by default validated.

    A run that is a version of the model already stays that version, and moves only if a stage is given.
    """
    with validating("The registration"):
        asked = VersionRequest(model=model, stage=stage, note=note, url=url)
    with actor.write() as session:
        run = None if run_ref is None else find_run(session, actor.workspace, run_ref)
        if run and run.status not in SCORED:
            raise BadInput(f"{run.name!r} is {run.status}. Only a run that finished its work can be registered.")
        model = stored_model_name(session, actor.workspace, asked.model)
        if row := run and registry.version_of(session, model, run):
            registry.move(session, row, stage or row.stage, by=actor.name, note=note)
        else:
            row = registry.add_version(session, actor.workspace, model, stage or "validated", by=actor.name, note=note)
        if run:
            registry.tie_to_run(row, run)
        row.external_url = asked.url or row.external_url
        return _described(session, row, run)


@public()
def set_stage(
    actor: Actor, model: str, version: int, stage: Stage, *, note: str = "", seen: Stage | None = None
) -> ModelVersion:
    """`seen` is the stage that the user was looking at. A version that loses production is archived."""
    with validating("The stage"):
        Move(stage=stage, note=note)
    with actor.write() as session:
        row = registry.find_version(session, actor.workspace, model, version)
        if seen not in (None, row.stage):
            raise Conflict(f"Someone moved this version to {STAGE_NAMES[row.stage]} meanwhile. Look again first.")
        registry.move(session, row, stage, by=actor.name, note=note)
        return _described(session, row, session.get(Run, row.run_id) if row.run_id else None)


def model_names(actor: Actor) -> list[str]:
    with actor.read() as session:
        names = session.exec(select(Registration.model).where(Registration.workspace_id == actor.workspace).distinct())
        return sorted(names, key=str.casefold)


@public()
def list_registrations(
    actor: Actor, *, model: str | None = None, run_id: str | None = None, stage: Stage | None = None
) -> list[ModelVersion]:
    """By model, and its newest version first."""
    query = select(Registration, Run).outerjoin(Run).where(Registration.workspace_id == actor.workspace)
    with actor.read() as session:
        model = model and stored_model_name(session, actor.workspace, model)
        for column, wanted in ((Registration.model, model), (Registration.run_id, run_id), (Registration.stage, stage)):
            if wanted is not None:
                query = query.where(column == wanted.replace("\0", "␀"))
        rows = session.exec(query.order_by(col(Registration.model), col(Registration.version).desc()))
        return [_described(session, row, run) for row, run in rows.all()]


@public()
def registry_history(
    actor: Actor, *, model: str | None = None, offset: int = 0, limit: int | None = None
) -> tuple[list[RegistryEvent], int]:
    """The newest first, and how many there are in all."""
    query = select(StageChange, Registration).join(Registration).where(Registration.workspace_id == actor.workspace)
    with actor.read() as session:
        if model is not None:
            stored = stored_model_name(session, actor.workspace, model)
            query = query.where(Registration.model == stored.replace("\0", "␀"))
        total = session.exec(select(func.count()).select_from(query.subquery())).one()
        page = query.order_by(col(StageChange.created_at).desc(), col(StageChange.id)).offset(offset).limit(limit)
        return [
            RegistryEvent(
                model=row.model,
                version=row.version,
                before=change.before,
                after=change.after,
                note=change.note,
                by=change.created_by,
                at=change.created_at,
            )
            for change, row in session.exec(page)
        ], total


def _described(session: Session, row: Registration, run: Run | None) -> ModelVersion:
    metric, score = (run.metric, run.score) if run else (None, None)
    changed = run is not None and run.revision != row.run_revision
    if changed and (revision := session.get(Revision, (row.run_id, row.run_revision))):
        metric, score = revision.experiment.metric, revision.experiment.score
    return ModelVersion(
        model=row.model,
        version=row.version,
        stage=row.stage,
        run_id=row.run_id,
        run_name=run.name if run else row.run_name,
        run_changed=changed,
        kind=run.kind if run else None,
        metric=metric,
        score=score,
        url=row.external_url,
        created_by=row.created_by,
        created_at=row.created_at,
    )


@public()
def production_warnings(actor: Actor, refs: Sequence[str], *, deleting: bool) -> list[str]:
    """One for each model in production that was registered from one of the runs."""
    query = select(Registration, Run).join(Run).order_by(col(Registration.model))
    query = query.where(Registration.workspace_id == actor.workspace, Registration.stage == "production")
    after = (
        "The version stays in production, but nothing can be compared or gated against it any more."
        if deleting
        else "Archiving hides the run, and leaves the version in production."
    )
    with actor.read() as session:
        live = session.exec(query).all()
        ids = {find_run(session, actor.workspace, ref).id for ref in refs} if live else set()
        return [
            f"{run.name!r} is in production as {version.model} version {version.version}. {after}"
            for version, run in live
            if run.id in ids
        ]
