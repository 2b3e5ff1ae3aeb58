"""Comparing more than two runs."""

from collections.abc import Sequence
from typing import get_args

from branchmark.actions.side_by_side import records_across, side_by_side
from branchmark.analysis.matrix import Which
from branchmark.analysis.side_by_side import SideBySide
from branchmark.connection import Connection
from branchmark.errors import BadInput
from branchmark.sdk.comparing import compare_runs


def compare_many(
    connection: Connection,
    refs: Sequence[str],
    *,
    shared_only: bool = False,
    rescore: bool = False,
    show: Which | None = None,
    limit: int = 100,
    by: str | None = None,
    slice: str | None = None,
) -> SideBySide:
    """The first run is the baseline."""
    if by or slice:
        raise BadInput("Slicing takes two runs.")
    if rescore:
        raise BadInput("Re-scoring takes two runs, as the baseline can take the metrics of only one other.")
    if show not in (None, *get_args(Which)):
        raise BadInput(
            f"Of three or more runs, show the tests on which they 'disagree', 'errors' or 'all': not {show!r}."
        )
    found = connection.call(side_by_side, refs, shared_only=shared_only, rescore=False)
    if outdated := [run.id for run in found.runs if run.comparison and run.comparison.outdated]:
        for run_id in outdated:  # the re-score may need a function or a key that only this process has
            compare_runs(connection, refs[0], run_id, shared_only=shared_only)
        found = connection.call(side_by_side, refs, shared_only=shared_only, rescore=False)
    if show:
        listed = connection.call(records_across, [run.id for run in found.runs], show, limit)
        return found.model_copy(update={"listed": listed})
    return found
