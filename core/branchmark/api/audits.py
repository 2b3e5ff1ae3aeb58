"""A run's audit."""

from fastapi import APIRouter

from branchmark.actions import audits
from branchmark.api.common import Caller, Limit, Offset, Page, Ref
from branchmark.model.base import Value

router = APIRouter(prefix="/workspaces/{workspace_id}", tags=["analysis"])


class Draw(Value):
    size: int


@router.post("/runs/{run}/audit")
def draw_sample(actor: Caller, run: Ref, asked: Draw) -> audits.AuditReport:
    """A random sample to review. A larger size extends it."""
    return audits.draw_sample(actor, run, asked.size)


@router.get("/runs/{run}/audit")
def get_audit(actor: Caller, run: Ref) -> audits.AuditReport:
    """The sample, the corrected score, and each metric's false passes and false failures."""
    return audits.get_audit(actor, run)


@router.post("/runs/{run}/audit/reviews")
def review_sample(actor: Caller, run: Ref, reviews: list[audits.SampleReview]) -> audits.AuditReport:
    """Many reviews at once: all are stored, or none."""
    return audits.review_sample(actor, run, reviews)


@router.get("/runs/{run}/audit/unreviewed")
def list_unreviewed(actor: Caller, run: Ref, offset: Offset = 0, limit: Limit = 100) -> Page[audits.Unreviewed]:
    """The drawn results that wait for a review, without the machine's verdicts."""
    total = len(audits.get_audit(actor, run).waiting)
    return Page(audits.unreviewed(actor, run, offset, limit), total, offset, limit)
