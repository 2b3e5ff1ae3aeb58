"""Backing up, restoring, and moving to PostgreSQL. These cover every workspace, and are for the terminal alone."""

from dataclasses import dataclass
from pathlib import Path

from sqlmodel import Session, SQLModel, col, select, update

from branchmark.access.actor import Actor
from branchmark.access.keys import OWNER_KEY_FILE
from branchmark.errors import BadInput, Conflict, Forbidden
from branchmark.runs.liveness import reap
from branchmark.store import backup
from branchmark.store.copy import OnProgress, copy_rows
from branchmark.store.database import Database
from branchmark.store.tables.access import Link
from branchmark.store.tables.runs import Run
from branchmark.store.tables.workspace import Workspace


@dataclass(frozen=True)
class Copied:
    rows: dict[str, int]  # by table
    replaced: Path | None = None  # the backup of what was there before


def back_up(actor: Actor, path: Path, *, keys: bool = True, on_progress: OnProgress | None = None) -> None:
    _require_local(actor)
    backup.write_backup(actor.db.engine, actor.db.home, path, keys=keys, on_progress=on_progress)


def restore(actor: Actor, path: Path, *, overwrite: bool = False, on_progress: OnProgress | None = None) -> Copied:
    """Into an unused database or, with `overwrite`, in place of its data, which is backed up first."""
    _require_local(actor)
    db = actor.db
    _require_idle(db)
    with backup.unpacked(path, db.home) as folder:
        source = Database(folder)  # migrates an older backup, and refuses a newer one
        try:
            with source.read() as saved, db.write(slow=True) as session:
                if not _is_used(saved):
                    raise BadInput(f"{path} holds no data. Was it made by `branchmark backup`?")
                in_use = _is_used(session) or backup.has_plans(db.home)
                if in_use and not overwrite:
                    raise Conflict(
                        "There is data here already. Restore into a new BRANCHMARK_HOME, "
                        "or add --replace, which backs the present data up first."
                    )
                replaced = backup.safety_backup(db.engine, db.home, "restore") if in_use else None
                revoked = session.exec(select(Link).where(col(Link.revoked_at).is_not(None))).all()
                rows = _copy(saved, session, on_progress)
                for link in revoked:  # restoring an older backup must not make a revoked link valid again
                    revocation = {"revoked_at": link.revoked_at, "revoked_by": link.revoked_by}
                    session.exec(update(Link).where(col(Link.id) == link.id).values(revocation))
        finally:
            source.engine.dispose()
        # Nor must it bring back an owner's key that was replaced, or deleted in order to be.
        backup.move_side_files(folder, db.home, keep=[OWNER_KEY_FILE] if in_use else [])
    return Copied(rows, replaced)


def copy_database(actor: Actor, url: str, *, on_progress: OnProgress | None = None) -> Copied:
    """To an unused PostgreSQL database. The present one is only read, and plans and keys stay in the home folder."""
    _require_local(actor)
    _require_idle(actor.db)
    target = Database(actor.db.home, url)
    try:
        with actor.read() as source, target.write(slow=True) as session:
            if _is_used(session):
                raise Conflict("That database has Branchmark data already. Copy into an empty one.")
            return Copied(_copy(source, session, on_progress))
    finally:
        target.engine.dispose()


def _copy(source: Session, target: Session, on_progress: OnProgress | None) -> dict[str, int]:
    return copy_rows(source.connection(), target.connection(), list(SQLModel.metadata.tables), on_progress)


def _is_used(session: Session) -> bool:
    return session.exec(select(Workspace.id).limit(1)).first() is not None


def _require_local(actor: Actor) -> None:
    if not actor.local:
        raise Forbidden("Backups and copies are made at the server's own terminal.")


def _require_idle(db: Database) -> None:
    """Results that arrive after the copy would be left behind."""
    reap(db)
    with db.read() as session:
        if name := session.exec(select(Run.name).where(Run.status == "running", Run.kind == "evaluation")).first():
            raise Conflict(f"The run {name!r} is executing. Stop the server, or wait for the run, and try again.")
