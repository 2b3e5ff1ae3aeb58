"""The experiment in progress, as a training script sees it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from branchmark.connection import Connection
from branchmark.errors import BadInput, validating
from branchmark.lineage.levers import changes_of, label_of
from branchmark.model.experiment import Experiment, TrackedSettings
from branchmark.model.logged import Logged
from branchmark.model.plain import plain
from branchmark.model.plan import TrackedChanges
from branchmark.sdk.estimators import configure_estimator, describe_estimator, describe_splitter
from branchmark.sdk.outcome import Outcome
from branchmark.sdk.recorder import Recorder

M = TypeVar("M")
SETTINGS = tuple(name for name in TrackedSettings.model_fields if name != "parameters")
_MERGED = ("parameters", "feature_settings")


class Tracker:
    """It records only what the script states or takes from the plan, so the tree never shows a change not made."""

    def __init__(
        self,
        connection: Connection,
        entry: Logged,
        planned: Experiment | None = None,
        changes: TrackedChanges | None = None,
    ) -> None:
        self.id = ""
        self.entry, self._connection = entry, connection
        self.on_settings: Callable[[], object] = lambda: None
        self.recorder = Recorder()
        self._planned, self._changes = planned, changes or TrackedChanges()
        self._params: dict[str, Any] = {}
        self._stated: dict[str, Any] = entry.settings.model_dump(exclude_unset=True)
        self._from_model: dict[str, Any] = {}
        self._outcome = Outcome()

    def __deepcopy__(self, memo: object) -> "Tracker":
        """scikit-learn's `clone` copies a model's callbacks, and theirs is still this run."""
        return self

    @property
    def params(self) -> dict[str, Any]:
        """The `params` given so far, with the plan's values in their place."""
        if self._planned:
            planned = self._planned.settings.parameters
            taken = {
                name: _like(self._params.get(name), planned[name])
                for name in (*self._params, *self._changes.parameters)
                if name in planned and (name not in self._params or plain(self._params[name]) != planned[name])
            }
            if taken:
                self.log(params=taken)
        return dict(self._params)

    def setting(self, name: str, default: Any = None) -> Any:
        """The plan's `data`, `target`, `features`, `algorithm`, `metric` and so on, or else `default`. Records it."""
        if name not in (*SETTINGS, "metric"):
            raise BadInput(f"There is no setting {name!r}. Choose from {', '.join(SETTINGS)} and metric.")
        self.log(**{name: default})
        planned = _read(self._planned, name) if self._planned else None
        if not planned or (default is not None and planned == _read(self.entry, name)):
            return default
        self.log(**{name: planned})
        return planned[0] if name == "algorithm" and isinstance(default, str) and len(planned) == 1 else planned

    def configure(self, model: M) -> M:
        """Gives an estimator or a pipeline the plan's parameters, if there is a plan, and returns it."""
        if self._planned:
            wanted = self._planned.settings
            # Another learner's parameters may share a name and mean something else.
            learner = self._stated.get("algorithm") or describe_estimator(model)["algorithm"]
            inherits = not self._changes.algorithm and wanted.algorithm in ([], learner, [learner])
            parameters = wanted.parameters if inherits else self._changes.parameters
            configure_estimator(model, {"parameters": parameters, "feature_settings": wanted.feature_settings})
        self.log(model)
        return model

    def log(
        self,
        model: Any = None,
        *,
        score: Any = None,
        predictions: Any = None,
        holdout_score: Any = None,
        metrics: Mapping[str, Any] | None = None,
        params: Mapping[str, Any] | None = None,
        metric: str | None = None,
        step: Any = None,
        **settings: Any,
    ) -> None:
        """Adds to what is known. `model` is an estimator, and `settings` are those that `track` takes.

        `score` is one number, or one for each fold. `predictions` is a table whose index holds the rows' ids, with the
        columns `truth` and `prediction`, and optionally `group`, `holdout` and any to slice by. With `step`, each of
        `metrics` is a point of its curve.
        """
        self._require_running("log")
        if step is not None:
            self.recorder.add(step, metrics)
            metrics = None
            if not settings and all(one is None for one in (model, score, predictions, holdout_score, params, metric)):
                return  # a training loop pays for no more than this
        if unknown := sorted(settings.keys() - set(SETTINGS)):
            raise BadInput(f"log() takes no {unknown[0]!r}. Use metrics={{...}} or params={{...}} for it.")
        given = {name: _setting(name, value) for name, value in settings.items() if value is not None}
        stated = _merged(self._stated, given | {"parameters": dict(params or {})})
        from_model = self._from_model if model is None else describe_estimator(model)
        fields: dict[str, Any] = {
            # The script's names for its learner and columns win, but a parameter is what the model really has.
            "settings": _merged(stated, from_model) | {name: stated[name] for name in stated if name not in _MERGED},
            "metrics": self.entry.metrics | {name: _number(value, name) for name, value in (metrics or {}).items()},
        }
        if metric not in (None, self.entry.metric):
            fields |= {"metric": metric, "direction": self._direction_for(metric)}
        if score is not None:
            fields |= {"score": _numbers(score), "folds": [], "notes": []}
        if holdout_score is not None:
            fields["holdout_score"] = _number(holdout_score, "holdout_score")
        before = self.entry.settings, self.entry.metric
        self.change(**fields)
        self._stated, self._from_model = stated, from_model
        self._params |= params or {}
        self._outcome.add(self.entry, model, predictions, scored=score is not None)
        # Training may follow, and the process may not outlive it.
        if score is None and (self.entry.settings, self.entry.metric) != before:
            self.on_settings()

    def attach(self, file: Any, name: str | None = None) -> None:
        """Keeps a path's file, bytes, a data frame, or a matplotlib, Plotly or PIL figure. A failure is a warning."""
        self._require_running("attach")
        self.recorder.attach(file, name)

    def change(self, **fields: Any) -> None:
        with validating(self.entry.name or self.entry.key):
            self.entry = Logged.model_validate(self.entry.model_dump(exclude_unset=True) | fields)

    def end(self, **fields: Any) -> None:
        last = {name: value for name, value in self.recorder.last_values().items() if name != self.entry.metric}
        self.change(**fields, metrics=last | self.entry.metrics)
        self.entry = self._outcome.added_to(self.entry)

    def unmet(self) -> str | None:
        """The plan's changes that the script did not make."""
        done = self.entry.experiment
        missed = changes_of(done, self._changes.applied_to(done))
        return label_of(missed) if missed else None

    def _require_running(self, method: str) -> None:
        if self.entry.status != "running":
            raise BadInput(f"This run has ended. Call {method}() inside its `with` block.")

    def _direction_for(self, metric: str | None) -> str | None:
        if self._planned and self._planned.metric == metric:
            return self._planned.direction
        return None if self.entry.metric else self.entry.direction


def _read(experiment: Experiment, name: str) -> Any:
    return experiment.metric if name == "metric" else experiment.settings.model_dump()[name]


def _merged(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    return first | second | {name: {**first.get(name, {}), **second.get(name, {})} for name in _MERGED}


def _like(own: Any, planned: Any) -> Any:
    return tuple(planned) if isinstance(own, tuple) and isinstance(planned, list) else planned


def _setting(name: str, value: Any) -> Any:
    if name == "split" and hasattr(value, "get_n_splits"):
        return describe_splitter(value)
    if name == "split" and isinstance(value, Iterator | list | tuple):  # all that `cv.split(X)` gives would look alike
        raise BadInput("`split` is the cross-validator or a name, such as '5-fold', and not the folds themselves.")
    if name == "features" and isinstance(value, Iterable) and not isinstance(value, str):
        return [str(column) for column in getattr(value, "columns", value)]
    if name in ("data", "target") and hasattr(value, "shape"):
        raise BadInput(f"`{name}` is a name, such as 'churn_2025', and not the values themselves.")
    return value


def _numbers(score: Any) -> float | list[float]:
    folds = plain(score)
    return [_number(fold, "score") for fold in folds] if isinstance(folds, list) and folds else _number(score, "score")


def _number(value: Any, name: str) -> float:
    number = plain(value)
    if isinstance(number, list) and len(number) == 1:
        number = number[0]
    if isinstance(number, list):
        raise BadInput(f"{name} must be one number, but {len(number)} were given. Log their mean.")
    try:
        return float("nan" if number is None else str(number))
    except ValueError:
        raise BadInput(f"{name} must be a number, not {type(value).__name__}.") from None
