"""The registry's rules: versions count up, one version of a model is in production, and every change is recorded."""

from sqlmodel import Session, col, func, select
from sqlmodel.sql.expression import SelectOfScalar

from branchmark.errors import NotFound
from branchmark.model.run import Stage
from branchmark.store.named import stored_model_name
from branchmark.store.tables.runs import Run
from branchmark.store.tables.tracking import Registration, StageChange


def find_version(session: Session, workspace: str, model: str, version: int) -> Registration:
    row = None
    if 0 < version < 2**31 and "\0" not in model:
        versions = _versions(workspace, stored_model_name(session, workspace, model))
        row = session.exec(versions.where(Registration.version == version)).first()
    if row is None:
        raise NotFound(f"The registry of workspace {workspace!r} has no version {version} of {model!r}.")
    return row


def version_of(session: Session, model: str, run: Run) -> Registration | None:
    """The version of the model that was already registered from this revision of the run, if any."""
    same = Registration.run_id == run.id, Registration.run_revision == run.revision
    return session.exec(_versions(run.workspace_id, model).where(*same)).first()


def in_production(session: Session, workspace: str, model: str) -> Registration | None:
    return session.exec(_versions(workspace, model).where(Registration.stage == "production")).first()


def add_version(
    session: Session, workspace: str, model: str, stage: Stage, *, by: str, note: str = "", at_least: int = 1
) -> Registration:
    in_model = Registration.workspace_id == workspace, Registration.model == model
    latest = session.exec(select(func.max(Registration.version)).where(*in_model)).one() or 0
    version = max(latest + 1, at_least)
    row = Registration(workspace_id=workspace, model=model, version=version, stage=stage, created_by=by)
    session.add(row)
    session.flush()
    _record(session, row, None, by, note)
    return row


def tie_to_run(row: Registration, run: Run) -> None:
    row.run_id, row.run_name, row.run_revision = run.id, run.name, run.revision


def move(session: Session, row: Registration, stage: Stage, *, by: str, note: str = "") -> None:
    if stage != row.stage:
        before, row.stage = row.stage, stage
        _record(session, row, before, by, note)


def _record(session: Session, row: Registration, before: Stage | None, by: str, note: str) -> None:
    if row.stage == "production":
        others = _versions(row.workspace_id, row.model).where(Registration.stage == "production")
        for other in session.exec(others.where(col(Registration.id) != row.id)).all():
            move(session, other, "archived", by=by, note=f"Replaced by version {row.version}")
    session.add(StageChange(registration_id=row.id, before=before, after=row.stage, note=note, created_by=by))


def _versions(workspace: str, model: str) -> SelectOfScalar[Registration]:
    return select(Registration).where(Registration.workspace_id == workspace, Registration.model == model)
