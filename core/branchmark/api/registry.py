"""The model registry."""

from fastapi import APIRouter

from branchmark.actions import registry
from branchmark.actions.registry import ModelVersion, Move, RegistryEvent, VersionRequest
from branchmark.api.common import Caller, Limit, Offset, Page, Ref
from branchmark.model.run import Stage

router = APIRouter(prefix="/workspaces/{workspace_id}", tags=["registry"])


@router.get("/registry")
def list_versions(
    actor: Caller, model: str | None = None, stage: Stage | None = None, offset: Offset = 0, limit: Limit = 100
) -> Page[ModelVersion]:
    found = registry.list_registrations(actor, model=model, stage=stage)
    return Page(found[offset:][:limit], len(found), offset, limit)


@router.post("/registry", status_code=201)
def register(actor: Caller, asked: VersionRequest) -> ModelVersion:
    """Registering a run again under the same model only sets its stage, if you give one."""
    return registry.register(actor, asked.run, asked.model, asked.stage, note=asked.note, url=asked.url)


@router.post("/registry/{model}/versions/{version}/stage")
def set_stage(actor: Caller, model: Ref, version: int, move: Move) -> ModelVersion:
    """The version that this one replaces in production is archived."""
    return registry.set_stage(actor, model, version, move.stage, note=move.note, seen=move.seen)


@router.get("/registry-history")
def registry_history(
    actor: Caller, model: str | None = None, offset: Offset = 0, limit: Limit = 100
) -> Page[RegistryEvent]:
    """Who changed what and when, the newest first."""
    return Page(*registry.registry_history(actor, model=model, offset=offset, limit=limit), offset, limit)
