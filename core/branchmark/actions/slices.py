"""Slicing a run by a column of its tests."""

from functools import lru_cache

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.analysis.columns import columns_of, slicing_of
from branchmark.analysis.slices import RunSlices, score_slices
from branchmark.analysis.slicing import Slicing
from branchmark.errors import BadInput
from branchmark.runs.find import find_evaluation
from branchmark.store.database import Database
from branchmark.store.tables.runs import Run


def list_columns(actor: Actor, ref: str) -> list[str]:
    """What the run can be sliced by."""
    return columns_of(actor.db, _run(actor, ref).version_id)


@public()
def slice_run(actor: Actor, ref: str, by: str, *, holdout: bool = False) -> RunSlices:
    """`holdout` slices the held-out tests in place of the others."""
    run = _run(actor, ref)
    return _scored(actor.db, run.id, run.stamp, by, holdout)


def get_slicing(actor: Actor, ref: str, by: str, *, holdout: bool = False) -> Slicing:
    """Which tests are in each slice. A run has this before it has a score."""
    return slicing_of(actor.db, _run(actor, ref), by, holdout=holdout)


def tests_in(actor: Actor, ref: str, by: str | None, slice: str | None, *, holdout: bool = False) -> set[int] | None:
    """The positions of a slice's tests, or None if no slice is asked for."""
    if by is None and slice is None:
        return None
    if by is None or slice is None:
        raise BadInput("Give both the column to slice by and the name of a slice.")
    return set(get_slicing(actor, ref, by, holdout=holdout).positions(slice))


def _run(actor: Actor, ref: str) -> Run:
    actor.refuse_agent("An agent cannot slice a run, as the slices may count tests that are held out now.")
    with actor.read() as session:
        return find_evaluation(session, actor.workspace, ref)


@lru_cache(maxsize=64)
def _scored(db: Database, run_id: str, stamp: int, by: str, holdout: bool) -> RunSlices:
    with db.read() as session:
        run = session.get_one(Run, run_id)
    slicing = slicing_of(db, run, by, holdout=holdout)
    with db.read() as session:
        return score_slices(session, run, slicing, holdout=holdout)
