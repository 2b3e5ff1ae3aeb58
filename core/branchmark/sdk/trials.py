"""Reading the trials of an Optuna study or of a scikit-learn search, as what each changes in a shared entry."""

import math
from datetime import datetime
from typing import Any

from branchmark.errors import BadInput
from branchmark.lineage.direction import direction_of, usual_direction
from branchmark.model.artifacts import MAX_STEP
from branchmark.model.base import fingerprint
from branchmark.model.experiment import Direction, Experiment
from branchmark.model.logged import Logged
from branchmark.model.plain import plain
from branchmark.sdk.boosters import usual_names
from branchmark.sdk.estimators import candidate_of, describe_estimator
from branchmark.sdk.outcome import Search, read_search, scored_by, sign_of

Trial = tuple[int, Logged]  # with its number

_ENDINGS = {
    "COMPLETE": {},
    "PRUNED": {"status": "cancelled", "reason": "The study pruned this trial."},
    "FAIL": {"status": "failed", "reason": "The trial raised an error, or returned NaN."},
}


def study_trials(study: Any, shared: Logged, inherited: Experiment | None) -> tuple[int, list[Trial]]:
    """What tells the study from others of its name, and the trials that have ended."""
    trials = study.get_trials(deepcopy=False)
    objective, measure = _objective(study, shared, inherited)
    names = study.metric_names or [f"objective {place}" for place in range(len(study.directions))]
    found = []
    for trial in (trial for trial in trials if trial.state.name in _ENDINGS):
        numbers = {name: value for name, value in _attributes(trial).items() if type(value) in (int, float)}
        fields = measure | _ENDINGS[trial.state.name] | {"metrics": numbers}
        if trial.state.name == "COMPLETE":
            others = {name: value for name, value in zip(names, trial.values, strict=True) if name != names[objective]}
            fields |= {"score": _folds(trial, trial.values[objective]), "metrics": numbers | others}
        if reported := {step: value for step, value in trial.intermediate_values.items() if step <= MAX_STEP}:
            fields["curves"] = {"reported": {"steps": list(reported), "values": list(reported.values())}}
        parameters = shared.settings.parameters | usual_names(shared.settings.algorithm, trial.params)
        fields |= {"started_at": _zoned(trial.datetime_start), "finished_at": _zoned(trial.datetime_complete)}
        found.append((trial.number, _changed(shared, {"parameters": parameters}, fields)))
    return fingerprint(study.study_name, str(trials[0].datetime_start) if trials else ""), found


def search_trials(search: Any, shared: Logged, inherited: Experiment | None) -> tuple[int, list[Trial]]:
    """What tells the search from others, and its candidates. One that halving dropped is cancelled."""
    results, last_rows = search.cv_results_, {}
    for row, parameters in enumerate(results["params"]):  # halving has a row for each round that a candidate is in
        tried = {name: value for name, value in parameters.items() if name != getattr(search, "resource", None)}
        last_rows[repr(sorted(tried.items())) if "iter" in results else str(row)] = row
    found = []
    for number, row in enumerate(last_rows.values()):
        model = candidate_of(search, results["params"][row])
        settings = describe_estimator(model)
        settings["parameters"] = shared.settings.parameters | settings["parameters"]
        if not hasattr(model, "steps") and hasattr(search, "feature_names_in_"):
            settings["features"] = [str(name) for name in search.feature_names_in_]
        stated = {name: value for name in ("algorithm", "features") if (value := getattr(shared.settings, name))}
        found.append((number, _candidate(search, row, _changed(shared, settings | stated, {}), inherited)))
    outcomes = [entry.model_dump(mode="json", include={"settings", "metric", "score"}) for _, entry in found]
    return fingerprint(outcomes), found


def _attributes(trial: Any) -> dict[str, Any]:
    return {str(name): plain(value) for name, value in trial.user_attrs.items()}


def _candidate(search: Any, row: int, entry: Logged, inherited: Experiment | None) -> Logged:
    results, read = search.cv_results_, read_search(search, row)
    assert read
    measure = {} if entry.metric else _measure_of(read, inherited)
    entry = _changed(entry, {}, measure)
    if direction_of(entry) is None:
        entry = _changed(entry, {}, {"direction": "higher"})
    if list(read.folds) == [""]:  # a scorer of the script's own is what the script calls it
        if direction_of(entry) == "lower":
            raise BadInput(f"A scorer's higher value is better, unlike {entry.metric}'s. Call it neg_{entry.metric}.")
        read = Search({str(entry.metric): read.folds[""]}, read.split)
    if not any(scorer and sign_of(scorer, str(entry.metric)) for scorer in read.folds):
        raise BadInput(f"The search was scored by {', '.join(read.folds)}, and not by {entry.metric}.")
    others = {
        name: math.fsum(folds) / len(folds)
        for name, folds in read.folds.items()
        if not sign_of(name, str(entry.metric))
    }
    entry = scored_by(entry, read)
    split = entry.settings.split
    fields: dict[str, Any] = {"metrics": others | {"fit_seconds": float(results["mean_fit_time"][row])}}
    if "iter" in results and search.resource == "n_samples":  # its folds are not those of all the rows
        split = split | {"n_samples": int(max(results["n_resources"]))}
    if entry.score is None:
        fields |= {"status": "failed", "reason": "A fit or its scoring failed."}
    elif "iter" in results and (round_ := results["iter"][row]) < max(results["iter"]):
        fields |= {"status": "cancelled", "reason": f"Halving dropped it after round {round_ + 1}."}
    return _changed(entry, {"split": split}, fields)


def _measure_of(read: Search, inherited: Experiment | None) -> dict[str, Any]:
    """The parent's metric where the search measured it, and else the one that the search chose by."""
    if inherited and inherited.metric and any(name and sign_of(name, inherited.metric) for name in read.folds):
        return {"metric": inherited.metric, "direction": inherited.direction}
    if not (chosen := next(iter(read.folds))):
        raise BadInput("The search has a scorer of its own. Name what it measures with metric=.")
    return {"metric": chosen}


def _objective(study: Any, shared: Logged, inherited: Experiment | None) -> tuple[int, dict[str, Any]]:
    """Which of the study's values is the score, and its metric and direction."""
    names = study.metric_names or []
    parents = inherited.metric if inherited else None
    if not (metric := shared.metric or (parents if parents in names or not names else names[0])):
        raise BadInput("Name what the study's objective measures, with metric= or study.set_metric_names().")
    objective = names.index(metric) if metric in names else 0
    direction: Direction = "higher" if study.directions[objective].name == "MAXIMIZE" else "lower"
    known = shared.direction or (
        direction_of(inherited) if inherited and metric == parents else usual_direction(metric)
    )
    if known not in (None, direction):
        aim = study.directions[objective].name.lower()
        raise BadInput(f"The study {aim}s its objective, but a {known} {metric} is better. Name it with metric=.")
    return objective, {"metric": metric, "direction": None if usual_direction(metric) == direction else direction}


def _folds(trial: Any, score: float) -> float | list[float]:
    """Those of `trial.set_user_attr("folds", scores)`, where the trial's value is their mean."""
    folds = _attributes(trial).get("folds")
    if not (isinstance(folds, list) and folds and all(type(fold) in (int, float) for fold in folds)):
        return score
    return folds if math.isclose(math.fsum(folds) / len(folds), score, rel_tol=1e-6) else score


def _changed(entry: Logged, settings: dict[str, Any], fields: dict[str, Any]) -> Logged:
    given = entry.model_dump(exclude_unset=True)
    return Logged.model_validate(given | fields | {"settings": given.get("settings", {}) | settings})


def _zoned(moment: datetime | None) -> datetime | None:
    """Optuna's times are local."""
    return moment and moment.astimezone()
