"""The rows behind a score or a delta, in the order in which people want to read them."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from branchmark.evidence.delta import row_gains
from branchmark.evidence.pairing import Paired
from branchmark.evidence.statistic import Statistic, predicted
from branchmark.evidence.table import ERROR, NO_CLASS, Array, Predictions, id_texts
from branchmark.model.base import Value

Movement = Literal["fixed", "broken", "all"]

_MARKS = {NO_CLASS: "(no class)", ERROR: "(error)"}


class Where(Value):
    """A slice, a cell of the confusion matrix, or both. Of two runs, either may have put the row in the cell."""

    column: str | None = None
    value: str | None = None
    truth: str | None = None
    predicted: str | None = None


class ListedRow(Value):
    """Each list has one entry, or the parent's and then the child's. A ranking lists its groups with their scores."""

    id: str
    truth: str | float | None = None
    predictions: list[str | float]
    true_scores: list[float | None] = []
    """The probability, or other score, that was given to the true class."""
    slices: dict[str, str] = {}
    prompt: str | None = None
    """Where the row is an evaluation's test."""
    position: int | None = None


class Listing:
    """The chosen rows in their order. Only a page of them is ever put into words."""

    def __init__(self, statistic: Statistic, tables: Sequence[Predictions], order: Array) -> None:
        self.statistic, self.tables, self.order = statistic, tables, order

    def __len__(self) -> int:
        return len(self.order)

    def page(self, offset: int, limit: int) -> list[ListedRow]:
        describe = self._group if self.statistic.task == "ranking" else self._row
        return [describe(place) for place in self.order[offset : offset + limit].tolist()]

    def _group(self, place: int) -> ListedRow:
        groups = self.tables[-1].groups
        assert groups  # a ranking needs them
        code = np.flatnonzero(np.bincount(groups.codes))[place]
        own = (table.take(table.groups.codes == code) for table in self.tables if table.groups)
        return ListedRow(id=groups.names[code], predictions=[self.statistic.value(table) for table in own])

    def _row(self, place: int) -> ListedRow:
        rows = [table.take(table.firsts[place] + np.arange(table.repeats[place])) for table in self.tables]
        last = rows[-1]
        truth = last.truth[0].item()
        return ListedRow(
            id=id_texts(last.ids)[0],
            truth=last.classes[truth] if last.classes else truth,
            predictions=[_prediction(row) for row in rows],
            true_scores=[None if row.scores is None else _true_scores(row)[0] for row in rows],
            slices={column: own.names[own.codes[0]] for column, own in last.slices.items()},
        )


def list_wrong(statistic: Statistic, table: Predictions, where: Where, *, right_too: bool) -> Listing:
    """The worst first: the largest errors, or the wrong classes that the run was surest of."""
    table = table.answered()
    table = table.take(np.repeat(within(where, table), table.repeats))
    if not len(table):
        return Listing(statistic, [table], np.zeros(0, int))
    merits = statistic.merits(table)
    if statistic.task != "ranking":
        merits = table.by_row(merits) / table.repeats
    keys = [merits]  # the last key sorts first
    if table.scores is not None and table.predicted is not None:
        keys.insert(0, _true_scores(table))
    order = np.lexsort(keys)
    perfect = 0 if statistic.task == "regression" else 1 - 1e-9
    return Listing(statistic, [table], order if right_too else order[merits[order] < perfect])


def list_moved(statistic: Statistic, paired: Paired, where: Where, movement: Movement) -> Listing:
    """The largest change first. Ties go by the change in the true class's score, else by a change of class."""
    paired = paired.answered()
    paired = paired.take(within(where, paired.parent, paired.child))
    tables = paired.parent, paired.child
    if not len(paired.child):
        return Listing(statistic, tables, np.zeros(0, int))
    gains = row_gains(statistic, paired)
    keys = [-abs(gains)]
    if all(own.scores is not None for own in tables):
        keys.insert(0, -abs(_true_scores(paired.child) - _true_scores(paired.parent)))
    elif statistic.task == "classification" and all(own.predicted is not None for own in tables):
        old, new = (predicted(own)[own.firsts] for own in tables)
        keys.insert(0, old == new)
    order = np.lexsort(keys)
    wanted = {"fixed": gains > 0, "broken": gains < 0}.get(movement)
    return Listing(statistic, tables, order if wanted is None else order[wanted[order]])


def within(where: Where, *tables: Predictions) -> Array:
    """A mask of the rows. A name that the tables do not have matches none."""
    last = tables[-1]
    inside = np.ones(last.rows, bool)
    if where.column is not None:
        column = last.slices.get(where.column)
        inside &= column.codes[last.firsts] == _code(column.names, where.value) if column else False
    if where.truth is not None:
        inside &= bool(last.classes) & (last.truth[last.firsts] == _code(last.classes, where.truth))
    if where.predicted is not None:
        code = NO_CLASS if where.predicted == _MARKS[NO_CLASS] else _code(last.classes, where.predicted)
        hits = (own.by_row((own.predicted == code).astype(int)) for own in tables if own.predicted is not None)
        inside &= bool(last.classes) & (sum(hits) > 0)
    return inside


def _true_scores(table: Predictions) -> Array:
    """Of each row."""
    assert table.scores is not None
    return table.by_row(table.scores[np.arange(len(table)), table.truth] * table.weights)


def _code(names: Sequence[str], name: str | None) -> int:
    return names.index(name) if name in names else len(names)


def _prediction(row: Predictions) -> str | float:
    """Of a row with repeats: each class that it got, or the mean. Empty where there are only scores."""
    if row.predicted is None:
        return ""
    if not row.classes:
        return float(row.predicted.mean())
    return ", ".join(_MARKS.get(code) or row.classes[code] for code in dict.fromkeys(row.predicted.tolist()))
