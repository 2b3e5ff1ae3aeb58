"""How often a corrected score's interval covers the truth: a seeded simulation of the product's own rule.

Each trial draws a new test set, so the truth is the rate of the population that the tests come from. A metric errs at
random. Two runs share each test's difficulty, and the metric tends to err on the same tests in both.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from branchmark.lineage.corrected import Audited, Checked, corrected_delta, corrected_rate
from branchmark.lineage.paired import Pairs
from branchmark.stats import Interval, Z, wilson

TESTS = 1000
SIZES = (50, 200)
RATES = (0.005, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 0.995)
RATE_PAIRS = ((0.01, 0.03), (0.5, 0.5), (0.6, 0.75), (0.9, 0.8), (0.99, 0.97))
# The chance that it passes a wrong answer, and that it fails a right one.
METRICS = {"good": (0.03, 0.03), "lenient": (0.4, 0.01), "useless": (0.5, 0.5)}
SHARED = 0.7  # of the variance of what decides a result, between runs and between repeats


@dataclass(frozen=True)
class Found:
    covered: float
    width: float
    alone: float  # the width from the reviews alone
    normal: float = 0  # how often the plain normal interval covers


def audited_runs(
    random: np.random.Generator, rates: tuple[float, ...], metric: str, size: int, tests: int, repeats: int
) -> Iterator[Audited]:
    common = random.normal(size=(2, tests, 1)) * SHARED**0.5
    false_pass, false_fail = map(NormalDist().inv_cdf, METRICS[metric])
    for rate in rates:
        hard, tricky = common + random.normal(size=(2, tests, repeats)) * (1 - SHARED) ** 0.5
        truth = hard < NormalDist().inv_cdf(rate)
        machine = np.where(truth, tricky >= false_fail, tricky < false_pass)
        order = random.permutation(tests).tolist()
        drawn = [(order[at % tests], at // tests) for at in range(size)]
        checked = [Checked(place[0], bool(machine[place]), bool(truth[place])) for place in drawn]
        yield Audited(machine.sum(axis=1).tolist(), [repeats] * tests, checked)


def rate_trials(rate: float, metric: str, size: int, trials: int, tests: int = TESTS, repeats: int = 1) -> Found:
    random, rows = np.random.default_rng([size, int(rate * 1000)]), []
    for _ in range(trials):
        (run,) = audited_runs(random, (rate,), metric, size, tests, repeats)
        low, high = corrected_rate(run).interval
        alone, normal = _alone(run)[1], _normal(run)
        rows.append((low <= rate <= high, high - low, alone[1] - alone[0], normal[0] <= rate <= normal[1]))
    return Found(*np.mean(rows, axis=0).tolist())


def delta_trials(
    rates: tuple[float, float], metric: str, size: int, trials: int, tests: int = TESTS, repeats: int = 1
) -> Found:
    random, rows = np.random.default_rng([size, int(sum(rates) * 1000)]), []
    for _ in range(trials):
        parent, child = audited_runs(random, rates, metric, size, tests, repeats)
        found = corrected_delta(parent, child, Pairs(range(tests), range(tests)))
        assert found
        low, high = found.interval
        (a, (a_low, a_high)), (b, (b_low, b_high)) = _alone(parent), _alone(child)
        newcombe = np.hypot(b - b_low, a_high - a) + np.hypot(b_high - b, a - a_low)
        rows.append((low <= rates[1] - rates[0] <= high, high - low, newcombe))
    return Found(*np.mean(rows, axis=0).tolist())


def _alone(run: Audited) -> tuple[float, Interval]:
    rate = sum(one.passed for one in run.checked) / len(run.checked)
    return rate, wilson(rate, len(run.checked))


def _normal(run: Audited) -> Interval:
    """The textbook form: the machine's rate plus its mean error in the sample, give or take 1.96 standard errors."""
    shares, errors = np.divide(run.passed, run.judged), np.array([c.passed - c.machine for c in run.checked])
    middle, half = shares.mean() + errors.mean(), Z * np.sqrt(shares.var() / len(shares) + errors.var() / len(errors))
    return middle - half, middle + half


def _row(label: str, found: list[Found], middle: Found) -> str:
    covered = f"{min(one.covered for one in found):.1%} to {max(one.covered for one in found):.1%}"
    return f"| {label} | {covered} | {middle.width * 100:.1f} | {middle.alone * 100:.1f} |"


def run(quick: bool) -> None:
    trials = 200 if quick else 2000
    cases = [(f"{metric} | {size}", metric, size, {}) for metric in METRICS for size in SIZES]
    cases.append(("lenient, 100 tests × 3 repeats | 200", "lenient", 200, {"tests": 100, "repeats": 3}))
    print("| metric | reviews | covers | width at 70% | reviews alone | the normal interval covers at least |")
    print("|---|---|---|---|---|---|")
    for label, metric, size, shape in cases:
        found = [rate_trials(rate, metric, size, trials, **shape) for rate in RATES]
        print(_row(label, found, found[RATES.index(0.7)]), f"{min(one.normal for one in found):.1%} |", flush=True)
    print("\n| metric | reviews of each run | the delta's covers | width, 60% to 75% | reviews alone |")
    print("|---|---|---|---|---|")
    for label, metric, size, shape in cases:
        found = [delta_trials(rates, metric, size, trials, **shape) for rates in RATE_PAIRS]
        print(_row(label, found, found[RATE_PAIRS.index((0.6, 0.75))]), flush=True)
