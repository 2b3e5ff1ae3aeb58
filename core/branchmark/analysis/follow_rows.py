"""Following one predicted row, or one slice, through the tracked runs of a tree. It imports NumPy.

Row ids are often just positions, which unrelated experiments have too. So only one tree's runs are followed.
"""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from sqlalchemy import Row
from sqlmodel import Session, col

from branchmark import formats
from branchmark.analysis.follow import Followed, RunsById, followed_in, nearest, runs_where, with_changes
from branchmark.analysis.listed_rows import ListedRow, Listing, Where, within
from branchmark.errors import BadInput
from branchmark.evidence.delta import paired_delta, row_gains
from branchmark.evidence.pairing import SAME_TRUTH
from branchmark.evidence.statistic import Statistic
from branchmark.evidence.table import Predictions
from branchmark.lineage.compare import Tracked, compare_tracked
from branchmark.model.edge import Edge
from branchmark.model.run import SCORED
from branchmark.runs.rows import Rows, SharedRows, rows_of, shared_rows
from branchmark.store.tables.runs import Revision, Run


def follow_row(session: Session, start: Run, row_id: str) -> dict[str, Followed]:
    """A ranking's row is a group. A run is left out where it lacks the row, holds it out or has another truth."""
    origin = rows_of(session, start)
    wanted = origin and _listed(origin, row_id)

    def outcome(run: Row[Any], rows: Rows) -> Followed | None:
        row = _listed(rows, row_id)
        if row is None or (wanted and not _same_truth(wanted.truth, row.truth)):
            return None
        guess = row.predictions[0]
        if row.truth is None:
            return _measured(run, rows.metric, float(guess))
        if isinstance(row.truth, float):
            return _measured(run, "absolute error", abs(row.truth - float(guess)))
        table = rows.table
        if table.predicted is None:
            return _measured(run, "true class's score", row.true_scores[0])
        own = table.ids == table.ids[table.firsts[_place(rows.statistic, table, row_id)]]
        right = table.predicted[own] == table.truth[own]
        found = followed_in(run, float(right.mean()), int(right.sum()), int((~right).sum()), 0)
        return replace(found, text=f"predicts {guess}")

    def gain(rows: SharedRows, edge: Edge) -> float | None:
        place = _place(rows.statistic, rows.paired.child, row_id)
        return None if place is None else float(row_gains(rows.statistic, rows.paired)[place])

    return _follow(session, start, outcome, gain)


def follow_slice(session: Session, start: Run, column: str, value: str) -> dict[str, Followed]:
    """By each run's statistic. A change counts where its interval lies clear of zero, and it is more than a seed."""
    where = Where(column=column, value=value)

    def outcome(run: Row[Any], rows: Rows) -> Followed | None:
        inside = within(where, rows.table)
        if not inside.any():
            return None
        score = None
        with suppress(BadInput):
            score = rows.statistic.value(rows.table.take(np.repeat(inside, rows.table.repeats)))
        return _measured(run, rows.metric, score)

    def gain(rows: SharedRows, edge: Edge) -> float | None:
        found = paired_delta(rows.statistic, rows.paired.take(within(where, rows.paired.child)))
        return None if edge.seed_only or found.interval is None or found.within_noise else found.delta

    return _follow(session, start, outcome, gain)


def _follow(
    session: Session,
    start: Run,
    outcome: Callable[[Row[Any], Rows], Followed | None],
    gain: Callable[[SharedRows, Edge], float | None],
) -> dict[str, Followed]:
    tree = _tree_of(runs_where(session, start.workspace_id, col(Run.kind) == "tracked"), start.id)
    followed = {}
    for run in tree.values():
        rows = rows_of(session, session.get_one(Run, run.id)) if run.status in SCORED else None
        if rows and (own := outcome(run, rows)):
            followed[run.id] = own

    def compared(ancestor: Row[Any], run: Row[Any]) -> float | None:
        """As Compare holds them: a run's own child against the revision that it came from."""
        parent, child = session.get_one(Run, ancestor.id), session.get_one(Run, run.id)
        while run.parent_id != parent.id:
            run = tree[run.parent_id]
        revision = session.get_one(Run, run.id).parent_revision or parent.revision
        before, after = (session.get_one(Revision, key) for key in ((parent.id, revision), (child.id, child.revision)))
        edge = compare_tracked(Tracked(before.experiment), Tracked(after.experiment))
        with suppress(BadInput):  # their rows do not pair, or give the statistic no value
            if edge.comparable and (rows := shared_rows(session, parent, child, revision)):
                return gain(rows, edge)
        return None

    return with_changes(followed, tree, nearest(tree, followed), compared)


def _tree_of(runs: RunsById, run_id: str) -> RunsById:
    children = defaultdict(list)
    for run in runs.values():
        children[run.parent_id].append(run.id)
    while runs[run_id].parent_id in runs:
        run_id = runs[run_id].parent_id
    members = [run_id]
    for member in members:
        members += children[member]
    inside = set(members)
    return {own: run for own, run in runs.items() if own in inside}


def _place(statistic: Statistic, table: Predictions, row_id: str) -> int | None:
    """Among the table's rows, or a ranking's groups."""
    if statistic.task == "ranking" and table.groups:
        names = np.array(table.groups.names, object)[np.flatnonzero(np.bincount(table.groups.codes))]
        found = np.flatnonzero(names == row_id)
    else:
        found = np.flatnonzero(table.ids[table.firsts].astype(bytes) == row_id.encode())
    return int(found[0]) if len(found) else None


def _listed(rows: Rows, row_id: str) -> ListedRow | None:
    place = _place(rows.statistic, rows.table, row_id)
    return None if place is None else Listing(rows.statistic, [rows.table], np.array([place])).page(0, 1)[0]


def _same_truth(one: str | float | None, other: str | float | None) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        return abs(one - other) <= SAME_TRUTH * abs(other)
    return one == other


def _measured(run: Row[Any], measure: str, score: float | None) -> Followed:
    text = f"no {measure}" if score is None else f"{measure} {formats.number(score)}"
    return replace(followed_in(run, score, 0, 0, 0), verdict="measured", measure=measure, text=text)
