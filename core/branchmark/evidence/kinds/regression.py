"""Statistics of predicted amounts, forecasts included."""

from typing import ClassVar

import numpy as np

from branchmark.evidence.statistic import Estimate, Statistic, Undefined, predicted, weighted_mean
from branchmark.evidence.table import Array, Predictions


class OfAmounts(Statistic):
    task: ClassVar = "regression"
    lower_is_better: ClassVar = True
    bounds: ClassVar = (0.0, np.inf)

    def merits(self, table: Predictions) -> Array:
        return -_misses(table)


def _misses(table: Predictions) -> Array:
    return np.asarray(abs(table.truth - predicted(table)))


class Mae(OfAmounts):
    names: ClassVar = ("mae", "mean_absolute_error")

    def estimate(self, table: Predictions) -> Estimate:
        return weighted_mean(_misses(table), table.weights)


class Mape(OfAmounts):
    """A fraction, as in scikit-learn, and huge where a truth is zero."""

    names: ClassVar = ("mape", "mean_absolute_percentage_error")

    def estimate(self, table: Predictions) -> Estimate:
        return weighted_mean(_misses(table) / np.maximum(abs(table.truth), np.finfo(float).eps), table.weights)


class Mse(OfAmounts):
    names: ClassVar = ("mse", "mean_squared_error")

    def estimate(self, table: Predictions) -> Estimate:
        return weighted_mean(_misses(table) ** 2, table.weights)


class Rmse(OfAmounts):
    names: ClassVar = ("rmse", "root_mean_squared_error")

    def estimate(self, table: Predictions) -> Estimate:
        squared = Mse().estimate(table)
        value = squared.value**0.5
        return Estimate(value, value - np.sqrt(np.maximum(squared.value - squared.influence, 0)))


class R2(OfAmounts):
    names: ClassVar = ("r2", "r_squared", "r²")
    lower_is_better: ClassVar = False
    bounds: ClassVar = (-np.inf, 1.0)

    def estimate(self, table: Predictions) -> Estimate:
        if np.ptp(table.truth) == 0:
            raise Undefined(f"r2 needs truths that differ, and all are {table.truth[0]:g}.")
        squared = Mse().estimate(table)
        spread = weighted_mean((table.truth - np.average(table.truth, weights=table.weights)) ** 2, table.weights)
        value = 1 - squared.value / spread.value
        return Estimate(value, value - 1 + (squared.value - squared.influence) / (spread.value - spread.influence))
