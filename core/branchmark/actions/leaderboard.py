"""The runs as a leaderboard."""

from collections.abc import Sequence

from sqlalchemy import func
from sqlmodel import col, select

from branchmark.access.actor import Actor
from branchmark.actions.runs import ANY_RUN, RunFilter, run_ids
from branchmark.analysis.leaderboard import Leaderboard
from branchmark.runs.columns import load_cells
from branchmark.runs.liveness import reap
from branchmark.runs.tree import load_tree
from branchmark.store.tables.runs import Run


def leaderboard(actor: Actor, filter: RunFilter = ANY_RUN) -> Leaderboard:
    reap(actor.db, actor.workspace)
    ids = run_ids(actor, filter)
    with actor.read() as session:
        return Leaderboard(load_tree(session, actor.workspace), load_cells(session, actor.workspace), ids)


def runs_by_id(actor: Actor, ids: Sequence[str]) -> list[Run]:
    """In that order, without any that are gone."""
    with actor.read() as session:
        found = {run.id: run for run in session.exec(select(Run).where(col(Run.id).in_(ids)))}
    return [found[id] for id in ids if id in found and found[id].workspace_id == actor.workspace]


def runs_stamp(actor: Actor) -> int:
    """It differs once any run has come, gone or changed."""
    reap(actor.db, actor.workspace)
    with actor.read() as session:
        return int(session.scalar(select(func.sum(Run.stamp)).where(Run.workspace_id == actor.workspace)) or 0)
