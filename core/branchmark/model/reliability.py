"""pass@k and pass^k: the chance that at least one, or every one, of k tries of a test passes."""

import math
import re
from typing import NamedTuple

from branchmark.errors import BadInput

RepeatCounts = list[tuple[int, int, int]]  # repeats that passed, repeats that failed, and the tests that had those

_NAME = re.compile(r"pass(?:([@^])|_(at|all)_)(k|\d{1,4})")


class PassK(NamedTuple):
    k: int
    every: bool  # pass^k, and not pass@k

    @property
    def name(self) -> str:
        return f"pass{'^' if self.every else '@'}{self.k}"

    def of(self, passed: int, failed: int) -> float | None:
        """The unbiased estimate from one test's verdicts. None where it has fewer than k."""
        if not (draws := math.comb(passed + failed, self.k)):
            return None
        return (math.comb(passed, self.k) if self.every else draws - math.comb(failed, self.k)) / draws


def pass_k_named(name: str | None, repeats: int = 1) -> PassK | None:
    """`pass@3`, `pass^3`, `pass_at_3` or `pass_all_3`. The letter k stands for all the repeats."""
    if not (found := _NAME.fullmatch(name or "")):
        return None
    return PassK(repeats if found[3] == "k" else int(found[3]), found[1] == "^" or found[2] == "all")


def checked_name(name: str, repeats: int) -> str:
    """The name that a run with this many repeats keeps, in which k is a number."""
    if repeats == 1:
        raise BadInput(f"The run cannot be scored by {name}, as it has no repeats. Give it some (--repeats 4).")
    if (rule := pass_k_named(name, repeats)) is None or not 1 <= rule.k <= repeats:
        raise BadInput(f"The run cannot be scored by {name}: with {repeats} repeats, k goes from 1 to {repeats}.")
    return rule.name


def tries_of(name: str | None) -> int:
    """How many of a test's repeats decide one draw of the score that has this name."""
    return rule.k if (rule := pass_k_named(name)) else 1


def pass_k_curve(counts: RepeatCounts, *, every: bool) -> list[float]:
    """From k = 1. Each mean is over the tests that have k verdicts."""
    curve = []
    for k in range(1, max((passed + failed for passed, failed, _ in counts), default=0) + 1):
        values = ((PassK(k, every).of(passed, failed), tests) for passed, failed, tests in counts)
        known = [(value, tests) for value, tests in values if value is not None]
        curve.append(math.fsum(value * tests for value, tests in known) / sum(tests for _, tests in known))
    return curve


def score_name(metric: str | None) -> str:
    """What an evaluation's score is called, given what it is scored by."""
    return "Pass rate" if metric is None else metric if pass_k_named(metric) else f"Mean {metric}"
