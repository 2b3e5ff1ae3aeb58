"""Workspaces, their catalog and their tree."""

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic_core import to_json

from branchmark.actions.behaviors import list_behaviors
from branchmark.actions.endpoints import list_endpoints
from branchmark.actions.metrics import list_metrics
from branchmark.actions.testsets import list_test_sets, list_versions
from branchmark.actions.tree import experiment_tree
from branchmark.actions.workspaces import list_workspaces
from branchmark.api.common import Caller
from branchmark.model.tree import Tree

router = APIRouter(tags=["workspaces"])


@router.get("/workspaces")
def workspaces(request: Request) -> list[str]:
    return list_workspaces(request.state.actor)


@router.get("/workspaces/{workspace_id}/experiment-tree", response_model=Tree)
def tree(actor: Caller, archived: bool = False) -> Response:
    return Response(to_json(experiment_tree(actor, archived=archived)), media_type="application/json")


@router.get("/workspaces/{workspace_id}/catalog")
def catalog(actor: Caller) -> dict[str, dict[str, Any]]:
    """The endpoints, metrics, behaviors and test sets that a run spec can name."""
    return {
        "endpoints": {
            row.id: {"name": row.name, "config": row.config, "has_secret": row.has_secret}
            for row in list_endpoints(actor)
        },
        "metrics": {row.id: row.definition for row in list_metrics(actor)},
        "behaviors": {row.name: row.metric_ids for row in list_behaviors(actor)},
        "test_sets": {
            row.id: row.model_dump(include={"name", "type", "metric_ids", "holdout_percent"})
            | {"versions": {version.digest: version.number for version in reversed(list_versions(actor, row.id))}}
            for row in (info.test_set for info in list_test_sets(actor))
        },
    }
