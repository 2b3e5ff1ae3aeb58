"""What stopping early saves, and how often it is wrong: a seeded simulation of the product's own rule.

Each test has a difficulty that all runs share, and each run adds noise of its own, so that equal runs disagree on
about a fifth of the tests. Calls take a random time, several at once, and those in flight at a stop are counted.
"""

import heapq
from statistics import NormalDist, median

import numpy as np

from branchmark.lineage.sequential import Race, SignTest
from branchmark.stats import Interval

TESTS, CONCURRENCY, VARIANTS = 1000, 8, 8
SHARED = 0.8  # of the variance of a test's difficulty
SLOW = 20  # times as long, for a slow failure
PAIRS = ((0, False), (0, True), (-2, False), (-5, False), (-10, False), (-20, False), (-20, True), (-30, False))


def outcomes(random: np.random.Generator, rates: list[float], shared: float = SHARED) -> list[list[Interval]]:
    """Of runs with these true pass rates, on the same tests."""
    common = random.normal(size=TESTS) * shared**0.5
    drawn = (common + random.normal(size=TESTS) * (1 - shared) ** 0.5 < NormalDist().inv_cdf(rate) for rate in rates)
    return [[(score, score) for score in passes.astype(float).tolist()] for passes in drawn]


def arrivals(random: np.random.Generator, run: list[Interval], slow_failures: bool) -> tuple[list[float], list[float]]:
    """When each call starts and ends."""
    lanes, starts, ends = [0.0] * CONCURRENCY, [], []
    for (score, _), seconds in zip(run, random.lognormal(0, 0.3, TESTS).tolist(), strict=True):
        starts.append(lanes[0])
        ends.append(lanes[0] + seconds * (SLOW if slow_failures and not score else 1))
        heapq.heapreplace(lanes, ends[-1])
    return starts, ends


def pair_trial(random: np.random.Generator, delta: float, slow_failures: bool) -> tuple[str | None, int]:
    """The sign at which it stopped, and its calls."""
    parent, child = outcomes(random, [0.7, 0.7 + delta])
    starts, ends = arrivals(random, child, slow_failures)
    test = SignTest()
    if not test.advance(parent, child) or test.read == TESTS:
        return None, TESTS
    known_at = max(ends[: test.read])
    return test.settled, sum(start <= known_at for start in starts)


def race_trial(random: np.random.Generator, spread: float, shared: float = SHARED) -> tuple[bool, int]:
    """Whether the best variant ran to the end, and the calls of all."""
    runs = outcomes(random, np.linspace(0.8, 0.8 - spread, VARIANTS).tolist(), shared)
    series: dict[int, list[Interval]] = {variant: [] for variant in range(VARIANTS)}
    race, racing, calls = Race(series), list(series), 0
    for start in range(0, TESTS, CONCURRENCY):
        for variant in racing:
            series[variant] += runs[variant][start : start + CONCURRENCY]
            calls += CONCURRENCY
        for variant in list(racing) if start + CONCURRENCY < TESTS else ():
            if race.beaten_by(variant, racing) is not None:
                racing.remove(variant)
                calls += CONCURRENCY  # in flight
    return 0 in racing, calls


def run(quick: bool) -> None:
    random, pairs, races = np.random.default_rng(0), 200 if quick else 2000, 40 if quick else 400
    print("| true delta | failures | stopped | with a wrong sign | median calls | fewer calls, in all |")
    print("|---|---|---|---|---|---|")
    for points, slow in PAIRS:
        signs, calls = zip(*(pair_trial(random, points / 100, slow) for _ in range(pairs)), strict=True)
        stopped = pairs - signs.count(None)
        wrong = signs.count("better") if points else stopped
        fewer = TESTS * pairs / sum(calls)
        figures = f"{stopped / pairs:.1%} | {wrong / pairs:.1%} | {median(calls):,.0f} | {fewer:.1f}×"
        print(f"| {points} points | {f'{SLOW}× as slow' if slow else 'as quick'} | {figures} |", flush=True)
    print("\n| eight variants, spread over | equal runs disagree on | share of the calls | the best is kept |")
    print("|---|---|---|---|")
    for points, shared in ((20, SHARED), (20, 0.95), (20, 0.5), (40, SHARED), (5, SHARED)):
        kept, calls = zip(*(race_trial(random, points / 100, shared) for _ in range(races)), strict=True)
        differ = np.mean([np.not_equal(*outcomes(random, [0.7, 0.7], shared)).mean() for _ in range(20)])
        share = sum(calls) / (races * VARIANTS * TESTS)
        print(f"| {points} points | {differ:.0%} of tests | {share:.0%} | {sum(kept) / races:.1%} |", flush=True)
