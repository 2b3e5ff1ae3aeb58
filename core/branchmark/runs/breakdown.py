"""A run's `BreakdownScores`, built while its results are read for the summary."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from branchmark.model.scores import OWN_CHECKS, BreakdownScores, Label, Readings, Scores


class BreakdownBuilder:
    def __init__(self, tests: int, metrics: set[str]) -> None:
        self._breakdown, self._metrics = BreakdownScores(), metrics
        self._readings = list(self._breakdown.measures.values())
        self._scores: dict[str, tuple[Scores, Scores]] = defaultdict(lambda: (Scores.zeros(tests), Scores.zeros(tests)))
        self._labels: dict[Label, int] = {}
        self._failed_calls: list[int] = []

    def add_result(self, index: int, metrics: list[dict[str, Any]], measures: Sequence[float | None]) -> None:
        for metric in metrics:
            rates, values = self._scores[metric["name"] if metric["name"] in self._metrics else OWN_CHECKS]
            rates.count(index, metric.get("passed"))
            values.count(index, metric.get("value"))
        if not metrics:
            self._failed_calls.append(index)
        for readings, value in zip(self._readings, measures, strict=True):
            if value is not None:
                readings.tests.append(index)
                readings.values.append(value)

    def add_test(self, label: Label) -> None:
        self._breakdown.label_of.append(self._labels.setdefault(label, len(self._labels)))

    def build(self) -> BreakdownScores:
        breakdown, timed = self._breakdown, self._breakdown.measures["latency"]
        for name, (rates, values) in self._scores.items():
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
        return breakdown
