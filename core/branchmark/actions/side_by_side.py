"""Two to eight runs side by side. They may be of either kind, and in any state."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from sqlmodel import Session

from branchmark.access.actor import Actor
from branchmark.actions.compare import compare_runs, needed_rescore
from branchmark.actions.public import public
from branchmark.actions.rescoring import finished_rescore
from branchmark.analysis import matrix
from branchmark.analysis.exports import result_record
from branchmark.analysis.matrix import ABSENT, Matrix, RunTests, Which
from branchmark.analysis.side_by_side import MAX_RUNS, SideBySide, compared_run, setting_rows
from branchmark.errors import BadInput
from branchmark.model.result import Result
from branchmark.model.test import Test
from branchmark.runs.find import find_run
from branchmark.runs.liveness import reap
from branchmark.runs.results import results_of
from branchmark.store.database import Database
from branchmark.store.tables.runs import Run
from branchmark.store.tables.testsets import TestRow


@dataclass(frozen=True)
class TestAcross:
    """One test in each evaluation, by run id. A run that does not hold it is left out."""

    test: Test
    results: dict[str, list[Result]]  # of the repeats that it has so far

    def record(self) -> dict[str, Any]:
        results = {run_id: list(map(result_record, own)) for run_id, own in self.results.items()}
        return {"test_id": self.test.id, "prompt": self.test.text, "results": results}


@public(slow=True)
def side_by_side(
    actor: Actor, refs: Sequence[str], baseline: str | None = None, *, shared_only: bool = False, rescore: bool = True
) -> SideBySide:
    """The baseline is by default the first run, and is added if it is not among them.

    With `rescore`, a run that an older version of a metric scored is first scored again, as for two runs.
    """
    reap(actor.db, actor.workspace)
    with actor.read() as session:
        runs = _runs(session, actor, refs, baseline)
        first = find_run(session, actor.workspace, baseline) if baseline else runs[0]
    against = baseline or refs[0]  # as it was given, since `production` stands for the revision that was registered
    comparisons = {}
    for run in runs:
        if run.id != first.id:
            if rescore and (needed := needed_rescore(actor, against, run.id, shared_only=shared_only)):
                finished_rescore(actor, needed)
            comparisons[run.id] = compare_runs(actor, against, run.id, shared_only=shared_only)
    rows = _matrix_of(actor, runs).rows if any(run.kind == "evaluation" for run in runs) else {}
    with actor.read() as session:
        return SideBySide(
            baseline=first.id,
            runs=[compared_run(session, run, comparisons.get(run.id)) for run in runs],
            settings=setting_rows(session, runs),
            tests=len(rows.get("all", ())),
            disagreements=len(rows.get("disagree", ())),
            with_errors=len(rows.get("errors", ())),
        )


def tests_across(
    actor: Actor, refs: Sequence[str], which: Which = "all", offset: int = 0, limit: int = 10
) -> tuple[list[TestAcross], int]:
    """A page of tests, and how many there are in all."""
    with actor.read() as session:
        runs = [run for run in _runs(session, actor, refs, None) if run.kind == "evaluation"]
    if not runs:
        return [], 0
    lined_up = _matrix_of(actor, runs)
    rows = lined_up.rows[which]
    page: list[list[int]] = lined_up.positions[:, rows[offset : offset + limit]].tolist()
    with actor.read() as session:
        found = [list(results_of(session, run, set(own)).values()) for run, own in zip(runs, page, strict=True)]
        return [_across(session, runs, positions, found) for positions in zip(*page, strict=True)], len(rows)


@public()
def records_across(actor: Actor, refs: Sequence[str], which: Which, limit: int) -> list[dict[str, Any]]:
    return [test.record() for test in tests_across(actor, refs, which, 0, limit)[0]]


def _runs(session: Session, actor: Actor, refs: Sequence[str], baseline: str | None) -> list[Run]:
    actor.refuse_agent("An agent cannot set runs side by side: an earlier run may hold a test that is held out now.")
    found = [find_run(session, actor.workspace, ref) for ref in refs[: MAX_RUNS + 1]]
    runs = {run.id: run for run in found}
    if baseline and (first := find_run(session, actor.workspace, baseline)).id not in runs:
        runs = {first.id: first} | runs
    if len(refs) > MAX_RUNS or not 2 <= len(runs) <= MAX_RUNS:
        raise BadInput(f"Choose from 2 to {MAX_RUNS} different runs, the baseline included.")
    return list(runs.values())


def _across(session: Session, runs: list[Run], positions: Sequence[int], found: list[list[Result]]) -> TestAcross:
    held = [(run, at, own) for run, at, own in zip(runs, positions, found, strict=True) if at != ABSENT]
    results = {run.id: [result for result in own if result.position == at] for run, at, own in held}
    run, at, _ = held[0]
    return TestAcross(session.get_one(TestRow, (run.version_id, at)).test, results)


def _matrix_of(actor: Actor, runs: list[Run]) -> Matrix:
    return _matrix(actor.db, tuple((run.id, run.stamp) for run in runs if run.kind == "evaluation"))


@lru_cache(maxsize=4)
def _matrix(db: Database, stamped: tuple[tuple[str, int], ...]) -> Matrix:
    return matrix.line_up([_tests(db, run_id, stamp) for run_id, stamp in stamped])


@lru_cache(maxsize=2 * MAX_RUNS)
def _tests(db: Database, run_id: str, stamp: int) -> RunTests:
    with db.read() as session:
        stored = matrix.stored_tests(session, session.get_one(Run, run_id))
        return stored or matrix.tests_so_far(session, run_id, _planned(db, run_id))


@lru_cache(maxsize=MAX_RUNS)
def _planned(db: Database, run_id: str) -> RunTests:
    with db.read() as session:
        return matrix.planned_tests(session, session.get_one(Run, run_id))
