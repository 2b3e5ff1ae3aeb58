"""A plan: a parent, the changes to make to it, and a hypothesis."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from branchmark.model.base import Name, Value
from branchmark.model.experiment import Direction, Experiment, ExperimentType, TrackedSettings
from branchmark.model.run import Kind
from branchmark.model.spec import Hypothesis, RunSpec

_ABOUT_THE_RUN = ("name", "parent", "hypothesis", "tags", "grid")
_MERGED = ("feature_settings", "split", "parameters")


class TrackedChanges(TrackedSettings):
    """What is not given is inherited. `parameters`, `split` and `feature_settings` merge key by key."""

    type: ExperimentType = "supervised"
    metric: Name | None = None
    direction: Direction | None = None

    def applied_to(self, base: Experiment) -> Experiment:
        """The experiment to train, which has no scores yet."""
        given = {name: getattr(self, name) for name in self.model_fields_set}
        given |= {name: getattr(base.settings, name) | getattr(self, name) for name in _MERGED}
        metric = given.pop("metric", base.metric)
        return Experiment(
            type=given.pop("type", base.type),
            metric=metric,
            direction=given.pop("direction", base.direction if metric == base.metric else None),
            settings=base.settings.model_copy(update=given),
        )


class PlanDraft(Value):
    """Has `evaluation` or `tracked`. With neither, it repeats its parent."""

    name: Name | None = None
    parent: Name | None = None
    """A run's id or name, `latest`, `latest:TAG` or `production`."""
    hypothesis: Hypothesis | None = None
    tags: list[Name] = Field([], max_length=50)
    evaluation: RunSpec | None = None
    """The changes, for a run that Branchmark executes."""
    grid: dict[str, list[JsonValue]] = {}
    """For an evaluation: the values of some settings. Each combination becomes a run."""
    tracked: TrackedChanges | None = None
    """The changes, for a run that a training script picks up."""

    @model_validator(mode="before")
    @classmethod
    def _move_run_fields_up(cls, given: Any) -> Any:
        """A run spec can name a parent and so on too. Each is kept once, at the top."""
        spec = given.get("evaluation") if isinstance(given, dict) else None
        if isinstance(spec, RunSpec):
            spec = spec.model_dump(exclude_unset=True)
        if not isinstance(spec, dict):
            return given
        inner = {key: spec[key] for key in _ABOUT_THE_RUN if spec.get(key) and not given.get(key)}
        return given | inner | {"evaluation": {key: item for key, item in spec.items() if key not in _ABOUT_THE_RUN}}

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.evaluation is not None and self.tracked is not None:
            raise ValueError("a plan has `evaluation` or `tracked`, not both")
        return self

    @property
    def stated_kind(self) -> Kind | None:
        return "tracked" if self.tracked else "evaluation" if self.evaluation else None


class Plan(PlanDraft):
    """As stored. The file's name is its id."""

    source: Literal["plan", "clone"] = "plan"
    """`clone` where it came from Edit settings."""
    created_by: str = ""
    created_at: datetime | None = None
    inherited_evaluation: RunSpec | None = None
    inherited_tracked: Experiment | None = None
    """The parent's settings, which stand in for it if it is deleted before the launch."""

    @model_validator(mode="after")
    def _has_kind(self) -> Self:
        if self.stated_kind is None:
            raise ValueError("a stored plan needs `evaluation` or `tracked`; write {} where nothing changes")
        if self.grid and self.tracked:
            raise ValueError("only an evaluation's plan can have a `grid`")
        return self

    @property
    def kind(self) -> Kind:
        return self.stated_kind or "evaluation"
