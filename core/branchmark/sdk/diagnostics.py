"""Seeing from Python where a run's predictions are wrong, or where they changed."""

from typing import Any, get_args

from branchmark.actions.diagnostics import moved_rows, pair_diagnostics, run_diagnostics, wrong_rows
from branchmark.analysis.diagnostics import Diagnostics, PairDiagnostics
from branchmark.analysis.listed_rows import ListedRow, Movement
from branchmark.connection import connection_of
from branchmark.errors import BadInput
from branchmark.sdk.analysis import RunRef, run_ref


class RunDiagnosis(Diagnostics):
    listed: list[ListedRow] = []


class PairDiagnosis(PairDiagnostics):
    listed: list[ListedRow] = []


def diagnose(
    first: RunRef,
    second: RunRef | None = None,
    /,
    *,
    positive: str | None = None,
    holdout: bool = False,
    show: str | None = None,
    limit: int = 100,
    **where: Any,
) -> RunDiagnosis | PairDiagnosis:
    """The confusion matrix, curves and slices of a run, or of a parent and a child on the rows that they share.

    `positive` is the class of the curves, and `holdout` takes one run's held-out rows. `show` fills `listed` with up to
    `limit` rows: one run's "wrong" ones, or a pair's "broken" or "fixed" ones, or "all".
    """
    connection = connection_of(second or first, **where)
    refs = [run_ref(run) for run in (first, second) if run is not None]
    if show not in (None, *(choices := get_args(Movement) if second else ("wrong", "all"))):
        raise BadInput(f"Of {'two runs' if second else 'one run'}, show {' or '.join(choices)}: not {show!r}.")
    if second and holdout:
        raise BadInput("Held-out rows are never compared. Ask for one run's.")
    if second and (pair := connection.call(pair_diagnostics, refs[0], refs[1], positive=positive)):
        movement: Any = show
        listed = connection.call(moved_rows, refs[0], refs[1], movement, limit=limit)[0] if show else []
        return PairDiagnosis(**dict(pair), listed=listed)
    if not second and (own := connection.call(run_diagnostics, refs[0], positive=positive, holdout=holdout)):
        rows = show and connection.call(wrong_rows, refs[0], limit=limit, right_too=show == "all", holdout=holdout)
        return RunDiagnosis(**dict(own), listed=rows[0] if rows else [])
    raise BadInput(
        f"{'One of the runs' if second else 'The run'} has no {'held-out ' * holdout}predictions. "
        "Log them with a tracked run, or give an evaluation the metric label."
    )
