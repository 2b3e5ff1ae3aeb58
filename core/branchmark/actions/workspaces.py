"""Entering, listing and creating workspaces."""

import getpass
import re
from dataclasses import replace

from sqlmodel import Session, col, func, select

from branchmark.access.actor import Actor
from branchmark.errors import BadInput, NotFound
from branchmark.model.metric import MetricDef
from branchmark.store.database import open_database
from branchmark.store.tables.metrics import StoredMetric
from branchmark.store.tables.workspace import Workspace

READY = (
    "exact_match",
    "contains",
    "numeric_match",
    "multiple_choice",
    "similarity",
    "valid_json",
    "json_fields",
    "refusal",
    "no_leaks",
)
DEFAULT_WORKSPACE = "default"
_VALID_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


def local_actor(workspace: str = DEFAULT_WORKSPACE, *, create: bool = True) -> Actor:
    """The person at this machine's terminal, who owns the data."""
    actor = Actor(open_database(), workspace, user_name(), "editor", local=True)
    return create_workspace(actor, workspace) if create else enter_workspace(actor, workspace)


def enter_workspace(actor: Actor, workspace: str) -> Actor:
    """The same person in another workspace. `default` is always there."""
    if workspace.lower() == DEFAULT_WORKSPACE:
        return replace(create_workspace(replace(actor, role="editor"), workspace), role=actor.role)
    if (stored := _stored_id(actor, workspace)) is None:
        raise NotFound(f"There is no workspace {workspace!r}.")
    return replace(actor, workspace=stored)


def create_workspace(actor: Actor, workspace: str) -> Actor:
    """Enters the workspace, which is made first if it is new."""
    if not _VALID_ID.fullmatch(workspace):
        raise BadInput(f"{workspace!r} cannot name a workspace. Use up to 64 letters, digits, '-' and '_'.")
    if (stored := _stored_id(actor, workspace)) is None:
        with actor.write() as session:
            if (stored := _lookup(session, workspace)) is None:
                stored = DEFAULT_WORKSPACE if workspace.lower() == DEFAULT_WORKSPACE else workspace
                session.add(Workspace(id=stored))
                session.flush()
                for kind in READY:
                    session.add(
                        StoredMetric(workspace_id=stored, name=kind, definition=MetricDef(name=kind, kind=kind))
                    )
    return replace(actor, workspace=stored)


def list_workspaces(actor: Actor) -> list[str]:
    with actor.read() as session:
        return list(session.exec(select(Workspace.id).order_by(col(Workspace.id))))


def _stored_id(actor: Actor, workspace: str) -> str | None:
    with actor.read() as session:
        return _lookup(session, workspace) if _VALID_ID.fullmatch(workspace) else None


def _lookup(session: Session, workspace: str) -> str | None:
    """In any letter case. Of two stored ids that differ only so, the exact one wins."""
    alike = select(Workspace.id).where(func.lower(Workspace.id) == workspace.lower())
    return session.exec(alike.order_by(col(Workspace.id) != workspace, col(Workspace.created_at))).first()


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "owner"
