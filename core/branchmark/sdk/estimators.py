"""Reading and setting the settings of anything with scikit-learn's interface, without importing scikit-learn."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from pydantic import JsonValue

from branchmark.errors import BadInput
from branchmark.model.address import secret_fields
from branchmark.model.plain import plain
from branchmark.sdk.boosters import describe_booster

# They change how a fit is carried out, not its outcome.
_NO_SETTING = {"verbose", "verbosity", "n_jobs", "memory", "copy", "copy_X", "copy_x", "verbose_feature_names_out"}


def describe_estimator(model: Any) -> dict[str, Any]:
    """As tracked settings. A pipeline's last step is the learner, and the steps before it make the features."""
    if booster := describe_booster(model):
        return booster
    model = _chosen(model)
    learner = _learner(model)
    members = [type(_learner(part)).__name__ for _, part in getattr(learner, "estimators", None) or ()]
    settings: dict[str, Any] = {
        "algorithm": members or [type(learner).__name__],
        "parameters": {"ensemble": type(learner).__name__} if members else {},
        "feature_settings": {},
    }
    for group, name, _, value in _settings(model):
        settings[group][name] = _shown(value)
    if (columns := _fitted_columns(model)) is not None:
        settings["features"] = columns
    return settings


def configure_estimator(model: Any, planned: Mapping[str, Mapping[str, JsonValue]]) -> None:
    """Sets each planned value, by its group and name, that the model has and that JSON can stand for."""
    _chosen(model)
    changes = {}
    for group, name, path, value in _settings(model):
        wanted = planned[group].get(name, shown := _shown(value))
        if wanted != shown and _is_data(value):
            changes[path] = tuple(wanted) if isinstance(value, tuple) and isinstance(wanted, list) else wanted
    model.set_params(**changes)


def describe_splitter(splitter: Any) -> dict[str, Any]:
    """A cross-validator, such as `KFold(5)`, by the arguments that it was made with."""
    names = [name for name in inspect.signature(type(splitter)).parameters if hasattr(splitter, name)]
    given = {name: getattr(splitter, name) for name in names} | getattr(splitter, "cvargs", {})
    return {"strategy": type(splitter).__name__, **given}


def candidate_of(search: Any, parameters: Mapping[str, Any]) -> Any:
    from sklearn.base import clone

    return clone(search.estimator).set_params(**clone(parameters, safe=False))


def _chosen(model: Any) -> Any:
    if not _is_estimator(model):
        raise BadInput(
            f"{type(model).__name__} has no get_params(). Give `algorithm=` and `params=`, and scores by keyword."
        )
    if hasattr(model, "best_params_") and not hasattr(model, "best_estimator_"):  # with refit=False
        return candidate_of(model, model.best_params_)
    return getattr(model, "best_estimator_", model)  # a search stands for the model that it chose


def _learner(model: Any) -> Any:
    while hasattr(model, "steps"):
        model = model.steps[-1][1]
    return model


def _settings(model: Any) -> Iterator[tuple[str, str, str, Any]]:
    """Each one's group, its name here, its name for `set_params`, and its value."""
    last, inner = "", model
    while hasattr(inner, "steps"):
        step, inner = inner.steps[-1]
        last += f"{step}__"
    for path, value in model.get_params(deep=True).items():
        word = path.rpartition("__")[2]
        if word == "transformers":  # each has an entry of its own, but for its columns
            value = {part[0]: _columns(part[2]) for part in value}
        elif word in _NO_SETTING or word in ("steps", "estimators", "transformer_list") or last.startswith(f"{path}__"):
            continue
        if any(secret_fields({word: _shown(value)})) and word != "transformers":  # a hosted model's key
            continue
        if path.startswith(last):
            yield "parameters", path.removeprefix(last), path, value
        else:
            yield "feature_settings", path, path, value


def _columns(chosen: Any) -> Any:
    """Those that a `make_column_selector` picks are told by its arguments."""
    return vars(chosen) if type(chosen).__name__ == "make_column_selector" else chosen


def _fitted_columns(model: Any) -> list[str] | None:
    given = getattr(model, "feature_names_in_", None)
    if given is not None and len(getattr(model, "steps", ())) > 1:
        with suppress(AttributeError, ValueError):  # not every transformer can name what it makes
            return [str(name) for name in model[:-1].get_feature_names_out()]
    return None if given is None else [str(name) for name in given]


def _shown(value: Any) -> JsonValue:
    return type(value).__name__ if _is_estimator(value) else plain(value)


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def _is_data(value: Any) -> bool:
    return value is None or isinstance(value, bool | int | float | str | list | tuple) or hasattr(value, "tolist")
