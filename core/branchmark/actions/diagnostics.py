"""The confusion matrix, curves, slices and moved rows of a tracked run's predictions or of `label` verdicts.

It imports NumPy, so import it only where it is needed.
"""

from functools import lru_cache
from typing import Literal, NamedTuple

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.analysis.compare import default_baseline, scored_alike
from branchmark.analysis.diagnostics import (
    Diagnostics,
    MovedRow,
    PairDiagnostics,
    describe_rows,
    diagnose,
    diagnose_pair,
)
from branchmark.errors import Forbidden
from branchmark.evidence import delta
from branchmark.runs.edges import baseline_revision
from branchmark.runs.find import find_run
from branchmark.runs.rows import SharedRows, rows_of, shared_rows
from branchmark.store.database import Database
from branchmark.store.tables.runs import Run


class _Pair(NamedTuple):
    """All that an answer depends on."""

    db: Database
    parent: str
    child: str
    revision: int  # of the parent
    stamps: tuple[int, int]


@public()
def run_diagnostics(
    actor: Actor, ref: str, *, positive: str | None = None, holdout: bool = False
) -> Diagnostics | None:
    """None where the run has no predictions. `positive` is the curves' class; `holdout` takes the held-out rows."""
    _refuse_agents(actor)
    with actor.read() as session:
        run = find_run(session, actor.workspace, ref)
    return _diagnosed(actor.db, run.id, run.stamp, positive, holdout)


@public()
def pair_diagnostics(
    actor: Actor, parent: str | None, child: str, *, positive: str | None = None
) -> PairDiagnostics | None:
    """None where either has no predictions, and BadInput where their rows do not pair. Their kinds may differ."""
    return _pair_diagnosed(_pair(actor, parent, child), positive)


@public()
def moved_rows(
    actor: Actor, parent: str | None, child: str, movement: Literal["fixed", "broken"], offset: int = 0, limit: int = 20
) -> tuple[list[MovedRow], int]:
    """A page of them, the largest change first, and how many there are in all."""
    if (rows := _shared(pair := _pair(actor, parent, child))) is None:
        return [], 0
    fixed, broken = _moved(pair)
    ids = fixed if movement == "fixed" else broken
    return describe_rows(rows, ids[offset : offset + limit]), len(ids)


def _refuse_agents(actor: Actor) -> None:
    if actor.agent:
        raise Forbidden("Diagnostics may show held-out rows, which an agent never sees.")


def _pair(actor: Actor, parent: str | None, child: str) -> _Pair:
    _refuse_agents(actor)
    with actor.read() as session:
        after = find_run(session, actor.workspace, child)
        before = default_baseline(session, after) if parent is None else find_run(session, actor.workspace, parent)
        revision = baseline_revision(session, before, after, parent)
        before, after = scored_alike(session, before, after)
        return _Pair(actor.db, before.id, after.id, revision, (before.stamp, after.stamp))


@lru_cache(maxsize=16)
def _diagnosed(db: Database, run_id: str, stamp: int, positive: str | None, holdout: bool) -> Diagnostics | None:
    with db.read() as session:
        rows = rows_of(session, session.get_one(Run, run_id), held_out=holdout)
    return rows and diagnose(rows, positive)


@lru_cache(maxsize=1)  # a million rows take some 100 MB
def _shared(pair: _Pair) -> SharedRows | None:
    with pair.db.read() as session:
        return shared_rows(session, session.get_one(Run, pair.parent), session.get_one(Run, pair.child), pair.revision)


@lru_cache(maxsize=16)
def _pair_diagnosed(pair: _Pair, positive: str | None) -> PairDiagnostics | None:
    rows = _shared(pair)
    return rows and diagnose_pair(rows, positive)


@lru_cache(maxsize=1)
def _moved(pair: _Pair) -> delta.MovedRows:
    rows = _shared(pair)
    return delta.moved_rows(rows.statistic, rows.paired) if rows else delta.MovedRows([], [])
