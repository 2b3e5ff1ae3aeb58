"""How often the delta's 95% interval holds the true delta: a seeded simulation.

    python benchmarks/coverage.py [--trials 4000]

Each trial draws new tests from a population whose true delta is known, executes a parent and a child on them, and
hands the scores to the product's own delta rule. The exit status is 1 if any coverage is below 92%.
"""

import argparse
import sys
from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from branchmark.lineage.paired import Pairs, paired_delta
from branchmark.model.scores import Scores

FLOOR = 0.92
SIZES = (20, 100, 1000)
REPEATS = (1, 3)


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


def main() -> int:
    parser = argparse.ArgumentParser(description="The coverage of the delta's 95%% interval.")
    parser.add_argument("--trials", type=int, default=4000)
    columns = [f"{tests:,}" + (f" × {repeats}" if repeats > 1 else "") for repeats in REPEATS for tests in SIZES]
    trials, lowest = parser.parse_args().trials, 1.0
    print(f"| population | true delta | {' | '.join(columns)} |\n|---|{'---:|' * (len(columns) + 1)}")
    for population, row in table(trials):
        print(f"| {population.name} | {population.delta * 100:+.1f} | {' | '.join(f'{held:.1%}' for held in row)} |")
        lowest = min(lowest, *row)
    print(f"\nThe lowest coverage is {lowest:.1%}, of {trials:,} trials each; the floor is {FLOOR:.0%}.")
    return int(lowest < FLOOR)


if __name__ == "__main__":
    sys.exit(main())
