"""The model registry and agent sessions."""

from datetime import datetime

from sqlalchemy import String, UniqueConstraint
from sqlmodel import Field

from branchmark.model.run import Stage
from branchmark.store.columns import Json, Prose, created, identifier, owned_by, typed
from branchmark.store.tables.workspace import Table


class Registration(Table, table=True):
    """One version of a model."""

    __table_args__ = (UniqueConstraint("workspace_id", "model", "version"),)

    id: str = identifier()
    workspace_id: str = owned_by("workspace.id", index=True)
    model: str
    version: int
    stage: Stage = typed(String)
    run_id: str | None = Field(default=None, foreign_key="run.id", ondelete="SET NULL", index=True)
    run_name: str | None = None  # kept when the run is deleted; None for a model that never had a run
    run_revision: int | None = None
    external_url: str | None = None
    external_id: str | None = None  # of an adopted version
    external_stage: Stage | None = typed(String, default=None)  # as of the latest adoption
    created_by: str = ""
    created_at: datetime = created()


class StageChange(Table, table=True):
    __tablename__ = "stage_change"

    id: str = identifier()
    registration_id: str = owned_by("registration.id", index=True)
    before: Stage | None = typed(String)  # None where the version was first registered
    after: Stage = typed(String)
    note: str = typed(Prose, default="")
    created_by: str
    created_at: datetime = created()


class AgentSession(Table, table=True):
    __tablename__ = "agent_session"

    id: str = identifier()
    workspace_id: str = owned_by("workspace.id", index=True)
    name: str
    created_by: str
    created_at: datetime = created()


class AgentStep(Table, table=True):
    __tablename__ = "agent_step"

    id: str = identifier()
    session_id: str = owned_by("agent_session.id", index=True)
    number: int
    title: str = typed(Prose)
    skill: str | None = None
    token_hash: str = Field(unique=True)
    plan_ids: list[str] = typed(Json(list[str]), default_factory=list)
    created_at: datetime = created()
