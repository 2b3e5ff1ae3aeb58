"""The rows that two runs share."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from branchmark.errors import BadInput
from branchmark.evidence.statistic import Statistic
from branchmark.evidence.table import Array, Categories, Predictions, in_order, name_rows

SAME_TRUTH = 1e-6  # one run may have kept its truths in single precision


@dataclass(frozen=True)
class Paired:
    """Two tables with the same rows in the same order, and the same classes, groups and slices. Repeats may differ."""

    parent: Predictions
    child: Predictions
    regrouped: bool = False
    """Whether the runs gave different groups."""

    def check(self, statistic: Statistic) -> None:
        statistic.check(self.parent)
        statistic.check(self.child)
        if self.regrouped and statistic.task == "ranking":
            raise BadInput("The two runs put their shared rows in different groups, so they ranked different lists.")

    def take(self, rows: Array) -> Self:
        """By a mask of the rows, or their ascending indices."""
        return replace(self, parent=_take_rows(self.parent, rows), child=_take_rows(self.child, rows))

    def answered(self) -> Self:
        """The rows that both runs answered, without their errors."""
        if not (self.parent.errors.any() or self.child.errors.any()):
            return self
        old, new = (table.by_row((~table.errors).astype(int)) > 0 for table in (self.parent, self.child))
        both = self.take(old & new)
        return replace(self, parent=both.parent.answered(), child=both.child.answered())


def pair(parent: Predictions, child: Predictions) -> Paired:
    """The rows that have the same id in both runs, and that neither holds out."""
    if bool(parent.classes) != bool(child.classes):
        raise BadInput("One run predicts classes and the other numbers.")
    parent, child = parent.selection(), child.selection()
    if parent.ids.dtype.kind != child.ids.dtype.kind:
        parent, child = _with_text_ids(parent), _with_text_ids(child)
    old, new = parent.ids[parent.firsts], child.ids[child.firsts]
    if not np.array_equal(old, new):
        _, in_old, in_new = np.intersect1d(old, new, assume_unique=True, return_indices=True)
        parent, child = _take_rows(parent, in_old), _take_rows(child, in_new)
    if not len(child):
        raise BadInput("The two runs' predictions share no row id, outside their held-out rows.")
    classes = in_order((*parent.classes, *child.classes))
    parent, child = parent.reclassed(classes), child.reclassed(classes)
    old, new = parent.truth[parent.firsts], child.truth[child.firsts]
    if (differs := old != new if classes else abs(old - new) > SAME_TRUTH * abs(new)).any():
        rows = name_rows(child.ids[child.firsts][differs])
        raise BadInput(f"The truth differs from the parent's in {rows}. An id must name the same row in both runs.")
    # Where the runs group their rows differently, the fewer groups claim less evidence.
    groupings = [table.groups[table.firsts] for table in (child, parent) if table.groups]
    groups = min(groupings, key=lambda own: np.count_nonzero(np.bincount(own.codes)), default=None)
    slices = {name: column[table.firsts] for table in (parent, child) for name, column in table.slices.items()}
    parent, child = (_with_row_columns(table, new, groups, slices) for table in (parent, child))
    return Paired(parent, child, regrouped=len(groupings) == 2 and not _same_groups(*groupings))


def _same_groups(one: Categories, other: Categories) -> bool:
    """Whatever they are called: each group of one side lies within a group of the other."""
    for own, others in ((one, other), (other, one)):
        counterpart = np.zeros(len(own.names), int)
        counterpart[own.codes] = others.codes
        if (counterpart[own.codes] != others.codes).any():
            return False
    return True


def _with_text_ids(table: Predictions) -> Predictions:
    ids = table.ids.astype(bytes)
    return replace(table, ids=ids).take(np.argsort(ids, kind="stable"))


def _take_rows(table: Predictions, rows: Array) -> Predictions:
    if table.rows == len(table):
        return table.take(rows)
    repeats = table.repeats[rows]
    offsets = np.repeat(table.firsts[rows] - (np.cumsum(repeats) - repeats), repeats)
    return table.take(offsets + np.arange(len(offsets)))


def _with_row_columns(
    table: Predictions, truth: Array, groups: Categories | None, slices: dict[str, Categories]
) -> Predictions:
    if table.rows < len(table):
        row = np.repeat(np.arange(table.rows), table.repeats)
        truth, groups = truth[row], groups[row] if groups else None
        slices = {name: column[row] for name, column in slices.items()}
    return replace(table, truth=truth, groups=groups, slices=slices)
