"""An experiment that was trained elsewhere."""

from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue, field_validator, model_validator

from branchmark.model.base import Value

ExperimentType = Literal["supervised", "recommendation", "ranking", "forecast", "clustering", "anomaly", "association"]
Direction = Literal["higher", "lower"]
MAX_FOLDS = 10_000
MAX_NOTE = 2000
NOT_KEPT = "Its predictions were not kept."  # opens the note of a run that logged some in vain


class Recipe(Value):
    name: str
    version: int | str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given


class TrackedSettings(Value):
    data: str | None = None
    target: str | None = None
    recipe: Recipe | None = None
    algorithm: list[str] = Field(default_factory=list)
    features: list[str] | None = None
    """The fitted columns. None where they were not recorded."""
    feature_settings: dict[str, JsonValue] = Field(default_factory=dict)
    split: dict[str, JsonValue] = Field(default_factory=dict)
    parameters: dict[str, JsonValue] = Field(default_factory=dict)

    @field_validator("algorithm", mode="before")
    @classmethod
    def _one_learner(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @field_validator("split", mode="before")
    @classmethod
    def _from_strategy(cls, given: Any) -> Any:
        return {"strategy": given} if isinstance(given, str) else given


class Predicted(Value):
    """What is known of a revision's stored predictions without reading them."""

    digest: str
    gives_score: bool = False
    """Whether the score is their statistic, so that they are evidence for it."""


class Experiment(Value):
    """One revision of a tracked run."""

    type: ExperimentType = "supervised"
    metric: str | None = None
    direction: Direction | None = None
    """As given. The usual metric names need none."""
    score: float | None = None
    folds: list[float] = Field(default_factory=list, max_length=MAX_FOLDS)
    """The score of each fold, where the score is their mean."""
    holdout_score: float | None = None
    metrics: dict[str, float] = Field(default_factory=dict)
    """Secondary metrics: shown, never ranked."""
    settings: TrackedSettings = Field(default_factory=TrackedSettings)
    predicted: Predicted | None = None
    """Set by Branchmark, where it keeps predictions."""
    notes: list[Annotated[str, Field(max_length=MAX_NOTE)]] = Field(default_factory=list, max_length=20)
    """What was wrong with the folds or the predictions."""
