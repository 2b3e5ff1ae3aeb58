"""The confusion matrix, curves, slices and moved rows of a tracked run's predictions or of `label` verdicts.

It imports NumPy, so import it only where it is needed.
"""

from dataclasses import replace
from functools import lru_cache

from sqlmodel import col, select

from branchmark.access.actor import Actor
from branchmark.actions.compare import RunPair, run_pair
from branchmark.actions.public import public
from branchmark.actions.runs import read_run
from branchmark.analysis.diagnostics import Diagnostics, PairDiagnostics, diagnose, diagnose_pair
from branchmark.analysis.listed_rows import ListedRow, Listing, Movement, Where, list_moved, list_wrong
from branchmark.analysis.sliced_rows import with_test_columns
from branchmark.runs.rows import Rows, SharedRows, rows_of, shared_rows
from branchmark.store.database import Database
from branchmark.store.tables.runs import Run
from branchmark.store.tables.testsets import TestRow

MAX_PAGE = 1000  # rows
_NOT_FOR_AGENTS = "Diagnostics may show held-out rows, which an agent never sees."


@public()
def run_diagnostics(
    actor: Actor, ref: str, *, positive: str | None = None, holdout: bool = False
) -> Diagnostics | None:
    """None where the run has no predictions. `positive` is the curves' class; `holdout` takes the held-out rows."""
    actor.refuse_agent(_NOT_FOR_AGENTS)
    run = read_run(actor, ref)
    return _diagnosed(actor.db, run.id, run.stamp, positive, holdout)


@public()
def pair_diagnostics(
    actor: Actor, parent: str | None, child: str, *, positive: str | None = None
) -> PairDiagnostics | None:
    """None where either has no predictions, and BadInput where their rows do not pair. Their kinds may differ."""
    actor.refuse_agent(_NOT_FOR_AGENTS)
    return _pair_diagnosed(run_pair(actor, parent, child), positive)


@public()
def moved_rows(
    actor: Actor,
    parent: str | None,
    child: str,
    movement: Movement,
    offset: int = 0,
    limit: int = 20,
    *,
    where: Where | None = None,
) -> tuple[list[ListedRow], int]:
    """A page of them, the largest change first, and how many there are in all."""
    actor.refuse_agent(_NOT_FOR_AGENTS)
    pair = run_pair(actor, parent, child)
    return _page(actor, _moved(pair, where or Where(), movement), offset, limit, pair.child, pair.parent)


@public()
def wrong_rows(
    actor: Actor,
    ref: str,
    offset: int = 0,
    limit: int = 20,
    *,
    where: Where | None = None,
    right_too: bool = False,
    holdout: bool = False,
) -> tuple[list[ListedRow], int]:
    """A page of them, the worst first, and how many there are in all."""
    actor.refuse_agent(_NOT_FOR_AGENTS)
    run = read_run(actor, ref)
    return _page(
        actor, _wrong(actor.db, run.id, run.stamp, holdout, where or Where(), right_too), offset, limit, run.id
    )


def _page(actor: Actor, listing: Listing | None, offset: int, limit: int, *runs: str) -> tuple[list[ListedRow], int]:
    """The rows get their prompts from the first of the runs that is an evaluation."""
    if listing is None:
        return [], 0
    rows = listing.page(offset, min(limit, MAX_PAGE))
    with actor.read() as session:
        if version := next(filter(None, (session.get_one(Run, run).version_id for run in runs)), None):
            query = select(TestRow.test_id, TestRow.text, TestRow.position).where(TestRow.version_id == version)
            found = session.exec(query.where(col(TestRow.test_id).in_([row.id for row in rows])))
            tests = {id: {"prompt": text, "position": position} for id, text, position in found}
            rows = [row.model_copy(update=tests.get(row.id)) for row in rows]
    return rows, len(listing)


@lru_cache(maxsize=16)
def _diagnosed(db: Database, run_id: str, stamp: int, positive: str | None, holdout: bool) -> Diagnostics | None:
    rows = _rows(db, run_id, stamp, holdout)
    return diagnose(rows, positive) if rows else None


@lru_cache(maxsize=1)
def _rows(db: Database, run_id: str, stamp: int, holdout: bool) -> Rows | None:
    with db.read() as session:
        rows = rows_of(session, run := session.get_one(Run, run_id), held_out=holdout)
    return rows and replace(rows, table=with_test_columns(db, [run], rows.table, holdout=holdout))


@lru_cache(maxsize=1)  # a million rows take some 100 MB
def _shared(pair: RunPair) -> SharedRows | None:
    with pair.db.read() as session:
        parent, child = pair.runs(session)
        rows = shared_rows(session, parent, child, pair.revision)
    if rows is None:
        return None
    sliced = with_test_columns(pair.db, [parent, child], rows.paired.child)
    return replace(rows, paired=replace(rows.paired, child=sliced))


@lru_cache(maxsize=16)
def _pair_diagnosed(pair: RunPair, positive: str | None) -> PairDiagnostics | None:
    rows = _shared(pair)
    return diagnose_pair(rows, positive) if rows else None


@lru_cache(maxsize=1)
def _moved(pair: RunPair, where: Where, movement: Movement) -> Listing | None:
    rows = _shared(pair)
    return list_moved(rows.statistic, rows.paired, where, movement) if rows else None


@lru_cache(maxsize=1)
def _wrong(db: Database, run_id: str, stamp: int, holdout: bool, where: Where, right_too: bool) -> Listing | None:
    rows = _rows(db, run_id, stamp, holdout)
    return list_wrong(rows.statistic, rows.table, where, right_too=right_too) if rows else None
