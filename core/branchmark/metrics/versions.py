"""A metric kind has a version. Runs that differ only in that are compared by scoring the older one's outputs again."""

from collections.abc import Iterable
from typing import Any

from branchmark.metrics.base import model_identity
from branchmark.metrics.kinds import build, kind_named
from branchmark.model.metric import MetricDef, ResolvedMetrics
from branchmark.model.spec import Snapshot

# For a kind and a version: the fields that the version changed by itself, with the values that they had before.
FORMER_VALUES: dict[tuple[str, int], dict[str, Any]] = {
    ("contains", 2): {"whole_words": False},
    ("python", 2): {"values_hash": None},
}


def current_versions(kinds: Iterable[str]) -> dict[str, int]:
    return {name: kind.version for name in sorted(set(kinds)) if (kind := kind_named(name))}


def is_outdated(metrics: ResolvedMetrics) -> bool:
    """Whether today's kinds may give other verdicts than the run's did."""
    today = current_versions(metrics.versions)
    return not metrics.versions or any(metrics.versions[kind] < version for kind, version in today.items())


def older_kinds(metrics: ResolvedMetrics, other: ResolvedMetrics) -> list[str]:
    """The kinds of which `metrics` has a lower version than `other`."""
    return [kind for kind, version in other.versions.items() if (metrics.version_of(kind) or version) < version]


def former_values(kind: str, since: int) -> dict[str, Any]:
    """What the version `since` had in the fields that later versions changed."""
    newest_first = sorted(FORMER_VALUES.items(), reverse=True)
    later = (fields for (name, version), fields in newest_first if name == kind and version > since)
    return {field: value for fields in later for field, value in fields.items()}


def differ_only_by_version(older: Snapshot, newer: Snapshot) -> bool:
    return bool(older_kinds(older.metrics, newer.metrics)) and _defined_alike(older, newer)


def same_metrics(first: Snapshot, second: Snapshot) -> bool:
    """Whether a test that both runs hold is scored alike in them."""
    same_versions = not (older_kinds(first.metrics, second.metrics) or older_kinds(second.metrics, first.metrics))
    return same_versions and _defined_alike(first, second)


def _defined_alike(older: Snapshot, newer: Snapshot) -> bool:
    def identity(definition: MetricDef, run: Snapshot) -> object:
        return (
            definition.kind,
            build(definition).whole_identity(run.helpers),
            definition.name == run.metrics.scoring_metric,
        )

    def with_former_values(definition: MetricDef) -> MetricDef:
        former = former_values(definition.kind, older.metrics.version_of(definition.kind) or 1)
        changed = definition.kind in older_kinds(older.metrics, newer.metrics)
        return definition.model_copy(update={"config": definition.config | former}) if changed else definition

    def alike(behavior: str | None) -> bool:
        olds = [identity(definition, older) for definition in _deciding(older.metrics, behavior)]
        news = [
            (identity(new, newer), identity(with_former_values(new), newer))
            for new in _deciding(newer.metrics, behavior)
        ]
        kept = all(any(old in forms for forms in news) for old in olds)
        return kept and all(now in olds or formerly in olds for now, formerly in news)

    behaviors = [set(run.metrics.by_behavior) for run in (older, newer) if run.metrics.source == "behavior"]
    shared: Iterable[str | None] = set.intersection(*behaviors) if behaviors else [None]
    same_statistic = older.metrics.aggregate == newer.metrics.aggregate
    return same_statistic and _simulated_user(older) == _simulated_user(newer) and all(map(alike, shared))


def _deciding(metrics: ResolvedMetrics, behavior: str | None) -> list[MetricDef]:
    names = metrics.by_behavior.get(behavior or "")
    own = (definition for definition in metrics.definitions if names is None or definition.name in names)
    return [definition for definition in own if not definition.report_only or definition.name == metrics.scoring_metric]


def _simulated_user(run: Snapshot) -> object:
    user = run.simulated_user
    return user and model_identity(user.endpoint, user.model, run.helpers)
