"""The pass rate that people would give, from their reviews of a random sample and the machine's verdicts of all.

This is prediction-powered inference with a prediction of pass or fail, where its best weighting is post-stratification:
the machine says what share passes, and the reviews say how many of its passes, and of its failures, people pass. Each
part has an interval of its own, and their distances from the estimate add in squares (Zou and Donner's MOVER).
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from branchmark.lineage.paired import Pairs
from branchmark.stats import Interval, Z, bonett_price, wilson

Distances = tuple[float, float]  # from an estimate down to its low end, and up to its high end


class Checked(NamedTuple):
    """A reviewed result of the sample."""

    test: int  # its index
    machine: bool
    passed: bool
    disputed: bool = False  # its reviewers disagree


class Estimate(NamedTuple):
    value: float
    interval: Interval


@dataclass(frozen=True)
class _Stratum:
    """The results that the machine passed, or those that it failed."""

    share: float  # of the pass rate's weight
    rate: float  # that people pass
    interval: Interval
    reviewed: float  # the share of its results


@dataclass(frozen=True)
class Audited:
    """For each test, how many repeats the machine passed, of those with a verdict."""

    passed: Sequence[int]
    judged: Sequence[int]
    checked: Sequence[Checked]
    reviews_alone: bool = False  # the metrics may have been fitted to these reviews, so their verdicts predict nothing

    def of(self, tests: Sequence[int]) -> Self:
        index = {test: at for at, test in enumerate(tests)}
        checked = [one._replace(test=index[one.test]) for one in self.checked if one.test in index]
        return type(self)([self.passed[t] for t in tests], [self.judged[t] for t in tests], checked, self.reviews_alone)

    @cached_property
    def tests(self) -> int:
        return sum(map(bool, self.judged))

    @cached_property
    def strata(self) -> dict[bool, _Stratum]:
        """By the machine's verdict."""
        outcomes = Counter(zip(self.passed, self.judged, strict=True))
        machine = math.fsum(n * passed / judged for (passed, judged), n in outcomes.items() if judged) / self.tests
        passes, results = sum(self.passed), sum(self.judged)
        per_test = Counter(one.test for one in self.checked)
        weighted = [(one, 1 / per_test[one.test]) for one in self.checked]  # each test counts once, as in the score
        if self.reviews_alone:
            return {True: _stratum(True, 1, results, weighted)}
        sizes = {True: (machine, passes), False: (1 - machine, results - passes)}
        return {
            verdict: _stratum(verdict, share, size, [each for each in weighted if each[0].machine == verdict])
            for verdict, (share, size) in sizes.items()
            if size
        }

    @property
    def rate(self) -> float:
        return min(1.0, math.fsum(stratum.share * stratum.rate for stratum in self.strata.values()))

    def sampling_error(self, power: int = 1) -> list[Distances]:
        """What reviewing only a part leaves open. It vanishes as the part becomes the whole."""
        return [
            _distances(s.rate, s.interval, s.share * math.sqrt(1 - s.reviewed**power)) for s in self.strata.values()
        ]

    def dispute(self) -> Distances:
        """How far the rate would move if every dispute ended in a fail, or in a pass."""
        if not any(one.disputed for one in self.checked):
            return 0, 0
        ends = ([c._replace(passed=end) if c.disputed else c for c in self.checked] for end in (False, True))
        low, high = (Audited(self.passed, self.judged, checked, self.reviews_alone).rate for checked in ends)
        return self.rate - low, high - self.rate

    def expected(self) -> list[float]:
        """Each test's pass share: by its reviews where it has them, else by the rates of the machine's verdicts."""
        rates = {verdict: (self.strata.get(verdict) or self.strata[not verdict]).rate for verdict in (True, False)}
        sums = [p * rates[True] + (j - p) * rates[False] for p, j in zip(self.passed, self.judged, strict=True)]
        for one in self.checked:
            sums[one.test] += one.passed - rates[one.machine]
        return [total / judged for total, judged in zip(sums, self.judged, strict=True)]


def corrected_rate(audited: Audited) -> Estimate:
    """With every result reviewed, it is the people's own rate with Wilson's interval."""
    rate = audited.rate
    of_tests = _distances(rate, wilson(rate, audited.tests))
    return _estimate(rate, [of_tests, *audited.sampling_error()], [audited.dispute()], least=0)


def corrected_delta(parent: Audited, child: Audited, pairs: Pairs) -> Estimate | None:
    """Over the shared tests that both judged, from two independent samples. None if one has no review among those.

    With every result reviewed, it is the people's own delta with Bonett and Price's interval.
    """
    pairs = pairs.where(map(all, pairs.both(parent.judged, child.judged)))
    before, after = parent.of(pairs.old), child.of(pairs.new)
    if not (before.checked and after.checked):
        return None
    gains: Mapping[float, int] = Counter(b - a for a, b in zip(before.expected(), after.expected(), strict=True))
    of_tests = _distances(math.fsum(gain * n for gain, n in gains.items()) / len(pairs), bonett_price(gains))
    # The expected gains vary only where there are reviews, so the samples' part shrinks more slowly than for a rate.
    errors = [of_tests, *after.sampling_error(2), *((up, down) for down, up in before.sampling_error(2))]
    return _estimate(round(after.rate - before.rate, 12), errors, [after.dispute(), before.dispute()[::-1]], least=-1)


def _stratum(verdict: bool, share: float, size: int, weighted: Sequence[tuple[Checked, float]]) -> _Stratum:
    if not weighted:  # the machine's word stands, and the interval allows for anything
        return _Stratum(share, float(verdict), (0, 1), 0)
    total = math.fsum(weight for _, weight in weighted)
    rate = math.fsum(weight for one, weight in weighted if one.passed) / total
    effective = total**2 / math.fsum(weight**2 for _, weight in weighted)
    return _Stratum(share, rate, _rate_interval(rate, effective), len(weighted) / size)


def _rate_interval(rate: float, n: float) -> Interval:
    """Wilson's, but for the end nearer to 0 or 1, where it covers too little after one or two rare verdicts.

    That end is Agresti and Coull's.
    """
    low, high = wilson(rate, n)
    middle = (low + high) / 2
    half = Z * math.sqrt(middle * (1 - middle) / (n + Z * Z))
    return (max(0.0, middle - half), high) if rate < 0.5 else (low, min(1.0, middle + half))


def _distances(value: float, interval: Interval, weight: float = 1) -> Distances:
    return weight * max(0.0, value - interval[0]), weight * max(0.0, interval[1] - value)


def _estimate(value: float, errors: Iterable[Distances], disputes: Iterable[Distances], *, least: float) -> Estimate:
    """A dispute is no chance error, so it widens the interval in full."""
    down, up = (math.hypot(*side) for side in zip(*errors, strict=True))
    lower, higher = map(sum, zip(*disputes, strict=True))
    return Estimate(value, (max(least, value - down - lower), min(1.0, value + up + higher)))
