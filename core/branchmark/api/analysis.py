"""Comparisons, gates, exports, reviews, audits, following a test, and what helped."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response

from branchmark.actions import audits, compare, exports, follow, gate, helped, reviews, slices
from branchmark.actions.side_by_side import side_by_side, tests_across
from branchmark.analysis.follow import Followed
from branchmark.analysis.helped import Helped
from branchmark.analysis.matrix import Which
from branchmark.analysis.side_by_side import SideBySide
from branchmark.analysis.slices import RunSlices
from branchmark.api.common import Caller, Limit, Offset, Page, Ref, file_response
from branchmark.model.base import Value
from branchmark.model.gate import GateReport, GateRules
from branchmark.runs.record import RunRecord, run_record

router = APIRouter(prefix="/workspaces/{workspace_id}", tags=["analysis"])

Baseline = Annotated[str | None, Query(description="Any run. By default the child's parent, or else production.")]
Column = Annotated[str, Query(description="A column of the tests to slice by.")]
SeveralRuns = Annotated[list[str], Query(description="Once for each run, from two to eight times.")]


class Runs(Value):
    child: str
    parent: str | None = None


class GateQuery(GateRules):
    format: Literal["json", "junit", "markdown"] = "json"


@router.get("/compare")
def compare_runs(
    actor: Caller, child: str, parent: Baseline = None, shared_only: bool = False, by: Column | None = None
) -> compare.FullComparison:
    """A run that an older version of a metric scored is first scored again."""
    return compare.compare_fully(actor, parent, child, shared_only=shared_only, by=by)


@router.get("/compare/tests")
def changed_tests(
    actor: Caller,
    child: str,
    parent: Baseline = None,
    show: compare.Movement = "broken",
    behavior: str | None = None,
    by: Column | None = None,
    slice: str | None = None,
    shared_only: bool = False,
    offset: Offset = 0,
    limit: Limit = 20,
) -> Page[dict[str, Any]]:
    """The broken or the fixed tests, each with its result in both runs."""
    comparison = compare.compare_runs(actor, parent, child, shared_only=shared_only)
    tests, total = compare.changed_tests(
        actor, comparison, show, behavior=behavior, by=by, slice=slice, offset=offset, limit=limit
    )
    return Page([test.record() for test in tests], total, offset, limit)


@router.post("/compare/rescore", status_code=202)
def rescore_to_compare(actor: Caller, runs: Runs) -> RunRecord:
    """The parent's stored outputs under the child's metrics. Compare the child with this run once it has ended."""
    return run_record(compare.rescore_to_compare(actor, runs.parent, runs.child))


@router.get("/side-by-side")
def runs_side_by_side(
    actor: Caller, run: SeveralRuns, baseline: str | None = None, shared_only: bool = False
) -> SideBySide:
    """Each run against the baseline, which is by default the first."""
    return side_by_side(actor, run, baseline, shared_only=shared_only)


@router.get("/side-by-side/tests")
def tests_side_by_side(
    actor: Caller, run: SeveralRuns, show: Which = "all", offset: Offset = 0, limit: Limit = 20
) -> Page[dict[str, Any]]:
    """Each test with its results in every run."""
    tests, total = tests_across(actor, run, show, offset, limit)
    return Page([test.record() for test in tests], total, offset, limit)


@router.get("/runs/{run}/columns")
def list_columns(actor: Caller, run: Ref) -> list[str]:
    """What the run can be sliced by."""
    return slices.list_columns(actor, run)


@router.get("/runs/{run}/slices")
def slice_run(actor: Caller, run: Ref, by: Column, holdout: bool = False) -> RunSlices:
    """Its score for each value, or range of values, of a column of its tests."""
    return slices.slice_run(actor, run, by, holdout=holdout)


@router.get("/runs/{run}/gate", response_model=GateReport)
def check_gate(actor: Caller, run: Ref, asked: Annotated[GateQuery, Query()]) -> GateReport | Response:
    """The status is 200 whether or not the gate passed: read `passed`."""
    report = gate.check_gate(actor, run, asked)
    if (format := asked.format) == "json":
        return report
    media_type = "application/xml" if format == "junit" else "text/markdown"
    return file_response(lambda out: gate.write_report(actor, report, format, out), media_type)


@router.get("/runs/{run}/export")
def export_results(actor: Caller, run: Ref, format: exports.ExportFormat = "jsonl", holdout: bool = False) -> Response:
    """`holdout` adds the held-out results, which an agent never gets."""
    media_type = exports.FILE_TYPES[format][1]
    return file_response(lambda out: exports.export_results(actor, run, format, out, holdout=holdout), media_type)


@router.get("/runs/{run}/reviews")
def list_reviews(actor: Caller, run: Ref) -> reviews.Reviews:
    """With the reviewed score, and each metric's agreement."""
    return reviews.all_reviews(actor, run)


@router.post("/runs/{run}/reviews")
def change_review(actor: Caller, run: Ref, change: reviews.ReviewChange) -> reviews.Reviews:
    reviews.change_review(actor, run, change)
    return reviews.all_reviews(actor, run)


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


@router.get("/follow")
def follow_through_runs(
    actor: Caller, tests: str, test: str | None = None, behavior: str | None = None
) -> dict[str, Followed]:
    """One test or one behavior of the set `tests`, by run id."""
    return follow.follow(actor, test_set=tests, test_id=test, behavior=behavior)


@router.get("/troubled")
def troubled_tests(
    actor: Caller, tests: str, trouble: follow.Trouble, offset: Offset = 0, limit: Limit = 100
) -> follow.TroubledTests:
    return follow.troubled_tests(actor, tests, trouble, offset, limit)


@router.get("/helped")
def what_helped(actor: Caller, task: str | None = None) -> Helped:
    """`task` is a test set or a tracked metric."""
    return helped.what_helped(actor, task)
