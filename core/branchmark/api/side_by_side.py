"""Two to eight runs side by side."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from branchmark.actions.side_by_side import side_by_side, tests_across
from branchmark.analysis.matrix import Which
from branchmark.analysis.side_by_side import SideBySide
from branchmark.api.common import Caller, Limit, Offset, Page

router = APIRouter(prefix="/workspaces/{workspace_id}", tags=["analysis"])

Runs = Annotated[list[str], Query(description="Once for each run, from two to eight times.")]


@router.get("/side-by-side")
def runs_side_by_side(actor: Caller, run: Runs, baseline: str | None = None, shared_only: bool = False) -> SideBySide:
    """Each run against the baseline, which is by default the first."""
    return side_by_side(actor, run, baseline, shared_only=shared_only)


@router.get("/side-by-side/tests")
def tests_side_by_side(
    actor: Caller, run: Runs, show: Which = "all", offset: Offset = 0, limit: Limit = 20
) -> Page[dict[str, Any]]:
    """Each test with its results in every run."""
    tests, total = tests_across(actor, run, show, offset, limit)
    return Page([test.record() for test in tests], total, offset, limit)
