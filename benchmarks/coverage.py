"""How often the 95% intervals hold the true value: a seeded simulation.

    python -m benchmarks.coverage [tests|statistics] [--trials N] [--large-trials N]

Each trial draws new tests from a population whose true delta is known, executes a parent and a child on them, and
hands the scores to the product's own delta rule. `statistics` does the same with rows of predictions, whose true values
are the means of many large draws. The exit status is 1 if any coverage is below 92%.
"""

import argparse
import sys
from array import array
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from benchmarks.populations import AMOUNTS, CLASSIFIED, Rows
from branchmark.evidence import delta
from branchmark.evidence.intervals import run_interval
from branchmark.evidence.kinds import find_statistic
from branchmark.evidence.pairing import Paired
from branchmark.evidence.statistic import Undefined
from branchmark.lineage.paired import Pairs, paired_delta
from branchmark.model.scores import Scores

FLOOR = 0.92
SIZES = (20, 100, 1000)
REPEATS = (1, 3)
ROWS = (100, 1000, 100_000)
STATISTICS = (
    *((rows, ("macro_f1", "roc_auc")) for rows in CLASSIFIED),
    *((rows, ("rmse",)) for rows in AMOUNTS),
)


@dataclass(frozen=True)
class Population:
    """Kinds of test: the share of each, and its chance to pass (or its mean score) in the parent and in the child."""

    name: str
    kinds: tuple[tuple[float, float, float], ...]
    graded: bool = False

    @property
    def delta(self) -> float:
        return sum(share * (child - parent) for share, parent, child in self.kinds)


POPULATIONS = (
    Population("no change, flaky", ((0.5, 0.95, 0.95), (0.3, 0.5, 0.5), (0.2, 0.05, 0.05))),
    Population("small gain", ((0.6, 0.97, 0.97), (0.15, 0.3, 0.7), (0.05, 0.8, 0.4), (0.2, 0.03, 0.03))),
    Population("rare fixes", ((0.9, 1, 1), (0.02, 0, 1), (0.08, 0, 0))),
    Population("fixes and breaks", ((0.25, 1, 1), (0.16, 0, 1), (0.12, 1, 0), (0.47, 0, 0))),
    Population("large loss", ((0.5, 0.9, 0.9), (0.4, 0.95, 0.1), (0.1, 0.1, 0.1))),
    Population("graded score", ((0.5, 0.8, 0.85), (0.3, 0.4, 0.6), (0.2, 0.6, 0.45)), graded=True),
)


def coverage(population: Population, tests: int, repeats: int, trials: int, seed: int = 0) -> float:
    random = np.random.default_rng([seed, tests, repeats, POPULATIONS.index(population)])
    shares, parent, child = np.array(population.kinds).T
    pairs = Pairs(range(tests), range(tests))

    def executed(means: np.ndarray) -> Scores:
        if population.graded:
            sums = random.beta(4 * means, 4 * (1 - means), (repeats, tests)).sum(axis=0)
        else:
            sums = random.binomial(repeats, means)
        return Scores(
            scored=array("q", [repeats]) * tests, errors=array("q", [0]) * tests, sums=array("d", sums.tolist())
        )

    held = 0
    for _ in range(trials):
        kinds = random.choice(len(shares), tests, p=shares)
        interval = paired_delta(Counter(pairs.outcomes(executed(parent[kinds]), executed(child[kinds])))).interval
        held += interval is not None and interval[0] <= population.delta <= interval[1]
    return held / trials


def table(trials: int) -> Iterator[tuple[Population, list[float]]]:
    for population in POPULATIONS:
        yield population, [coverage(population, tests, repeats, trials) for repeats in REPEATS for tests in SIZES]


def true_values(population: Rows, names: tuple[str, ...], draws: int = 50, rows: int = 100_000) -> np.ndarray:
    """For each statistic, its delta and the child's value."""
    random, found = np.random.default_rng(1), []
    for _ in range(draws):
        parent, child = population.draw(rows, random)
        found.append([[find_statistic(name).value(table) for table in (parent, child)] for name in names])
    before, after = np.mean(found, axis=0).T
    signs = [1 if find_statistic(name).direction == "higher" else -1 for name in names]
    return np.column_stack([(after - before) * signs, after])


def row_coverage(population: Rows, names: tuple[str, ...], truths: np.ndarray, rows: int, trials: int) -> np.ndarray:
    """Laid out as `truths`. A draw that gives a statistic no value shows no interval, and does not count."""
    random, statistics = np.random.default_rng([0, rows]), [find_statistic(name) for name in names]
    held = np.full((trials, len(names), 2), np.nan)
    for trial in range(trials):
        paired = Paired(*population.draw(rows, random))
        for index, statistic in enumerate(statistics):
            with suppress(Undefined):
                intervals = delta.paired_delta(statistic, paired).interval, run_interval(statistic, paired.child)
                low, high = np.transpose(intervals)
                held[trial, index] = (low <= truths[index]) & (truths[index] <= high)
    return np.nanmean(held, axis=0)


def print_tests(trials: int) -> float:
    columns = [f"{tests:,}" + (f" × {repeats}" if repeats > 1 else "") for repeats in REPEATS for tests in SIZES]
    lowest = 1.0
    print(f"| population | true delta | {' | '.join(columns)} |\n|---|{'---:|' * (len(columns) + 1)}")
    for population, row in table(trials):
        print(f"| {population.name} | {population.delta * 100:+.1f} | {' | '.join(f'{held:.1%}' for held in row)} |")
        lowest = min(lowest, *row)
    return lowest


def print_statistics(trials: int, large_trials: int) -> float:
    """Each cell has the coverage of the delta's interval, then that of a single run's."""
    lowest = 1.0
    print(f"| statistic | population | true delta | {' | '.join(f'{rows:,} rows' for rows in ROWS)} |")
    print(f"|---|---|{'---:|' * (len(ROWS) + 1)}")
    for population, names in STATISTICS:
        truths = true_values(population, names)
        held = np.array(
            [row_coverage(population, names, truths, rows, large_trials if rows > 1000 else trials) for rows in ROWS]
        )
        for index, name in enumerate(names):
            cells = " | ".join(f"{paired:.1%} / {single:.1%}" for paired, single in held[:, index])
            print(f"| {name} | {population.name} | {truths[index, 0]:+.3f} | {cells} |", flush=True)
        lowest = min(lowest, held.min())
    return lowest


def main() -> int:
    parser = argparse.ArgumentParser(description="The coverage of the 95%% intervals.")
    parser.add_argument("part", nargs="?", choices=("tests", "statistics"), help="by default, both")
    parser.add_argument("--trials", type=int, default=4000)
    parser.add_argument("--large-trials", type=int, default=1000, help=f"at {ROWS[-1]:,} rows")
    options, lowest = parser.parse_args(), 1.0
    if options.part != "statistics":
        lowest = print_tests(options.trials)
        print()
    if options.part != "tests":
        lowest = min(lowest, print_statistics(options.trials, options.large_trials))
        print()
    print(f"The lowest coverage is {lowest:.1%}; the floor is {FLOOR:.0%}.")
    return int(lowest < FLOOR)


if __name__ == "__main__":
    sys.exit(main())
