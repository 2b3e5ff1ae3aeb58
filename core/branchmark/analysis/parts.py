"""The named parts of a metric's scores, such as the fields of a JSON answer, between two runs."""

import math
from array import array
from collections.abc import Iterator, Mapping
from operator import add, sub

from branchmark.lineage.paired import Pairs
from branchmark.model.base import Value
from branchmark.model.scores import OWN_NUMBER, BreakdownScores, Readings, Scores, part_key, split_part_key
from branchmark.stats import Interval


class NumberShift(Value):
    """The mean of a plain number, such as a count of steps. More of it is neither better nor worse."""

    name: str
    before: float
    after: float
    shared: int
    delta: float
    interval: Interval | None
    """The paired t interval, from two tests on."""


def shared_parts(
    names: Mapping[str, str], parent: Mapping[str, Readings], child: Mapping[str, Readings]
) -> Iterator[tuple[str, str, Readings, Readings]]:
    """The metric's name in the child, the part's, and both runs' readings. `names` gives the parent's for a metric."""
    for key, after in child.items():
        metric, part = split_part_key(key)
        if metric in names and (before := parent.get(part_key(names[metric], part))):
            yield metric, part, before, after


def shared_numbers(
    names: Mapping[str, str], parent: BreakdownScores, child: BreakdownScores
) -> Iterator[tuple[str, str, Scores, Scores]]:
    """As `shared_parts`. A count that is 0 or 1 in every test of one run is among that run's shares."""
    for metric, part, olds, news in shared_parts(names, parent.numbers, child.numbers):
        yield metric, part, olds.by_test(len(parent.label_of)), news.by_test(len(child.label_of))
    for metric, former in names.items():
        sides = ((parent, former), (child, metric))
        plain = [run.numbers.get(part_key(name, OWN_NUMBER)) for run, name in sides]
        before, after = (
            own.by_test(len(run.label_of)) if own else run.values.get(name) or run.rates.get(name)
            for own, (run, name) in zip(plain, sides, strict=True)
        )
        if plain.count(None) == 1 and before and after:
            yield metric, OWN_NUMBER, before, after


def part_scores(readings: Readings, run: Scores) -> Scores:
    """A repeat without the part counts as an error, so that leaving a part out on hard tests never looks a gain."""
    scores = readings.by_test(len(run))
    scores.errors = array("I", map(sub, map(add, run.scored, run.errors), scores.scored))
    return scores


def number_shift(name: str, pairs: Pairs, before: Scores, after: Scores) -> NumberShift | None:
    from branchmark.evidence.intervals import fold_interval  # NumPy

    outcomes = pairs.outcomes(before, after)
    means = [(was / old, now / new) for old, _, was, new, _, now in outcomes if old and new]
    if not means:
        return None
    start, end = (math.fsum(side) / len(means) for side in zip(*means, strict=True))
    interval = fold_interval([now - was for was, now in means], 0)
    return NumberShift(name=name, before=start, after=end, shared=len(means), delta=end - start, interval=interval)
