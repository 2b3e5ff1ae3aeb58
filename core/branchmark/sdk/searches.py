"""`branchmark.log_search`: an Optuna study or a scikit-learn search, as a sweep under a parent."""

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from branchmark.actions.runs import get_run
from branchmark.actions.tracking import list_trials, log_experiments
from branchmark.connection import Connection, connection_of
from branchmark.errors import BadInput, BranchmarkError, validating
from branchmark.formats import shorten
from branchmark.lineage.direction import direction_of
from branchmark.model.base import MAX_NAME, fingerprint
from branchmark.model.experiment import Direction, Experiment, ExperimentType, TrackedSettings
from branchmark.model.logged import MAX_LOGGED, Logged
from branchmark.model.spec import GIT_COMMIT, Hypothesis
from branchmark.sdk.boosters import usual_names
from branchmark.sdk.git import git_commit
from branchmark.sdk.rescue import rescue
from branchmark.sdk.tracker import Tracker
from branchmark.sdk.trials import search_trials, study_trials


@dataclass(frozen=True)
class Sweep:
    runs: dict[int, str]
    """Each trial's run id, by the trial's number."""
    best: str | None
    """The id of the run with the best score."""


def log_search(
    search: Any,
    name: str | None = None,
    *,
    parent: str | Tracker | None = None,
    metric: str | None = None,
    direction: Direction | None = None,
    type: ExperimentType | None = None,
    hypothesis: str | Mapping[str, str] | Hypothesis | None = None,
    params: Mapping[str, Any] | None = None,
    tags: str | Iterable[str] = (),
    git: bool = True,
    workspace: str | None = None,
    server: str | None = None,
    server_key: str | None = None,
    **settings: Any,
) -> Sweep:
    """Logs each trial that has ended. The same call again adds only the new ones.

    `settings` are those that `track` takes, such as `data` and `split`. What neither they nor the search say is taken
    from the parent.
    """
    is_study = hasattr(search, "get_trials")
    if not (is_study or hasattr(search, "cv_results_")):
        raise BadInput(f"Give an Optuna study or a fitted scikit-learn search, and not {search.__class__.__name__}.")
    connection = connection_of(parent, workspace, server, server_key, create=True)
    if token := os.environ.get("BRANCHMARK_STEP_TOKEN"):
        connection = connection.in_step(token)
    inherited: Experiment | None = None
    if isinstance(parent, Tracker):
        inherited, parent = parent.entry, parent.id
    elif parent:
        found = connection.call(get_run, parent)
        # `latest` would be another run for each trial, but `production` names a revision too.
        parent, inherited = parent if parent.partition(":")[0] == "production" else found.run.id, found.experiment
    name, tags = shorten(name or _name_of(search, is_study), MAX_NAME - 10), [tags] if isinstance(tags, str) else tags
    measure = {"metric": metric, "direction": direction, "type": type or (inherited and inherited.type)}
    lineage = {"key": name, "name": name, "parent": parent, "hypothesis": hypothesis, "tags": list(tags)}
    with validating("log_search()"):
        shared = Tracker(connection, Logged.model_validate(measure | lineage | {"status": "running"}))
        shared.log(params=params, **settings)
        asked = (name, parent, measure, shared.entry.settings)
        shared.log(params={GIT_COMMIT: commit} if git and (commit := git_commit()) else None)
        shared.change(status="succeeded", settings=_shared(shared.entry.settings, inherited, is_study))
        origin, trials = (study_trials if is_study else search_trials)(search, shared.entry, inherited)
    sweep = f"{fingerprint(origin, asked):x}"
    entries = {
        number: trial.model_copy(update={"key": f"{sweep}/{number}", "name": f"{name} #{number}", "sweep": sweep})
        for number, trial in trials
    }
    return _store(connection, sweep, entries)


def _store(connection: Connection, sweep: str, entries: dict[int, Logged]) -> Sweep:
    """A trial that is stored already stays as it is, whatever the commit or the parent has become since."""
    if len(entries) > MAX_LOGGED:
        raise BadInput(f"The search has {len(entries):,} trials, and the limit is {MAX_LOGGED:,}.")
    unsent = list(entries.values())
    try:
        ids = connection.call(list_trials, sweep)
        unsent = [entry for entry in unsent if entry.key not in ids]
        receipts = connection.call(log_experiments, {str(entry.name): entry for entry in unsent})
    except BranchmarkError as error:
        warnings.warn(f"The search was not logged: {error} {rescue(unsent)}", stacklevel=3)
        return Sweep({}, None)
    ids |= {receipt.key: receipt.id for receipt in receipts}
    merits = {
        ids[entry.key]: -score if direction_of(entry) == "lower" else score
        for entry in entries.values()
        if (score := entry.experiment.score) is not None
    }
    runs = {number: ids[entry.key] for number, entry in entries.items()}
    return Sweep(runs, max(merits, key=merits.__getitem__, default=None))


def _name_of(search: Any, is_study: bool) -> str:
    if not is_study:
        return type(search).__name__
    return "trial" if search.study_name.startswith("no-name-") else str(search.study_name)


def _shared(stated: TrackedSettings, parent: Experiment | None, is_study: bool) -> dict[str, Any]:
    """A scikit-learn search knows its own learner and split. A study knows only the parameters that it chose."""
    before, own = parent.settings if parent else TrackedSettings(), stated.model_dump(exclude_defaults=True)
    if not is_study:
        return before.model_dump(include={"data", "target", "recipe"}) | own
    algorithm = stated.algorithm or before.algorithm
    # Another learner's parameters may share a name and mean something else.
    kept = before.parameters if before.algorithm in ([], algorithm) else {}
    parameters = {name: value for name, value in kept.items() if name != GIT_COMMIT}
    return before.model_dump() | own | {"parameters": usual_names(algorithm, parameters | stated.parameters)}
