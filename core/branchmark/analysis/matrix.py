"""The selection tests of several evaluations, lined up: one row for each test, and one column for each run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import func, select
from sqlmodel import Session, col

from branchmark.lineage.paired import ROUNDING
from branchmark.model.scores import ANY_VARS
from branchmark.runs.results import load_positions, load_vector
from branchmark.store.tables.runs import Evaluation, ResultRow, Run
from branchmark.store.tables.testsets import TestRow

ABSENT = -1

Which = Literal["all", "disagree", "errors"]
Integers = NDArray[np.int64]


class RunTests(NamedTuple):
    """One entry for each selection test of a run."""

    positions: Integers
    keys: Integers
    vars_keys: Integers | None  # None where the run sent no variables
    scores: NDArray[np.float64]  # NaN where no repeat has a score
    errors: NDArray[np.bool_]


@dataclass(frozen=True)
class Matrix:
    positions: Integers  # by run and row: the test's position in that run, or ABSENT
    rows: dict[Which, Integers]


def line_up(runs: Sequence[RunTests]) -> Matrix:
    """Rows are in the first run's order, and then come the tests that later runs add.

    Runs disagree on a test where two of them gave it different scores. The widest disagreement is first.
    """
    identities = [run.keys ^ _variables(run, runs) for run in runs]
    _, first, inverse = np.unique(np.concatenate(identities), return_index=True, return_inverse=True)
    row_of = np.argsort(np.argsort(first))[inverse]
    positions = np.full((len(runs), len(first)), ABSENT)
    scores, errors = np.full(positions.shape, np.nan), np.zeros(len(first), bool)
    for column, rows in enumerate(np.split(row_of, np.cumsum([len(own) for own in identities[:-1]]))):
        positions[column, rows], scores[column, rows] = runs[column].positions, runs[column].scores
        errors[rows] |= runs[column].errors
    spread = np.fmax.reduce(scores) - np.fmin.reduce(scores)
    disagree = np.flatnonzero(spread > ROUNDING)
    widest_first = disagree[np.argsort(-spread[disagree], kind="stable")]
    return Matrix(positions, {"all": np.arange(len(first)), "disagree": widest_first, "errors": np.flatnonzero(errors)})


def stored_tests(session: Session, run: Run) -> RunTests | None:
    """From the arrays that a run has while it has a score. A stopped run's hold only the tests that settled it."""
    if run.status == "stopped" or not (vector := load_vector(session, run.id)):
        return None
    scored, sent = np.asarray(vector.scored), np.asarray(vector.vars_keys)
    scores = np.asarray(vector.sums) / np.where(scored, scored, np.nan)
    positions, errors = np.asarray(vector.positions, np.int64), np.asarray(vector.errors) > 0
    return RunTests(positions, np.asarray(vector.keys), None if ANY_VARS in sent else sent, scores, errors)


def planned_tests(session: Session, run: Run) -> RunTests:
    """Without any outcome. They never change."""
    tests = select(col(TestRow.position), col(TestRow.key), col(TestRow.vars_key)).order_by(col(TestRow.position))
    found = session.connection().execute(tests.where(col(TestRow.version_id) == run.version_id, ~col(TestRow.holdout)))
    table = np.array(list(map(tuple, found)), np.int64).reshape(-1, 3)
    positions, keys, sent = table[np.isin(table[:, 0], np.asarray(load_positions(session, run.id)))].T
    sends = session.get_one(Evaluation, run.id).snapshot.sends_vars
    return RunTests(positions, keys, sent if sends else None, np.full(len(keys), np.nan), np.zeros(len(keys), bool))


def tests_so_far(session: Session, run_id: str, planned: RunTests) -> RunTests:
    """For a run that is still going or was stopped, from its results."""
    position, score = col(ResultRow.position), col(ResultRow.score)
    outcomes = select(position, func.avg(score), func.count() - func.count(score)).group_by(position)
    given = (col(ResultRow.run_id) == run_id, ~col(ResultRow.holdout), col(ResultRow.verdict).is_not(None))
    table = np.array(list(map(tuple, session.connection().execute(outcomes.where(*given)))), float).reshape(-1, 3)
    scores, errors = planned.scores.copy(), planned.errors.copy()
    places = np.searchsorted(planned.positions, table[:, 0])
    scores[places], errors[places] = table[:, 1], table[:, 2] > 0
    return planned._replace(scores=scores, errors=errors)


def _variables(run: RunTests, runs: Sequence[RunTests]) -> Integers:
    """A run that sent no variables shares a test with any that did, so it borrows those of the first that has it."""
    if run.vars_keys is not None:
        return run.vars_keys
    borrowed = np.zeros_like(run.keys)
    for other in reversed(runs):
        if other.vars_keys is not None:
            _, own, theirs = np.intersect1d(run.keys, other.keys, return_indices=True)
            borrowed[own] = other.vars_keys[theirs]
    return borrowed
