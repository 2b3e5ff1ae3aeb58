"""The tests that two runs share, and the delta over them.

Most tests have the same few outcomes, so the statistics work on counts of distinct outcomes.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Self, TypeVar

from branchmark.model.edge import Edge, Tone
from branchmark.model.scores import ANY_VARS, Scores, Vector
from branchmark.stats import bonett_price, mean_of

ROUNDING = 1e-12  # a difference this small comes from the order of a sum

T = TypeVar("T")
Entry = tuple[int, int, float]  # a test's, as in `Scores`
Outcome = tuple[int, int, float, int, int, float]  # a test's entry in the parent's `Scores`, then in the child's
Outcomes = Mapping[Outcome, int]


@dataclass(frozen=True, slots=True)
class Pairs:
    """The index of each shared test in the parent and in the child, in the child's order. A range is a whole run."""

    old: Sequence[int]
    new: Sequence[int]

    def __len__(self) -> int:
        return len(self.new)

    def where(self, kept: Iterable[bool]) -> Self:
        flags = list(kept)
        return type(self)(list(compress(self.old, flags)), list(compress(self.new, flags)))

    def both(self, parent: Sequence[T], child: Sequence[T]) -> Iterator[tuple[T, T]]:
        return zip(picked(parent, self.old), picked(child, self.new), strict=True)

    def outcomes(self, parent: Scores, child: Scores) -> Iterator[Outcome]:
        before = picked(parent.scored, self.old), picked(parent.errors, self.old), picked(parent.sums, self.old)
        after = picked(child.scored, self.new), picked(child.errors, self.new), picked(child.sums, self.new)
        return zip(*before, *after, strict=True)


def picked(column: Sequence[T], indices: Sequence[int]) -> Iterable[T]:
    return column if isinstance(indices, range) else map(column.__getitem__, indices)


def pair(parent: Vector, child: Vector) -> Pairs:
    if parent.keys == child.keys:
        pairs = Pairs(range(len(parent)), range(len(child)))
        if parent.vars_keys == child.vars_keys:
            return pairs
    else:
        index = dict(zip(parent.keys, range(len(parent)), strict=True))
        new = list(compress(range(len(child)), map(index.__contains__, child.keys)))
        pairs = Pairs(list(map(index.__getitem__, picked(child.keys, new))), new)
    sent = pairs.both(parent.vars_keys, child.vars_keys)
    return pairs.where(before == after or ANY_VARS in (before, after) for before, after in sent)


def as_edited(old: Entry, new: Entry) -> Outcome:
    """An edited test can count as broken, but never as fixed: the edit may be all that made it pass."""
    (old_scored, _, old_sum), (scored, errors, total) = old, new
    return *old, scored, errors, min(total, scored * old_sum / old_scored) if old_scored else total


def gains_of(outcomes: Outcomes) -> Counter[float]:
    """The differences of the tests that both runs scored."""
    gains: Counter[float] = Counter()
    for (old_scored, _, old_sum, new_scored, _, new_sum), tests in outcomes.items():
        if old_scored and new_scored:
            gains[new_sum / new_scored - old_sum / old_scored] += tests
    return gains


def paired_delta(outcomes: Outcomes, tries: int = 1) -> Edge:
    """The mean of the per-test differences, with its 95% interval. `tries` is the k of a pass@k or pass^k."""
    errors = sum((old + new) * tests for (_, old, _, _, new, _), tests in outcomes.items())
    gains = gains_of(outcomes)
    if not gains:
        return Edge(reason="Errors left no shared test that both runs scored.", incomplete=errors)
    delta = _rounded(mean_of(gains))
    low, high = bonett_price(gains)
    # The sign must survive counting every error for the child, and counting every one against it.
    extremes = (_delta_with_errors_as(outcomes, for_child, tries) for for_child in (0, 1))
    sign_holds = not errors or all(tone_of(extreme) == tone_of(delta) for extreme in extremes)
    return Edge(
        comparable=True,
        delta=delta,
        interval=(low, high),
        evidence="rows",
        tone=tone_of(delta) if sign_holds else "neutral",
        within_noise=low <= 0 <= high,
        incomplete=0 if sign_holds else errors,
        shared=gains.total(),
        fixed=sum(tests for gain, tests in gains.items() if gain > ROUNDING),
        broken=sum(tests for gain, tests in gains.items() if gain < -ROUNDING),
    )


def tone_of(delta: float) -> Tone:
    return "better" if delta > 0 else "worse" if delta < 0 else "neutral"


def _delta_with_errors_as(outcomes: Outcomes, for_child: int, tries: int) -> float:
    score = partial(_score_with_errors_as, tries)
    gains = (
        (score(*outcome[3:], for_child) - score(*outcome[:3], 1 - for_child)) * tests
        for outcome, tests in outcomes.items()
    )
    return _rounded(math.fsum(gains) / sum(outcomes.values()))


def _score_with_errors_as(tries: int, scored: int, errors: int, total: float, error_score: int) -> float:
    """Each draw of `tries` repeats that holds an error gets `error_score`."""
    if not scored:
        return error_score
    clean = math.comb(scored, tries) / math.comb(scored + errors, tries)
    return clean * total / scored + (1 - clean) * error_score


def _rounded(value: float) -> float:
    return 0.0 if abs(value) < ROUNDING else value
