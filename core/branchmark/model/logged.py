"""What a training script, a log file or another tracker says about one experiment."""

import math
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, Field, StringConstraints, field_validator, model_validator

from branchmark.model.artifacts import Curves
from branchmark.model.base import Name
from branchmark.model.experiment import Experiment
from branchmark.model.plain import plain
from branchmark.model.spec import Hypothesis

# A log is one transaction, and a running run is interrupted if it cannot store its results for a minute.
MAX_LOGGED = 20_000
MAX_PACKED = 190 * 2**20  # characters, so that a request can hold them
PLAN_ID = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$"
PlanId = Annotated[str, StringConstraints(pattern=PLAN_ID)]
WebLink = Annotated[str, StringConstraints(pattern=r"^https?://[^\s\x00-\x1f]+$", max_length=2000)]
Time = Annotated[AwareDatetime, Field(gt=datetime(1900, 1, 1, tzinfo=UTC), lt=datetime(9999, 1, 1, tzinfo=UTC))]
_OF_EXPERIMENT = tuple(Experiment.model_fields)


class Logged(Experiment):
    """One line of a log."""

    key: Name
    """Logging under the same key again updates this run."""
    name: Name | None = None
    """By default, the key."""
    status: Literal["running", "succeeded", "failed", "cancelled"] = "succeeded"
    reason: str | None = Field(None, max_length=2000)
    """Why it failed."""
    metric: Name | None = None
    parent: Name | None = None
    """A tracked run's key, or a run's id or name, `latest`, `latest:TAG` or `production`."""
    hypothesis: Hypothesis | None = None
    plan: PlanId | None = None
    """The plan that this run carries out. It gives the parent and the hypothesis."""
    tags: list[Name] = Field(default_factory=list, max_length=50)
    sweep: Name | None = None
    """Runs that name the same one are the trials of one search."""
    curves: Curves = Field(default_factory=dict, repr=False)
    """Points to add, by the name of their curve."""
    url: WebLink | None = None
    """The run's page in another tool."""
    started_at: Time | None = None
    finished_at: Time | None = None
    predictions: dict[str, list[Any]] | list[dict[str, Any]] | None = None
    """Columns or rows with `id`, `truth` and `prediction`, and optionally `group`, `holdout` and slices."""
    packed_predictions: str | None = Field(None, max_length=MAX_PACKED, repr=False)
    """The same, as Branchmark's own clients send them."""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        """A table that is saved as JSON Lines has a null in each cell that a row does not use."""
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given

    @model_validator(mode="before")
    @classmethod
    def _score_of_folds(cls, given: Any) -> Any:
        """Several numbers are the folds' scores, and their mean is the score."""
        if not isinstance(given, dict):
            return given
        if isinstance(given.get("score"), list):
            given = given | {"score": None, "folds": given["score"]}
        folds = given.get("folds")
        if not (isinstance(folds, list) and folds):
            return given
        if not all(fold is None or type(fold) in (int, float) for fold in folds):
            raise ValueError("the folds' scores must be numbers")
        if bad := [number for number, fold in enumerate(folds, 1) if fold is None or not abs(fold) < 1e100]:
            note = f"The score of fold {bad[0]} is NaN or infinity, so the folds give no score."
            return given | {"folds": [], "notes": [note]}
        mean, score = math.fsum(folds) / len(folds), given.get("score")
        if score is not None and not (type(score) in (int, float) and math.isclose(score, mean, rel_tol=1e-9)):
            raise ValueError("`score` is not the mean of `folds`. Give the folds' scores as `score`")
        return given | {"score": mean, "folds": folds if len(folds) > 1 else []}

    @field_validator("predictions", mode="before")
    @classmethod
    def _no_file(cls, given: Any) -> Any:
        if isinstance(given, str):
            raise ValueError("only `branchmark log` reads a file. Give the columns or the rows themselves")
        return given

    @field_validator("key", "name", "parent", mode="before")
    @classmethod
    def _numbered(cls, given: Any) -> Any:
        if type(given) is float and given.is_integer():  # pandas widens a column of numbers that has a gap
            given = int(given)
        return str(given) if type(given) is int else given

    @field_validator("score", "holdout_score", mode="before")
    @classmethod
    def _finite_score(cls, given: Any) -> Any:
        if isinstance(given, bool):
            raise ValueError("must be a number")
        return None if isinstance(given, float) and not math.isfinite(given) else given

    @field_validator("metrics", mode="before")
    @classmethod
    def _finite_metrics(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: number for name, value in given.items() if (number := cls._finite_score(value)) is not None}

    @field_validator("settings", mode="before")
    @classmethod
    def _plain_settings(cls, given: Any) -> Any:
        return (
            {key: plain(item) for key, item in given.items() if item is not None} if isinstance(given, dict) else given
        )

    @model_validator(mode="after")
    def _score_is_named(self) -> "Logged":
        if self.metric is None and (self.score is not None or self.holdout_score is not None):
            raise ValueError("a score needs `metric`, the name of what it measures")
        return self

    @property
    def experiment(self) -> Experiment:
        """Only a run that succeeded has scores."""
        fields = {name: getattr(self, name) for name in _OF_EXPERIMENT}
        if self.status != "succeeded":
            fields |= {"score": None, "folds": [], "holdout_score": None, "predicted": None}
        return Experiment(**fields)
