"""95% intervals and percentiles."""

import math
from collections.abc import Iterable, Mapping, Sequence

Interval = tuple[float, float]
Z = 1.96
POWER_Z = 0.8416  # for a power of 80%


def wilson(rate: float, n: float) -> Interval:
    """Wilson's interval for a rate over `n` tests."""
    spread = Z * Z / n
    middle = (rate + spread / 2) / (1 + spread)
    half = Z * math.sqrt(rate * (1 - rate) / n + spread / (4 * n)) / (1 + spread)
    return max(0.0, middle - half), min(1.0, middle + half)


def average(values: Iterable[float | None]) -> float | None:
    """Of the values that are known, if any are."""
    known = [value for value in values if value is not None]
    return math.fsum(known) / len(known) if known else None


def mean_of(counts: Mapping[float, int]) -> float:
    """Of values that come with how often each was seen."""
    return math.fsum(value * count for value, count in counts.items()) / sum(counts.values())


def bonett_price(differences: Mapping[float, int]) -> Interval:
    """The interval for the mean of per-test differences in -1..1. A paired t interval covers too little at small n."""
    n = sum(differences.values()) + 2
    mean = math.fsum(d * tests for d, tests in differences.items()) / n
    variance = (math.fsum(d * d * tests for d, tests in differences.items()) + 2) / n - mean * mean
    half = Z * math.sqrt(variance / n)
    return max(-1.0, mean - half), min(1.0, mean + half)


def tests_to_settle(differences: Mapping[float, int]) -> int | None:
    """How many tests in all would put the interval clear of zero four times in five, if the delta seen is the true one.

    It solves delta = (Z + POWER_Z) * sqrt((variance + 2/n) / n) for n; the 2/n is Bonett and Price's adjustment.
    """
    delta, tests = mean_of(differences), sum(differences.values())
    if abs(delta) < 1e-9:
        return None
    variance = math.fsum((difference - delta) ** 2 * count for difference, count in differences.items()) / tests
    factor = ((Z + POWER_Z) / delta) ** 2
    needed = max((factor * variance + math.sqrt((factor * variance) ** 2 + 8 * factor)) / 2, tests + 1)
    step: int = 10 ** max(0, int(math.log10(needed)) - 1)
    return math.ceil(needed / step) * step


def percentile(ascending: Sequence[float], share: float) -> float:
    """The nearest-rank percentile, so always a value that was seen."""
    return ascending[max(0, math.ceil(share * len(ascending)) - 1)]
