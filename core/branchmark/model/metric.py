"""A metric as it is configured, and what it says about one result."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import JsonValue, model_validator

from branchmark.model.base import Name, Value
from branchmark.model.reliability import PassK, pass_k_named

Scope = Literal["single_turn", "multi_turn", "both"]
MetricsSource = Literal["custom", "test_set", "behavior"]
Verdict = Literal["pass", "fail", "error"]
# A score's named values, such as whether each field matched. A report-only metric's floats are plain numbers, of any
# size and with no direction. All others are shares: 0..1, and 1 is best.
Parts = dict[str, bool | float]
MAX_NUMBER = 1e100  # of a plain number, so that sums of its squares stay finite
LABEL = "label"  # the kind of metric that reads a class
JSON_FIELDS = "json_fields"  # the kind whose parts are the fields of an answer


class MetricDef(Value):
    """A metric kind with its fields filled in. In a file, the kind's fields may stand beside `kind`."""

    name: Name
    kind: str
    config: dict[str, JsonValue] = {}
    scope: Scope = "both"
    report_only: bool = False
    """Shown and compared, but no part of a verdict."""

    @model_validator(mode="before")
    @classmethod
    def _gather_config(cls, given: Any) -> Any:
        if not isinstance(given, dict) or "config" in given:
            return given
        own = {key: value for key, value in given.items() if key in cls.model_fields}
        return {"name": given.get("kind"), **own, "config": {key: given[key] for key in given if key not in own}}


class ResolvedMetrics(Value):
    """The metrics of one run, as they were when it was created. A test's own checks are scored besides."""

    source: MetricsSource
    definitions: list[MetricDef]
    by_behavior: dict[str, list[str]] = {}
    """Where the source is `behavior`: the names of each behavior's metrics."""
    score_by: str | None = None
    """The graded metric whose mean is the run's score, in place of the pass rate, or a statistic's name."""
    by_statistic: bool = False
    """Whether `score_by` is a statistic of the classes that the `label` metric read."""
    over_repeats: bool = False
    """Whether `score_by` is pass@k or pass^k."""
    classes: list[str] = []
    """Where a `label` metric applies: those that the tests expect."""
    other_classes: dict[str, list[str]] = {}
    """The same for each further `label` metric that reads another field, by its name."""
    ids: dict[str, str] = {}
    """The id of each stored metric by name, so that a child finds it after a rename."""
    versions: dict[str, int] = {}
    """The version of each kind that scored the run, those of the tests' own checks included."""

    @property
    def statistic(self) -> str | None:
        return self.score_by if self.by_statistic else None

    @property
    def pass_k(self) -> PassK | None:
        return pass_k_named(self.score_by) if self.over_repeats else None

    @property
    def aggregate(self) -> str | None:
        """The name of the score, where that is no mean of the results' own scores."""
        return self.score_by if self.by_statistic or self.over_repeats else None

    @property
    def label_metric(self) -> str | None:
        """The name of the metric whose classes are the run's predictions."""
        return next((definition.name for definition in self.definitions if definition.kind == LABEL), None)

    @property
    def label_fields(self) -> dict[str, str | None]:
        """The field that each `label` metric reads, by its name."""
        labels = (definition for definition in self.definitions if definition.kind == LABEL)
        return {label.name: str(label.config.get("field") or "") or None for label in labels}

    @property
    def scoring_metric(self) -> str | None:
        """The name of the metric whose value is each result's score."""
        return self.label_metric if self.by_statistic else None if self.over_repeats else self.score_by

    def version_of(self, kind: str) -> int | None:
        """None where the run did not use the kind."""
        return self.versions.get(kind) if self.versions else 1


@dataclass(slots=True)
class MetricResult:
    """Either `passed` and `value`, or `error`. A report-only metric's plain number, or its parts, have no `passed`."""

    name: str
    passed: bool | None = None
    value: float | None = None  # 0..1, and 1 is best
    reason: str = ""
    error: str | None = None
    report_only: bool = False
    label: str | None = None  # the class that the answer names, for a `label` metric
    parts: Parts | None = None

    @property
    def fell_short(self) -> bool:
        """It failed, or could not be computed."""
        return self.passed is False or self.error is not None


def verdict_of(metrics: Iterable[MetricResult]) -> Verdict:
    """`fail` if any computed metric fails, else `error` if one could not be completed, else `pass`."""
    verdict: Verdict | None = None
    for metric in metrics:
        if metric.report_only:
            continue
        if metric.passed is False:
            return "fail"
        verdict = "error" if metric.error is not None else verdict or "pass"
    return verdict or "error"
