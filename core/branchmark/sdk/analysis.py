"""Reading finished runs from Python.

A run is the object that `evaluate` returns, an id, a name, `latest` or `production`. Every function also takes
`workspace`, and `server` with `key` to ask the team's server; the environment gives their defaults.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol, Unpack, get_args, overload

from branchmark.actions.compare import FullComparison
from branchmark.actions.exports import ExportFormat, export_results, format_of
from branchmark.actions.follow import Trouble, TroubledTests, follow_predicted, troubled_tests
from branchmark.actions.follow import follow as follow_runs
from branchmark.actions.helped import what_helped
from branchmark.actions.reviews import ReviewChange, Reviews, all_reviews, change_review
from branchmark.actions.slices import slice_run
from branchmark.analysis.follow import Followed
from branchmark.analysis.helped import Helped
from branchmark.analysis.side_by_side import SideBySide
from branchmark.analysis.slices import RunSlices
from branchmark.connection import Where, connect, connection_of, take_where
from branchmark.errors import BadInput, validating
from branchmark.model.gate import GateReport, GateRules
from branchmark.model.preference import JudgeSpec
from branchmark.sdk.comparing import compare_runs, gate_run
from branchmark.sdk.files import empty_reports, whole_file, write_reports
from branchmark.sdk.suite import current_suite
from branchmark.store.tables.reviews import ReviewVerdict


class HasId(Protocol):
    @property
    def id(self) -> str: ...


RunRef = str | HasId
File = str | os.PathLike[str]


@overload
def compare(first: RunRef, second: RunRef | None = None, /, **options: Any) -> FullComparison: ...
@overload
def compare(first: RunRef, second: RunRef, third: RunRef, /, *more: RunRef, **options: Any) -> SideBySide: ...
def compare(
    first: RunRef, second: RunRef | None = None, /, *more: RunRef, **options: Any
) -> FullComparison | SideBySide:
    """`compare(parent, child)`, or `compare(run)` against its parent or else the run in production.

    `shared_only=True` compares the shared tests of different sets, filters or samples. `rescore=True` first scores
    the parent's stored outputs with the child's metrics, where those differ. `show` fills `tests` with up to `limit`
    of the "broken" or the "fixed" ones. `by` slices the comparison by a column of the tests, and `slice` keeps
    `tests` to one of its slices.

    With `judge`, an endpoint, a model chooses between the two runs' outputs, and `preference` holds the result. It
    takes `judge_model`, `criteria`, `concurrency`, `max_cost`, `dry_run` and `gate`: "better", "no-worse" or
    "not-clearly-worse". With a gate, the comparison is false if that failed. `show` then also takes "wins", "losses",
    "ties" or "errors", for `preference.pairs`.

    Three to eight runs are each held against the first. `show` then takes "disagree", "errors" or "all".
    """
    judging = {name: options.pop(name) for name in (*JudgeSpec.model_fields, "gate", "dry_run") if name in options}
    if judging.get("judge") is None and (given := [name for name, value in judging.items() if value]):
        raise BadInput(f"`{given[0]}` goes with a judge: name its endpoint (--judge ENDPOINT).")
    if more and judging.get("judge") is not None:
        raise BadInput("A judge chooses between two runs.")
    if more and second is not None:
        from branchmark.sdk.side_by_side import compare_many  # it brings NumPy, which two runs may not need

        connection = connection_of(first, **take_where(options))
        return compare_many(connection, [run_ref(run) for run in (first, second, *more)], **options)
    parent, child = (None, first) if second is None else (run_ref(first), second)
    connection = connection_of(child, **take_where(options))
    if judging.get("judge") is not None:
        from branchmark.sdk.preference import compare_judged

        return compare_judged(connection, parent, run_ref(child), judging, options)
    return compare_runs(connection, parent, run_ref(child), **options)


def slices(run: RunRef, by: str, *, holdout: bool = False, **where: Unpack[Where]) -> RunSlices:
    """The run's score for each value, or range of values, of a column of its tests."""
    return connection_of(run, **where).call(slice_run, run_ref(run), by, holdout=holdout)


def gate(
    run: RunRef,
    *,
    against: RunRef | None = None,
    must_pass: str | Iterable[str] = (),
    junit: File | None = None,
    markdown: File | None = None,
    **options: Any,
) -> GateReport:
    """The report is true if the gate passed, so `assert branchmark.gate(run, min_score=0.9)` is a test.

    The other rules are `min_score`, `no_regression`, `tolerance`, `allow_noise`, `allow_dropped`, `rescore` and
    `max_errors`.
    """
    reports = [Path(file) if file else None for file in (junit, markdown)]
    empty_reports(*reports)
    connection = connection_of(run, **take_where(options))
    with validating("The gate"):
        behaviors = [must_pass] if isinstance(must_pass, str) else list(must_pass)
        rules = GateRules(against=None if against is None else run_ref(against), must_pass=behaviors, **options)
    suite = current_suite()
    report = gate_run(connection, run_ref(run), rules.without_baseline() if suite and suite.accepting else rules)
    write_reports(connection, report, *reports)
    return suite.add_gate(connection, report) if suite else report


def export(
    run: RunRef, file: File, *, format: ExportFormat | None = None, holdout: bool = False, **where: Unpack[Where]
) -> None:
    """Writes the results as CSV, XLSX, JSON Lines or JUnit XML. By default the file's ending says which."""
    with whole_file(Path(file)) as out:
        connection_of(run, **where).call(
            export_results, run_ref(run), format or format_of(Path(file)), out, holdout=holdout
        )


def follow(
    tests: str,
    *,
    test: str | None = None,
    behavior: str | None = None,
    row: str | int | None = None,
    by: str | None = None,
    slice: str | None = None,
    **where: Unpack[Where],
) -> dict[str, Followed]:
    """How the test with this id, or the behavior, did in each run of the set: by run id, oldest first.

    With a `row`, or a `slice` of the column `by`, the first argument is a tracked run, and its tree is followed.
    """
    if (row, by, slice) != (None, None, None):
        if (test, behavior) != (None, None):
            raise BadInput("Follow one thing: a test, a behavior, a row or a slice.")
        row_id, value = (None if one is None else str(one) for one in (row, slice))
        return connect(**where).call(follow_predicted, tests, row=row_id, by=by, slice=value)
    test_id = None if test is None else str(test)
    return connect(**where).call(follow_runs, test_set=tests, test_id=test_id, behavior=behavior)


def troubled(tests: str, *, limit: int = 100, **where: Unpack[Where]) -> dict[str, TroubledTests]:
    """The tests of a set that no run passes (`never_passed`), and those that flip most (`flipping`)."""
    connection = connect(**where)
    return {trouble: connection.call(troubled_tests, tests, trouble, limit=limit) for trouble in get_args(Trouble)}


def helped(task: str | None = None, **where: Unpack[Where]) -> Helped:
    """The deltas of a test set's or a tracked metric's comparable edges, the best first, and the Pareto fronts."""
    return connect(**where).call(what_helped, task)


def review(
    run: RunRef,
    test: str | None = None,
    verdict: ReviewVerdict | None = None,
    *,
    comment: str = "",
    repeat: int = 0,
    undo: bool = False,
    **where: Unpack[Where],
) -> Reviews:
    """Marks a test's result "pass" or "fail", or takes that back. Returns the reviews and what they come to."""
    given: dict[str, Any] = {"test_id": test, "verdict": verdict, "comment": comment, "repeat": repeat, "undo": undo}
    with validating("The review"):
        change = ReviewChange(**given) if any(given.values()) else None
    connection = connection_of(run, **where)
    if change:
        connection.call(change_review, run_ref(run), change)
    return connection.call(all_reviews, run_ref(run))


def run_ref(run: RunRef) -> str:
    ref = getattr(run, "id", run)
    if not isinstance(ref, str):
        raise BadInput("Give a run, or its id or name.")
    return ref
