"""The metric kind that passes on some of several checks."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import Field

from branchmark.errors import BadInput, validating
from branchmark.metrics.base import OUTPUT, Case, Metric, Need, Score, quoted
from branchmark.metrics.kinds import build, with_field
from branchmark.metrics.kinds.structure import JsonObject
from branchmark.model.base import Value
from branchmark.model.metric import MetricDef


class _Part(NamedTuple):
    name: str
    metric: Metric
    weight: float


class _Weight(Value):
    weight: float = Field(gt=0, le=1e9)


class Weighted(Metric):
    """Enough of several checks pass.

    Its value is the share of the weight whose checks pass. One that is itself `weighted` counts with its value.
    """

    kind: ClassVar = "weighted"
    title: ClassVar = "Enough of several checks"
    graded: ClassVar = True
    checks: JsonObject = Field(min_length=1)
    """By name, such as `{"short": {"kind": "length", "at_most": 80, "weight": 2}}`. A weight is 1 by default. Judges
    and Python functions cannot be among them."""
    threshold: float = Field(0.5, gt=0, le=1)
    """The lowest share that passes."""

    @cached_property
    def _parts(self) -> list[_Part]:
        return [_part(name, given) for name, given in dict(self.checks).items()]

    @property
    def needs(self) -> Sequence[Need]:
        return list(dict.fromkeys(need for part in self._parts for need in with_field(part.metric).needs)) or [OUTPUT]

    def pinned(self) -> Self:
        for part in self._parts:
            part.metric.pinned()
        return self

    def identity(self, helpers: Any) -> object:
        parts = [(each.kind, each.version, each.whole_identity(helpers), weight) for _, each, weight in self._parts]
        return parts, self.threshold

    async def score(self, case: Case) -> Score:
        earned, total, failed = 0.0, 0.0, []
        for name, metric, weight in self._parts:
            score = await with_field(metric).score(case)
            earned += weight * ((score.value if isinstance(metric, Weighted) else score.passed) or 0)
            total += weight
            failed += [] if score.passed else [f"{name}: {score.reason}"]
        share = earned / total
        said = f"It earns {share:.1%}, and {self.threshold:.1%} passes."
        return Score(share >= self.threshold, share, " ".join([said, *failed]))

    def summary(self) -> str:
        return f"Checks with {self.threshold:.0%} of the weight pass, among {quoted(*self.checks)}."


def _part(name: str, given: Any) -> _Part:
    with validating(f"The check {name!r}"):
        fields = dict(given) if isinstance(given, dict) else {}
        weight = _Weight(weight=fields.pop("weight", 1)).weight
        definition = MetricDef.model_validate(fields | {"name": name})
    if options := sorted(definition.model_dump(exclude_defaults=True).keys() - {"name", "kind", "config"}):
        raise BadInput(f"The check {name!r} cannot have `{options[0]}`. Give that to the weighted metric.")
    metric = build(definition)
    if metric.slow or metric.kind == "label":
        raise BadInput(f"The check {name!r} is of the kind {metric.kind}, which cannot be weighted.")
    return _Part(name, metric, weight)
