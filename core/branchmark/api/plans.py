"""Plans."""

from fastapi import APIRouter

from branchmark.actions import plans
from branchmark.api.common import Caller, Limit, Offset, Page
from branchmark.model.plan import PlanDraft
from branchmark.runs.record import RunRecord, run_record
from branchmark.tracking.plans import Rebuilt

router = APIRouter(prefix="/workspaces/{workspace_id}", tags=["plans"])


@router.get("/plans")
def list_plans(
    actor: Caller, waiting: bool | None = None, offset: Offset = 0, limit: Limit = 100
) -> Page[plans.PlanInfo]:
    """The newest first. A plan is waiting until a run carries it out."""
    return Page(*plans.list_plans(actor, waiting=waiting, offset=offset, limit=limit), offset, limit)


@router.post("/plans", status_code=201)
def create_plan(actor: Caller, draft: PlanDraft) -> plans.PlanInfo:
    return plans.create_plan(actor, draft)


@router.get("/plans/{plan_id}")
def get_plan(actor: Caller, plan_id: str) -> plans.PlanInfo:
    return plans.get_plan(actor, plan_id)


@router.delete("/plans/{plan_id}", status_code=204)
def delete_plan(actor: Caller, plan_id: str) -> None:
    plans.delete_plan(actor, plan_id)


@router.post("/plans/{plan_id}/launch", status_code=202)
def launch_plan(actor: Caller, plan_id: str, again: bool = False) -> RunRecord | list[RunRecord]:
    """Queues an evaluation's plan, and lists the runs if it has a grid. A second launch is a 409 without `again`."""
    queued = plans.launch_plan(actor, plan_id, again=again)
    return [run_record(run) for run in queued] if queued[0].sweep_id else run_record(queued[0])


@router.post("/rebuild")
def rebuild(actor: Caller) -> Rebuilt:
    """Backfills lineage from the stored plans."""
    return plans.rebuild(actor)
