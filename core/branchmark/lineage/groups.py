"""Which runs are ranked together, and the best of each group."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from branchmark.lineage.compare import Side, Tracked
from branchmark.lineage.direction import direction_of
from branchmark.lineage.paired import ROUNDING
from branchmark.model.base import fingerprint
from branchmark.model.experiment import Direction
from branchmark.model.metric import ResolvedMetrics
from branchmark.model.scores import ANY_VARS


@dataclass(frozen=True, slots=True)
class RankedRun:
    """The fields of a succeeded run that choosing a group's best needs."""

    id: str
    score: float | None
    direction: Direction | None = "higher"
    group_key: int | None = None
    vars_key: int | None = None
    settings_key: int | None = None
    constraint: bool = False  # whether its hypothesis is a constraint
    parent_id: str | None = None
    parent_settings_key: int | None = None
    sweep_id: str | None = None


def tracked_group(side: Tracked) -> int | None:
    """Equal for comparable runs. None where the direction is not known."""
    experiment = side.experiment
    direction, settings = direction_of(experiment), experiment.settings
    if direction is None or experiment.metric is None:
        return None
    data = settings.data if experiment.type == "forecast" else None
    design = side.settings.identity("split")
    return fingerprint(experiment.type, settings.target, experiment.metric, direction, design, data)


def evaluation_group(side: Side) -> int | None:
    """Whole scores are ranked, so the selection tests must be identical as well as scored alike.

    The key is negative where the score says nothing of quality. Such runs are ranked nowhere.
    """
    if side.vector is None:
        return None
    tests = _in_any_order(side.vector.keys, side.vector.scorings)
    graded = side.snapshot.metrics.statistic or side.snapshot.metrics.score_by is not None
    key = fingerprint(side.snapshot.test_set.id, side.settings.identity("split"), graded, tests)
    return ~key if only_answered(side.snapshot.metrics) else key


def only_answered(metrics: ResolvedMetrics) -> bool:
    """Whether nothing but the metric `answered` decides the score. `versions` also has the tests' own checks."""
    counts = [(one.kind, not one.report_only or one.name == metrics.score_by) for one in metrics.definitions]
    of_checks = metrics.versions.keys() - dict(counts).keys()
    return {kind for kind, decides in counts if decides} | of_checks == {"answered"}


def sent_variables(side: Side) -> int | None:
    """A hash of the variables sent. It is not in the group's key, as a run that sends none can join any group."""
    if side.vector is None or ANY_VARS in side.vector.vars_keys:
        return None
    return fingerprint(_in_any_order(side.vector.keys, side.vector.vars_keys))


def groups_of(runs: Sequence[RankedRun]) -> list[list[RankedRun]]:
    """Each group keeps the runs' order. A run that sent no variables joins the latest group that it could be in."""
    ranked = [run for run in runs if run.group_key is not None and run.group_key >= 0 and run.score is not None]
    latest = {run.group_key: run.vars_key for run in ranked if run.vars_key is not None}
    groups = defaultdict(list)
    for run in ranked:
        groups[run.group_key, latest.get(run.group_key) if run.vars_key is None else run.vars_key].append(run)
    return list(groups.values())


def rebaselined(runs: Sequence[RankedRun]) -> set[str]:
    """Runs that cannot be best: parents of runs with a constraint hypothesis, and runs with their settings."""
    constraints = [run for run in runs if run.constraint]
    parents = {run.parent_id for run in constraints}
    settings = {run.parent_settings_key for run in constraints} - {None}
    return {run.id for run in runs if run.id in parents or run.settings_key in settings}


def group_best(runs: Sequence[RankedRun]) -> set[str]:
    """At most one for each group of two or more. `runs` are oldest first."""
    excluded = rebaselined(runs)
    winners = (best_of(run for run in group if run.id not in excluded) for group in groups_of(runs) if len(group) > 1)
    return {run.id for run in winners if run}


def sweep_best(runs: Sequence[RankedRun], stopped: Sequence[str | None] = ()) -> dict[str, int]:
    """The best of each sweep, with the number of runs that it was picked from.

    `stopped` has the sweep of each run that lost a race, which was tried too.
    """
    winners = {}
    for group in groups_of(runs):
        sweeps = defaultdict(list)
        for run in group:
            sweeps[run.sweep_id].append(run)
        for sweep_id, tried in sweeps.items():
            if sweep_id and (among := len(tried) + stopped.count(sweep_id)) > 1 and (best := best_of(tried)):
                winners[best.id] = among
    return winners


def best_of(runs: Iterable[RankedRun]) -> RankedRun | None:
    """A tie goes to the earliest: matching a run is not beating it."""
    best, top = None, -math.inf
    for run in runs:
        if run.score is not None:
            merit = -run.score if run.direction == "lower" else run.score
            if merit > top and not math.isclose(merit, top, rel_tol=ROUNDING):
                best, top = run, merit
    return best


def _in_any_order(keys: Sequence[int], others: Sequence[int]) -> str:
    """A hash of the pairs. As one number each, they take a quarter of the memory of tuples."""
    digest = hashlib.blake2b()
    for pair in sorted(key << 64 | other for key, other in zip(keys, others, strict=True)):
        digest.update(pair.to_bytes(16))
    return digest.hexdigest()
