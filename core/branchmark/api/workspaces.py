"""Workspaces and their tree."""

from fastapi import APIRouter, Request, Response
from pydantic_core import to_json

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
