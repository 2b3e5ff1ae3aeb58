"""Converting MLflow's runs and logged models to tracked experiments."""

import math
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Any, Self

from pydantic import Field, JsonValue, model_validator

from branchmark.formats import shorten
from branchmark.model.artifacts import MAX_STEP, Points
from branchmark.model.base import MAX_NAME, Name, Value
from branchmark.model.experiment import Direction, ExperimentType
from branchmark.model.logged import Logged
from branchmark.model.run import Stage
from branchmark.runs.curves import Extent
from branchmark.store.tables.runs import Run
from branchmark.tracking.mlflow import Mlflow, MlflowRun
from branchmark.tracking.mlflow_scores import NO_DATASET, Scored

STATUSES = {"FINISHED": "succeeded", "FAILED": "failed", "KILLED": "cancelled"}
_LITERALS: dict[str, JsonValue] = {"None": None, "True": True, "False": False}
_LATEST_TIME = 10**13  # milliseconds


class Adoption(Value):
    metric: Name
    """The metric that runs are selected on."""
    dataset: str | None = None
    """Needed where MLflow has that metric for several."""
    holdout_metric: Name | None = None
    """With `holdout_dataset`, by default the same metric."""
    holdout_dataset: str | None = None
    direction: Direction | None = None
    type: ExperimentType = "supervised"
    experiments: list[str] = []
    """Names or ids. By default, all."""
    target: Name | None = None
    """By default each experiment's name, so that only the runs of one experiment are ranked together."""
    nested: bool = False
    """Also take runs inside other runs, such as folds and trials. Registered ones are always taken."""
    registry: bool = True
    curves: bool = True
    """Also take each metric that was logged with steps, which costs a request for each in each run."""
    aliases: dict[str, Stage] = Field({}, description="Stages for the registry's aliases, beside the usual ones.")
    replace_production: bool | None = None
    """Whether MLflow's version may replace one that was put in production here. None leaves that to be asked."""

    @model_validator(mode="after")
    def _two_metrics(self) -> Self:
        if len(self.wanted) > 1 and self.wanted[0] == self.wanted[1]:
            raise ValueError("the held-out metric or its dataset must differ from the one that selects")
        return self

    @property
    def wanted(self) -> list[tuple[str, str | None]]:
        """The metric and dataset of the score, and then those of the held-out score, if there is one."""
        held_out = self.holdout_metric or (self.holdout_dataset and self.metric)
        return [(self.metric, self.dataset), *([(held_out, self.holdout_dataset)] if held_out else [])]


def key_of(run_id: str, model_id: str = "") -> str:
    return f"mlflow:{run_id}:{model_id}" if model_id else f"mlflow:{run_id}"


def is_nested(run: MlflowRun) -> bool:
    """MLflow's parent run holds folds or trials. It is not what a run was derived from."""
    return any(tag.key == "mlflow.parentRunId" for tag in run.data.tags)


def as_logged(scored: Scored, experiment: str, url: str, asked: Adoption) -> Logged:
    run = scored.run
    info, tags = run.info, {tag.key: tag.value for tag in run.data.tags}
    name = as_name(info.run_name or tags.get("mlflow.runName", "")) or info.run_id
    score, holdout_score, *_ = *(finite(scored.score(*wanted)) for wanted in asked.wanted), None
    params = [*run.data.params, *scored.model_params]
    parameters = {param.key: _parse_parameter(param.value) for param in sorted(params, key=lambda param: param.key)}
    if commit := tags.get("mlflow.source.git.commit"):
        parameters["git_commit"] = commit[:12]
    fields: dict[str, Any] = {
        "key": key_of(info.run_id, scored.model_id),
        "name": as_name(f"{name} · {scored.model_name}") if scored.model_name else name,
        "status": STATUSES[info.status],
        "type": asked.type,
        "metric": asked.metric,
        "direction": asked.direction,
        "score": score,
        "holdout_score": holdout_score,
        "metrics": _secondary_metrics(scored, asked),
        "tags": [tag for tag in ("mlflow", as_name(experiment)) if tag],
        "url": url,
        "started_at": _time(info.start_time),
        "finished_at": _time(info.end_time),
        "settings": {
            "data": _datasets(run),
            "target": asked.target or experiment,
            "algorithm": tags.get("estimator_name"),
            "split": {"dataset": asked.dataset} if asked.dataset else {},
            "parameters": parameters,
        },
    }
    return Logged.model_validate(fields)


def new_curves(
    server: Mlflow, run: MlflowRun, stored: Mapping[str, Extent], held_out: Collection[str]
) -> dict[str, Points]:
    """Each costs a request, so one that is `stored` up to its last step is not read again."""
    several_datasets = sum(not one.is_training for one in run.datasets) > 1
    curves = {}
    for metric in run.data.metrics:
        name = as_name(metric.key)
        is_stored = name in stored and stored[name].last_step >= metric.step
        if metric.step <= 0 or not name or is_stored or metric.key in held_out:
            continue
        history = sorted(server.history(run.info.run_id, metric.key), key=lambda point: point.timestamp)
        points = [(point.step, finite(point.value)) for point in history if 0 <= point.step <= MAX_STEP]
        values = dict(points)
        # MLflow does not keep which dataset a run's value was for, and one curve would mix them.
        if len(values) > 1 and not (several_datasets and len(set(points)) > len(values)):
            curves[name] = Points(steps=list(values), values=list(values.values()))
    return curves


def would_only_unscore(entry: Logged, scored: Scored, stored: Run | None) -> bool:
    """Whether adopting again would only erase a stored run's score or metric, as it lacks the metric now asked for."""
    if stored is None or entry.experiment.score is not None or stored.status != entry.status:
        return False
    # The stored score was another dataset's, or another model's.
    mistaken = entry.metric in scored.unclear or (scored.model_name is not None and entry.metric not in scored.scores)
    return stored.metric != entry.metric or (stored.score is not None and not mistaken)


def _secondary_metrics(scored: Scored, asked: Adoption) -> dict[str, float | None]:
    return {
        key if len(values) == 1 or dataset == NO_DATASET else f"{key} ({dataset})": finite(value)
        for key, values in scored.scores.items()
        for dataset, value in values.items()
        if (key, dataset) not in asked.wanted and (key, None) not in asked.wanted
    }


def finite(value: float | None) -> float | None:
    """MLflow's databases store infinity as the largest float."""
    return value if value is not None and abs(value) < 1e308 else None


def _parse_parameter(text: str) -> JsonValue:
    """MLflow keeps every parameter as text. One is read as a number only if that loses nothing, so 007 stays text."""
    if text in _LITERALS:
        return _LITERALS[text]
    for kind in (int, float):
        try:
            number = kind(text)
        except ValueError:
            continue
        if str(number) == text and abs(number) < 2**63 and math.isfinite(number):
            return number
    return text


def _datasets(run: MlflowRun) -> str | None:
    training = [one for one in run.datasets if one.is_training]
    names = {f"{one.name} ({one.digest})" for one in training or run.datasets}
    return " + ".join(sorted(names)) or None


def as_name(text: str) -> str:
    return shorten("".join(character if character.isprintable() else " " for character in text), MAX_NAME)


def _time(milliseconds: int | None) -> datetime | None:
    return (
        datetime.fromtimestamp(milliseconds / 1000, UTC) if milliseconds and 0 < milliseconds < _LATEST_TIME else None
    )
