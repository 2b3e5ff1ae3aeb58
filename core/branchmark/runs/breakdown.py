"""A run's `BreakdownScores`, built while its results are read for the summary."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import compress
from typing import Any

from branchmark.model.metric import Parts
from branchmark.model.run import PartTally
from branchmark.model.scores import (
    OWN_CHECKS,
    OWN_NUMBER,
    BreakdownScores,
    Label,
    Readings,
    Scores,
    part_key,
    split_part_key,
)
from branchmark.stats import wilson

MAX_PARTS = 100  # of one metric. Where an object's keys are data, every test brings new ones.


class BreakdownBuilder:
    def __init__(self, tests: int, metrics: set[str]) -> None:
        self._breakdown, self._metrics = BreakdownScores(), metrics
        self._readings = list(self._breakdown.measures.values())
        self._scores: dict[str, tuple[Scores, Scores]] = defaultdict(lambda: (Scores.zeros(tests), Scores.zeros(tests)))
        self._labels: dict[Label, int] = {}
        self._failed_calls: list[int] = []
        self._parts: dict[str, dict[str, Readings]] = defaultdict(lambda: defaultdict(Readings))
        self._numbers: set[tuple[str, str]] = set()
        self.unjudged: Counter[str] = Counter()  # by metric: its results that are plain numbers, and have no verdict

    def add_result(self, index: int, metrics: list[dict[str, Any]], measures: Sequence[float | None]) -> None:
        for metric in metrics:
            rates, values = self._scores[metric["name"] if metric["name"] in self._metrics else OWN_CHECKS]
            rates.count(index, passed := metric.get("passed"))
            if passed is None and metric.get("error") is None:
                self.unjudged[metric["name"]] += 1
            values.count(index, metric.get("value"))
            if "parts" in metric and metric["name"] in self._metrics:
                self._add_parts(index, metric["name"], metric["parts"], metric.get("report_only", False))
        if not metrics:
            self._failed_calls.append(index)
        for readings, value in zip(self._readings, measures, strict=True):
            if value is not None:
                readings.tests.append(index)
                readings.values.append(value)

    def _add_parts(self, index: int, metric: str, parts: Parts, report_only: bool) -> None:
        own = self._parts[metric]
        for name, value in parts.items():
            own[name].tests.append(index)
            own[name].values.append(value)
            if type(value) is not bool and (report_only or not 0 <= value <= 1):
                self._numbers.add((metric, name))

    def add_test(self, label: Label) -> None:
        self._breakdown.label_of.append(self._labels.setdefault(label, len(self._labels)))

    def build(self) -> BreakdownScores:
        breakdown, timed = self._breakdown, self._breakdown.measures["latency"]
        for name, (rates, values) in self._scores.items():
            if name in self.unjudged:  # so its values from 0 to 1 are plain numbers too
                for index in compress(range(len(values)), values.scored):
                    self._add_parts(index, name, {OWN_NUMBER: values.sums[index] / values.scored[index]}, True)
                continue
            for index in self._failed_calls:
                rates.count(index, None)
                values.count(index, None)
            breakdown.rates[name] = rates
            if values != rates and name != OWN_CHECKS:
                breakdown.values[name] = values
        order = sorted(range(len(timed.values)), key=timed.values.__getitem__)
        breakdown.measures["latency"] = Readings(
            array("I", map(timed.tests.__getitem__, order)), array("d", map(timed.values.__getitem__, order))
        )
        breakdown.labels = list(self._labels)
        for metric, parts in self._parts.items():
            commonest = set(sorted(parts, key=lambda name: -len(parts[name].tests))[:MAX_PARTS])
            for name in filter(commonest.__contains__, parts):
                group = breakdown.numbers if (metric, name) in self._numbers else breakdown.parts
                group[part_key(metric, name)] = parts[name]
        return breakdown


def part_tallies(breakdown: BreakdownScores) -> dict[str, dict[str, PartTally]]:
    """By metric, then by part. As in a score, each test counts once, with the mean of its repeats."""
    tallies: dict[str, dict[str, PartTally]] = defaultdict(dict)
    for key, readings in (breakdown.parts | breakdown.numbers).items():
        scores = readings.by_test(len(breakdown.label_of))
        means = [total / scored for total, scored in zip(scores.sums, scores.scored, strict=True) if scored]
        mean = math.fsum(means) / len(means)
        interval = wilson(mean, len(means)) if key in breakdown.parts else None
        metric, name = split_part_key(key)
        tallies[metric][name] = PartTally(tests=len(means), mean=mean, interval=interval)
    return tallies
