"""What a statistic of a whole run is made of."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from branchmark.errors import BadInput
from branchmark.evidence.table import Array, Predictions
from branchmark.model.base import Value
from branchmark.model.experiment import Direction
from branchmark.stats import Interval

Task = Literal["classification", "regression", "ranking"]

KINDS: list[type["Statistic"]] = []


class Undefined(BadInput):
    """These rows give the statistic no value, as rows of one class give no ROC AUC."""


@dataclass(frozen=True)
class Estimate:
    value: float
    influence: Array
    """For each entry, the value less the value without that entry. A ranking has one for each group instead."""
    step: float = 0.0
    """About how far one row can move a bounded statistic. Intervals allow for such rows where none was seen."""


class Statistic(Value):
    """A number that takes all of a run's rows to compute. Its fields are what a name like `ndcg@10` can set."""

    names: ClassVar[tuple[str, ...]]
    task: ClassVar[Task]
    lower_is_better: ClassVar[bool] = False
    bounds: ClassVar[Interval] = (0.0, 1.0)

    negated: bool = False
    """scikit-learn's `neg_` form of a loss."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if "names" in vars(cls):
            KINDS.append(cls)

    def estimate(self, table: Predictions) -> Estimate:
        """Of a table that has rows and no errors, and lacks nothing. It takes no notice of `negated`."""
        raise NotImplementedError

    def merits(self, table: Predictions) -> Array:
        """How well each entry, or each group of a ranking, was predicted. A row is fixed when this rises."""
        raise NotImplementedError

    def lacks(self, table: Predictions) -> str | None:
        """What the table would need for this statistic to apply."""
        if bool(table.classes) == (self.task == "classification"):
            return None
        return "numbers, not classes" if table.classes else "classes, not numbers"

    @property
    def direction(self) -> Direction:
        return "lower" if self.lower_is_better and not self.negated else "higher"

    def check(self, table: Predictions) -> None:
        if lacking := self.lacks(table):
            raise BadInput(f"{self.names[0]} needs {lacking}.")

    def signed(self, value: float) -> float:
        return -value if self.negated else value

    def value(self, table: Predictions) -> float:
        """Over all of the table but its errors."""
        return self.signed(self.checked_estimate(table.answered()).value)

    def checked_estimate(self, table: Predictions) -> Estimate:
        self.check(table)
        if not len(table):
            raise Undefined("No row has a prediction.")
        return self.estimate(table)


def predicted(table: Predictions) -> Array:
    assert table.predicted is not None  # see `lacks`
    return table.predicted


def ratio(top: Array | float, bottom: Array | float) -> Array:
    """Zero where the bottom is, as in scikit-learn. Counts are sums of weights, so zero is not exact."""
    return np.where(bottom > 1e-9, top / np.maximum(bottom, 1e-9), 0.0)


def weighted_mean(values: Array, weights: Array, step: float = 0.0) -> Estimate:
    total = weights.sum()
    mean = float((values * weights).sum() / total)
    return Estimate(mean, ratio(weights * (values - mean), total - weights), step)
