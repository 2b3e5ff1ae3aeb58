"""Where a run's predictions are wrong, and where they changed between two runs."""

from typing import Annotated, TypeVar

from fastapi import APIRouter, Depends

from branchmark.actions import diagnostics
from branchmark.actions.follow import follow_predicted
from branchmark.analysis.diagnostics import Diagnostics, PairDiagnostics
from branchmark.analysis.follow import Followed
from branchmark.analysis.listed_rows import ListedRow, Movement, Where
from branchmark.api.common import Caller, Limit, Offset, Page, Ref
from branchmark.errors import NotFound

T = TypeVar("T")

router = APIRouter(prefix="/workspaces/{workspace_id}", tags=["analysis"])


def _where(
    column: str | None = None, value: str | None = None, truth: str | None = None, predicted: str | None = None
) -> Where:
    return Where(column=column, value=value, truth=truth, predicted=predicted)


Narrowed = Annotated[Where, Depends(_where)]


@router.get("/runs/{run}/diagnostics")
def run_diagnostics(actor: Caller, run: Ref, positive: str | None = None, holdout: bool = False) -> Diagnostics:
    """The confusion matrix, curves or residuals, and slices. `positive` is the class of the curves."""
    return _found(diagnostics.run_diagnostics(actor, run, positive=positive, holdout=holdout))


@router.get("/runs/{run}/follow")
def follow_predictions(
    actor: Caller, run: Ref, row: str | None = None, by: str | None = None, slice: str | None = None
) -> dict[str, Followed]:
    """One `row`, or one `slice` of the column `by`, in each tracked run of this run's tree, by run id."""
    return follow_predicted(actor, run, row=row, by=by, slice=slice)


@router.get("/runs/{run}/wrong-rows")
def wrong_rows(
    actor: Caller, run: Ref, where: Narrowed, holdout: bool = False, offset: Offset = 0, limit: Limit = 20
) -> Page[ListedRow]:
    """The worst first."""
    return Page(*diagnostics.wrong_rows(actor, run, offset, limit, where=where, holdout=holdout), offset, limit)


@router.get("/compare/diagnostics")
def pair_diagnostics(
    actor: Caller, child: str, parent: str | None = None, positive: str | None = None
) -> PairDiagnostics:
    """The same for two runs, on the rows that they share, with the delta of each slice."""
    return _found(diagnostics.pair_diagnostics(actor, parent, child, positive=positive))


@router.get("/compare/rows")
def moved_rows(
    actor: Caller,
    child: str,
    where: Narrowed,
    parent: str | None = None,
    show: Movement = "broken",
    offset: Offset = 0,
    limit: Limit = 20,
) -> Page[ListedRow]:
    """The largest change first."""
    return Page(*diagnostics.moved_rows(actor, parent, child, show, offset, limit, where=where), offset, limit)


def _found(answer: T | None) -> T:
    if answer is None:
        raise NotFound("There are no such predictions. Log them with a tracked run, or score by the metric label.")
    return answer
