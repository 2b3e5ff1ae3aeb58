"""With a parent, a run spec inherits whatever it does not give."""

from typing import Any

from sqlmodel import Session

from branchmark.model.metric import ResolvedMetrics
from branchmark.model.spec import GIT_COMMIT, RunSpec, Snapshot
from branchmark.model.tools import tool_name
from branchmark.store.tables.endpoints import Endpoint
from branchmark.store.tables.metrics import StoredMetric
from branchmark.store.tables.testsets import TestSet

# These describe one run. Were tags inherited, a child of `latest:main` would become the next `latest:main`.
OWN = frozenset({"name", "tags", "parent", "hypothesis", "inherit", "reuse", "max_cost", "stop_early"})
_METRIC_CHOICE = ("metrics_source", "metrics", "behavior_metrics")
TARGETS = ("endpoint", "output_column", "transcript_column")  # a run has one of these
MERGED = ("params", "settings")


def inherit(given: RunSpec, parent: RunSpec | None) -> RunSpec:
    """The whole spec."""
    own: dict[str, Any] = {name: getattr(given, name) for name in given.model_fields_set}
    inherited = {name: value for name, value in parent if name not in OWN} if parent and given.inherit else {}
    if any(map(own.get, TARGETS)):
        inherited = {name: value for name, value in inherited.items() if name not in TARGETS}
    if own.get("endpoint"):
        inherited.pop("logged", None)
    other_source = own.get("metrics_source") not in (None, inherited.get("metrics_source"))
    if other_source or own.keys() & {"metrics", "behavior_metrics"}:
        inherited = {name: value for name, value in inherited.items() if name not in _METRIC_CHOICE}
    if "tools" in own and inherited:  # a tool that is taken away takes its result along
        offered = set(map(tool_name, own["tools"]))
        inherited["tool_results"] = {name: kept for name, kept in inherited["tool_results"].items() if name in offered}
        inherited["max_steps"] = inherited["max_steps"] if offered else None
    whole = inherited | own
    for name in MERGED:
        merged = inherited.get(name, {}) | own.get(name, {})
        whole[name] = {key: value for key, value in merged.items() if value is not None}
    whole["helpers"] = inherited.get("helpers", {}) | own.get("helpers", {})
    return RunSpec.model_construct(**whole)


def as_of_today(session: Session, spec: RunSpec, snapshot: Snapshot) -> RunSpec:
    """A past run's spec, with today's names for what was renamed. A metric that was deleted is given whole.

    It has no git commit: only the process that executes a run knows which one is true.
    """
    changes: dict[str, Any] = {"settings": {key: value for key, value in spec.settings.items() if key != GIT_COMMIT}}
    if test_set := session.get(TestSet, snapshot.test_set.id):
        changes["tests"] = test_set.name
    if snapshot.endpoint and snapshot.endpoint.id and (endpoint := session.get(Endpoint, snapshot.endpoint.id)):
        changes["endpoint"] = endpoint.name
    definitions = {definition.name: definition for definition in snapshot.metrics.definitions}
    ids = snapshot.metrics.ids
    names = {name: row.name for name, metric_id in ids.items() if (row := session.get(StoredMetric, metric_id))}
    changes["metrics"] = [
        names.get(metric) or definitions.get(metric, metric) if isinstance(metric, str) and metric in ids else metric
        for metric in spec.metrics
    ]
    changes["score_by"] = names.get(spec.score_by or "", spec.score_by)
    return spec.model_copy(update=changes)


def whole_metrics(resolved: ResolvedMetrics) -> dict[str, Any]:
    """The fields of a run spec that come to these metrics, whatever a workspace stores."""
    named = {definition.name: definition for definition in resolved.definitions}
    by_behavior = {behavior: [named[name] for name in names] for behavior, names in resolved.by_behavior.items()}
    custom = resolved.source != "behavior"
    return {
        "metrics_source": "custom" if custom else "behavior",
        "metrics": resolved.definitions if custom else [],
        "behavior_metrics": by_behavior,
        "score_by": resolved.score_by,
    }
