"""Statistics of a ranking within each group, where the truth is a row's relevance and the prediction its score.

Tied rows count as the mean over all their orders, so the order of a file never helps. A group with nothing relevant
scores 0, as in scikit-learn.
"""

from typing import ClassVar, NamedTuple

import numpy as np
from pydantic import PositiveInt

from branchmark.evidence.statistic import Estimate, Statistic, predicted, weighted_mean
from branchmark.evidence.table import Array, Predictions, changes, name_rows


class Ranked(NamedTuple):
    """The rows by group, the highest score first. Groups and ties are numbered from 0, and ranks from 1."""

    group: Array
    rank: Array
    tie: Array
    relevance: Array

    @classmethod
    def by(cls, scores: Array, table: Predictions) -> "Ranked":
        assert table.groups is not None  # see `lacks`
        order = np.lexsort((-scores, table.groups.codes))
        starts = changes(table.groups.codes[order])
        group = np.cumsum(starts) - 1
        rank = np.arange(len(order)) - np.flatnonzero(starts)[group] + 1
        return cls(group, rank, np.cumsum(starts | changes(scores[order])) - 1, table.truth[order])

    def total(self, gains: Array, worth: Array) -> Array:
        """For each group, the sum of each row's gain times the worth of its rank."""
        shared = np.bincount(self.tie, gains) / np.bincount(self.tie)
        return np.bincount(self.group, shared[self.tie] * worth)


class OfRanking(Statistic):
    task: ClassVar = "ranking"

    k: PositiveInt | None = None

    def lacks(self, table: Predictions) -> str | None:
        if lacking := super().lacks(table):
            return lacking
        if table.groups is None:
            return "a column called group, which names each row's query or user"
        if (negative := table.truth < 0).any():
            return f"a relevance of 0 or more, unlike that of {name_rows(table.ids[negative])}"
        return "rows without repeats" if table.rows < len(table) else None

    def estimate(self, table: Predictions) -> Estimate:
        values = self.merits(table)
        return weighted_mean(values, np.ones(len(values)), step=0.5 / len(values))

    def within_k(self, ranked: Ranked) -> Array:
        return ranked.rank <= (self.k or len(ranked.rank))


def _share(part: Array, whole: Array) -> Array:
    return np.asarray(part / np.where(whole > 0, whole, 1))


class Ndcg(OfRanking):
    """The gain is the relevance itself, as in scikit-learn."""

    names: ClassVar = ("ndcg",)

    def merits(self, table: Predictions) -> Array:
        given, ideal = Ranked.by(predicted(table), table), Ranked.by(table.truth, table)
        worth = self.within_k(given) / np.log2(given.rank + 1)
        return _share(given.total(given.relevance, worth), ideal.total(ideal.relevance, worth))


class RecallAtK(OfRanking):
    names: ClassVar = ("recall",)

    k: PositiveInt

    def merits(self, table: Predictions) -> Array:
        ranked = Ranked.by(predicted(table), table)
        relevant = ranked.relevance > 0
        return _share(ranked.total(relevant, self.within_k(ranked)), np.bincount(ranked.group, relevant))


class Mrr(OfRanking):
    names: ClassVar = ("mrr", "mean_reciprocal_rank")

    def merits(self, table: Predictions) -> Array:
        ranked = Ranked.by(predicted(table), table)
        relevant, starts = ranked.relevance > 0, np.flatnonzero(changes(ranked.tie))
        ties_with_any = ranked.tie[relevant]
        first_ties = ties_with_any[changes(ranked.group[relevant])]
        rows = np.flatnonzero(np.isin(ranked.tie, first_ties))
        tie = ranked.tie[rows]
        size, hits = np.bincount(ranked.tie)[tie], np.bincount(ties_with_any, minlength=len(starts))[tie]
        after = size - (rows - starts[tie]) - 1
        log_factorial = np.concatenate([[0], np.cumsum(np.log(np.arange(1, size.max(initial=1) + 1)))])

        def log_choose(n: Array, r: Array) -> Array:
            return np.where(n >= r, log_factorial[n] - log_factorial[r] - log_factorial[np.maximum(n - r, 0)], -np.inf)

        # A place holds the tie's first relevant row when all the others come after it.
        chance = np.exp(log_choose(after, hits - 1) - log_choose(size, hits))
        worth = (self.within_k(ranked) / ranked.rank)[rows]
        return np.bincount(ranked.group[rows], chance * worth, ranked.group[-1] + 1).astype(float)
