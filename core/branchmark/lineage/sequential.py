"""An anytime-valid test and interval for the mean of paired differences: they hold however often they are read.

A gambler stakes a fixed share of her wealth on each difference being above some mean. If it is not, her wealth reaches
40 times its start with a chance of at most 1 in 40 (Ville's inequality). One such gambler on each side makes 5%.
The best stake depends on the delta, so each splits her wealth evenly among several.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import combinations
from typing import Generic, TypeVar

from branchmark.lineage.paired import Outcomes
from branchmark.model.edge import Edge, Tone
from branchmark.stats import Interval

STAKES = (0.1, 0.2, 0.35, 0.5, 0.7, 0.85)
WINNING_WEALTH = 40
GRID = 256  # differences are rounded against the gambler, so that graded scores have few distinct ones
BISECTIONS = 16

Key = TypeVar("Key", bound=Hashable)
Series = Sequence[Interval | None]  # a run's `score_range` of each test in the drawn order; None where it lacks one


def score_range(scored: int, errors: int, total: float) -> Interval:
    """A test's score with every error counted as a fail, and as a pass."""
    return total / (scored + errors), (total + errors) / (scored + errors)


def anytime_interval(pairs: Mapping[tuple[Interval, Interval], int]) -> Interval:
    """The 95% interval of the delta, from how many tests had each score range in the parent and in the child."""
    gains, losses = Counter[float](), Counter[float]()
    for (parent, child), tests in pairs.items():
        gains[_least_gain(parent, child)] += tests
        losses[_least_gain(child, parent)] += tests
    return _lowest_mean(gains), -_lowest_mean(losses)


def stopped_edge(delta: Edge, outcomes: Outcomes) -> Edge:
    """With the anytime-valid interval, as the usual one is too narrow where the results chose when to stop."""
    ranges = Counter[tuple[Interval, Interval]]()
    for outcome, tests in outcomes.items():
        ranges[score_range(*outcome[:3]), score_range(*outcome[3:])] += tests
    low, high = anytime_interval(ranges)
    return delta.model_copy(update={"interval": (low, high), "within_noise": low <= 0 <= high, "stopped": True})


class SignTest:
    """Reads two runs' scores in the drawn order until the child is `settled` as better or worse.

    Worse means by more than `tolerance`. With `only_worse`, a gain settles nothing.
    """

    def __init__(self, *, tolerance: float = 0, only_worse: bool = False) -> None:
        self._tolerance, self._only_worse = tolerance, only_worse
        self._on_gain = self._on_loss = [1.0] * len(STAKES)
        self.read = 0  # places of the drawn order
        self.settled: Tone | None = None

    def advance(self, parent: Series, child: Series) -> Tone | None:
        """Both series may have grown since the last call."""
        while not self.settled and self.read < min(len(parent), len(child)):
            before, after = parent[self.read], child[self.read]
            self.read += 1
            if before and after:
                self._on_loss = _after_bet(self._on_loss, _least_gain(after, before), self._tolerance)
                if not self._only_worse:
                    self._on_gain = _after_bet(self._on_gain, _least_gain(before, after), 0)
                if sum(self._on_loss) >= WINNING_WEALTH * len(STAKES):
                    self.settled = "worse"
                elif sum(self._on_gain) >= WINNING_WEALTH * len(STAKES):
                    self.settled = "better"
        return self.settled


class Race(Generic[Key]):
    """Variants that take the same tests in the same order. The caller extends their series."""

    def __init__(self, series: Mapping[Key, Series]) -> None:
        self._series = series
        self._tests = {pair: SignTest() for pair in combinations(series, 2)}

    def beaten_by(self, variant: Key, rivals: Iterable[Key]) -> Key | None:
        """The first of the rivals that the variant is clearly behind."""
        for rival in rivals:
            for parent, child, behind in ((rival, variant, "worse"), (variant, rival, "better")):
                test = self._tests.get((parent, child))
                if test and test.advance(self._series[parent], self._series[child]) == behind:
                    return rival
        return None


def _least_gain(before: Interval, after: Interval) -> float:
    return math.floor((after[0] - before[1]) * GRID + 1e-9) / GRID


def _after_bet(wealths: list[float], gain: float, mean: float) -> list[float]:
    payoff = _payoff(gain, mean)
    return [wealth * (1 + stake * payoff) for wealth, stake in zip(wealths, STAKES, strict=True)] if payoff else wealths


def _payoff(gain: float, mean: float) -> float:
    """Scaled so that the worst difference, -1, loses just the stake."""
    return (gain - mean) / (1 + mean)


def _lowest_mean(gains: Mapping[float, int]) -> float:
    """Betting against any lower mean would have won."""
    low, high = -1.0, 1.0
    for _ in range(BISECTIONS):
        mean = (low + high) / 2
        payoffs = [(_payoff(gain, mean), tests) for gain, tests in gains.items()]
        logs = (sum(tests * math.log1p(stake * payoff) for payoff, tests in payoffs) for stake in STAKES)
        won = sum(math.exp(min(log, 100)) for log in logs) >= WINNING_WEALTH * len(STAKES)
        low, high = (mean, high) if won else (low, mean)
    return low if low == -1 else (low + high) / 2
