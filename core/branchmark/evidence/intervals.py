"""95% intervals from the jackknife, and from folds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np

from branchmark.errors import BadInput
from branchmark.evidence.kinds.labels import Accuracy
from branchmark.evidence.statistic import Statistic
from branchmark.evidence.table import Array, Predictions
from branchmark.stats import Interval, wilson

ALPHA = 0.05


@dataclass(frozen=True)
class Spread:
    """A standard error, the degrees of freedom that say how well it is known, and the estimate's skewness."""

    error: float
    freedom: float
    skewness: float = 0.0

    def around(self, value: float, bounds: Interval = (-math.inf, math.inf), alpha: float = ALPHA) -> Interval:
        half = t_quantile(1 - alpha / 2, self.freedom) * self.error
        # Cornish and Fisher's term for a studentized mean. It only ever widens, on the side of the long tail.
        tail = self.error * self.skewness * (2 * NormalDist().inv_cdf(1 - alpha / 2) ** 2 + 1) / 6
        return max(bounds[0], value - half + min(tail, 0)), min(bounds[1], value + half + max(tail, 0))


def by_unit(statistic: Statistic, table: Predictions, influence: Array) -> Array:
    """The influence of each independent unit: a group where the rows name one, else a row with all its repeats."""
    if statistic.task == "ranking":
        return influence
    if table.groups is None:
        return table.by_row(influence)
    sizes = np.bincount(table.groups.codes, table.weights)
    sums = np.bincount(table.groups.codes, influence)[sizes > 0]
    # Leaving a whole group out also leaves fewer rows to share its effect.
    return sums * (table.rows - 1) / np.maximum(table.rows - sizes[sizes > 0], 1)


def jackknife(influence: Array, step: float) -> Spread | None:
    """From the influence of each unit. One unit has no spread.

    Two things keep it honest on little evidence. As in Bonett and Price's interval, it counts one unseen row that
    moves the value up by `step`, and one that moves it down. And its degrees of freedom are Satterthwaite's, from the
    influences' own kurtosis, so that a variance which rests on a few rows gives a wide interval.
    """
    units = len(influence)
    if units < 2:
        return None
    centred = (influence - influence.mean()) * math.sqrt((units - 1) / units)
    error = math.sqrt((centred**2).sum() + 2 * step**2)
    scaled = centred / (error or 1)
    shares = scaled**2
    freedom = 2 / max(float(shares.var()) * units, 2 / (units - 1))
    return Spread(error, freedom, float((shares * scaled).sum()))


def run_interval(statistic: Statistic, table: Predictions) -> Interval | None:
    """Around `statistic.value(table)`."""
    table = table.answered()
    estimate = statistic.checked_estimate(table)
    if isinstance(statistic, Accuracy) and table.groups is None:
        return wilson(estimate.value, table.rows)
    spread = jackknife(by_unit(statistic, table, estimate.influence), estimate.step)
    if spread is None:
        return None
    value, (least, most) = estimate.value, statistic.bounds
    low, high = spread.around(value)
    # A value that chance put near its bound also shows too little spread, so the far side is stretched as in a score
    # interval. A loss's variance goes with its square and a share's with itself, which only matters in a few groups.
    power = 2 if math.isinf(most - least) else 1 if table.groups else 0
    if value - least < most - value:
        high += power * _stretch(high - value, value - least)
    else:
        low -= power * _stretch(value - low, most - value)
    low, high = max(least, low), min(most, high)
    return (-high, -low) if statistic.negated else (low, high)


def _stretch(reach: float, to_bound: float) -> float:
    return reach**2 / (2 * max(to_bound, reach)) if reach else 0.0


def fold_interval(values: Sequence[float], test_to_train: float) -> Interval | None:
    """Nadeau and Bengio's corrected t interval for the mean of a value of each fold, such as two runs' difference.

    Folds share training rows, so their scores vary less than new data would. `test_to_train` is the ratio of a fold's
    sizes: 1 / (k - 1) for k folds, however often they are repeated.
    """
    folds = np.asarray(values, float)
    if not np.isfinite(folds).all():
        raise BadInput(f"The score of fold {np.flatnonzero(~np.isfinite(folds))[0] + 1} is NaN or infinity.")
    if len(folds) < 2:
        return None
    error = math.sqrt((1 / len(folds) + test_to_train) * folds.var(ddof=1))
    return Spread(error, len(folds) - 1).around(float(folds.mean()))


def t_quantile(level: float, freedom: float) -> float:
    """Student's, for a level of a half or more and at least one degree of freedom.

    With t = √freedom · tan(angle) the density is a power of the angle's cosine. Its integral is concave, so Newton's
    method climbs to the answer from zero.
    """
    nodes, weights = _quadrature()
    scale = math.exp(math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2)) / math.sqrt(math.pi)
    angle = 0.0
    for _ in range(50):
        reached = 0.5 + scale * angle * float((weights * np.cos(angle * nodes) ** (freedom - 1)).sum())
        if level - reached < 1e-7 * (1 - level):
            break
        angle += (level - reached) / (scale * math.cos(angle) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(angle)


@cache
def _quadrature() -> tuple[Array, Array]:
    """Gauss and Legendre's nodes and weights, for 0..1."""
    nodes, weights = np.polynomial.legendre.leggauss(64)
    return (nodes + 1) / 2, weights / 2
