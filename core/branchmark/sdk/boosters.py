"""The settings of XGBoost's and LightGBM's own boosters, which lack scikit-learn's interface."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from branchmark.model.plain import plain

# Each parameter has one name here, that of the library's scikit-learn class, so a respelling never reads as a change.
_ALIASES = {
    "XGBoost": {
        "learning_rate": "eta",
        "n_estimators": "num_boost_round",
        "random_state": "seed",
        "reg_alpha": "alpha",
        "reg_lambda": "lambda",
        "gamma": "min_split_loss",
    },
    "LightGBM": {
        "boosting_type": "boosting boost",
        "colsample_bytree": "feature_fraction sub_feature",
        "learning_rate": "eta shrinkage_rate",
        "min_child_samples": "min_data_in_leaf min_data_per_leaf min_data min_samples_leaf",
        "min_child_weight": "min_sum_hessian_in_leaf min_sum_hessian min_hessian",
        "min_split_gain": "min_gain_to_split",
        "n_estimators": "num_iterations num_boost_round num_rounds num_round num_trees",
        "num_leaves": "max_leaves",
        "random_state": "seed random_seed",
        "reg_alpha": "lambda_l1",
        "reg_lambda": "lambda_l2 lambda",
        "subsample": "bagging_fraction sub_row",
        "subsample_freq": "bagging_freq",
    },
}
# They change how a fit is carried out, or follow from the other parameters.
_NO_SETTING = {"verbose", "verbosity", "n_jobs", "nthread", "num_threads", "num_trees", "updater", "updater_seq"}
_NO_SETTING |= {"debug_synchronize", "max_cached_hist_node", "max_row_perbatch", "disable_default_eval_metric"}


def describe_booster(model: Any) -> dict[str, Any] | None:
    """As tracked settings, or None for any other model."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(model).__mro__ if kind.__name__ == "Booster"}
    if "xgboost" in libraries:
        algorithm, parameters, columns = "XGBoost", _xgboost_parameters(model), model.feature_names
    elif "lightgbm" in libraries:
        algorithm, parameters, columns = "LightGBM", model.params, model.feature_name()
        columns = None if all(re.fullmatch(r"Column_\d+", name) for name in columns) else columns
    else:
        return None
    kept = {
        name: plain(value) for name, value in usual_names([algorithm], parameters).items() if name not in _NO_SETTING
    }
    return {"algorithm": [algorithm], "parameters": kept, "feature_settings": {}} | (
        {"features": list(columns)} if columns else {}
    )


def usual_names(algorithm: list[str], parameters: Mapping[str, Any]) -> dict[str, Any]:
    aliases = _ALIASES.get(algorithm[0], {}) if len(algorithm) == 1 else {}
    names = {alias: name for name, spellings in aliases.items() for alias in spellings.split()}
    return {names.get(name, name): value for name, value in parameters.items()}


def _xgboost_parameters(booster: Any) -> dict[str, Any]:
    learner = json.loads(booster.save_config())["learner"]
    texts = dict(_grouped([learner["gradient_booster"], learner["objective"]])) | learner["learner_train_param"]
    parameters = {name: _parsed(text) for name, text in (texts | {"seed": learner["generic_param"]["seed"]}).items()}
    # Where training stopped early, the number of rounds is an outcome: another seed would seem to have changed it.
    stopped_early = booster.attr("best_iteration") is not None
    return parameters | ({"early_stopping": True} if stopped_early else {"n_estimators": booster.num_boosted_rounds()})


def _grouped(config: Any) -> Iterator[tuple[str, str]]:
    """The parameters are in groups named `..._param`, at several depths."""
    if isinstance(config, list):
        for part in config:
            yield from _grouped(part)
    elif isinstance(config, dict):
        for name, part in config.items():
            yield from part.items() if name.endswith("_param") else _grouped(part)


def _parsed(text: str) -> Any:
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        return float(f"{float(text):.7g}")  # XGBoost holds 0.1 as the single-precision 0.100000001
    return text
