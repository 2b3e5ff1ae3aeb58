"""Metric resolution: custom metrics, else the test set's, else each test's behavior's. Levels never merge."""

import difflib
from collections.abc import Iterable, Sequence

from sqlmodel import Session, select

from branchmark.errors import BadInput, NotFound
from branchmark.metrics.classes import is_statistic
from branchmark.metrics.definitions import check_definition as check_definition
from branchmark.metrics.definitions import from_shorthand
from branchmark.metrics.kinds import all_kinds, build
from branchmark.metrics.rubrics import RUBRICS
from branchmark.metrics.scoring import unused_name
from branchmark.model.metric import MetricDef, MetricsSource, ResolvedMetrics
from branchmark.model.reliability import pass_k_named
from branchmark.model.test import TYPE_NAMES, TestType
from branchmark.store.named import all_named, folded, lookup
from branchmark.store.tables.metrics import Behavior, StoredMetric


def resolve_metrics(
    session: Session,
    workspace: str,
    *,
    custom: Sequence[str | MetricDef],
    source: MetricsSource | None,
    set_metric_ids: list[str],
    behaviors: Iterable[str],
    test_type: TestType,
    score_by: str | None,
) -> ResolvedMetrics:
    """`source` None is the highest level that has metrics."""
    stored = {row.id: row for row in all_named(session, StoredMetric, workspace)}

    def fitting(ids: Iterable[str]) -> list[StoredMetric]:
        return [stored[id] for id in ids if id in stored and fits(stored[id].definition, test_type)]

    attached = [stored[id] for id in set_metric_ids if id in stored]
    source = source or ("custom" if custom else "test_set" if attached else "behavior")
    by_behavior: dict[str, list[str]] = {}
    chosen: Sequence[StoredMetric | MetricDef]
    if source == "custom":
        chosen = [_named(given, stored, workspace) if isinstance(given, str) else given for given in custom]
        if not chosen:
            raise BadInput("Custom Metrics has no metric yet. Add one, or choose another metrics source.")
    elif source == "test_set":
        chosen = attached
        if not chosen:
            raise BadInput("The test set has no metrics. Give it some, or choose another metrics source.")
    else:
        found = {name: lookup(session, Behavior, workspace, name) for name in sorted(behaviors, key=str.casefold)}
        rows = {name: fitting(row.metric_ids) for name, row in found.items() if row}
        by_behavior = {name: [metric.name for metric in metrics] for name, metrics in rows.items() if metrics}
        chosen = [metric for metrics in rows.values() for metric in metrics]

    definitions = _distinct([one.definition if isinstance(one, StoredMetric) else one for one in chosen], test_type)
    if score_by in stored:
        score_by = stored[score_by].name
    over_repeats = bool(pass_k_named(score_by)) and all(definition.name != score_by for definition in definitions)
    by_statistic = score_by is not None and not over_repeats and is_statistic(score_by, definitions)
    if score_by is not None and not (by_statistic or over_repeats):
        _check_score_by(score_by, definitions)
    ids = {one.name: one.id for one in chosen if isinstance(one, StoredMetric)}
    return ResolvedMetrics(
        source=source,
        definitions=definitions,
        by_behavior=by_behavior,
        score_by=score_by,
        by_statistic=by_statistic,
        over_repeats=over_repeats,
        ids=ids,
    )


def fits(definition: MetricDef, test_type: TestType) -> bool:
    return definition.scope in ("both", test_type)


def is_graded(definition: MetricDef) -> bool:
    """Whether a run can be scored by it."""
    return build(definition).graded


def helper_names(definitions: Iterable[MetricDef]) -> set[str]:
    """The endpoints that the judges among these call."""
    return {name for definition in definitions if (name := getattr(build(definition), "endpoint", None))}


def ensure_behaviors(session: Session, workspace: str, names: Iterable[str]) -> None:
    """Adds the behaviors that imported tests name for the first time."""
    known = set(map(folded, session.exec(select(Behavior.name).where(Behavior.workspace_id == workspace))))
    new = {folded(name): name for name in sorted(names) if folded(name) not in known}
    session.add_all(Behavior(workspace_id=workspace, name=name) for name in new.values())
    session.flush()


def follow_endpoint_rename(session: Session, workspace: str, before: str, after: str) -> None:
    """A stored judge names its endpoint."""
    for row in all_named(session, StoredMetric, workspace):
        if before != after and before in helper_names([row.definition]):
            row.definition = row.definition.model_copy(update={"config": row.definition.config | {"endpoint": after}})


def _named(ref: str, stored: dict[str, StoredMetric], workspace: str) -> StoredMetric | MetricDef:
    by_name = {row.name: row for row in stored.values()}
    if found := stored.get(ref) or by_name.get(ref) or from_shorthand(ref):
        return found
    close = difflib.get_close_matches(ref, [*by_name, *(kind.kind for kind in all_kinds()), *RUBRICS], n=1)
    hint = f"Did you mean {close[0]!r}?" if close else "See the list of metrics (`branchmark metrics`)."
    raise NotFound(f"Workspace {workspace!r} has no metric {ref!r}. {hint}")


def _distinct(given: list[MetricDef], test_type: TestType) -> list[MetricDef]:
    """Results are tallied by the metric's name, so no two may share one."""
    kept: dict[str, MetricDef] = {}
    for original in given:
        definition = check_definition(original)
        if not fits(definition, test_type):
            raise BadInput(f"Metric {definition.name!r} is not for {TYPE_NAMES[test_type]} tests. Remove it.")
        if kept.get(definition.name, definition) != definition:
            if original.name != original.kind:
                raise BadInput(f"Two different metrics are called {definition.name!r}. Rename one.")
            definition = definition.model_copy(update={"name": unused_name(definition.name, set(kept))})
        kept[definition.name] = definition
    return list(kept.values())


def _check_score_by(score_by: str, definitions: list[MetricDef]) -> None:
    graded = [definition.name for definition in definitions if is_graded(definition)]
    if score_by not in graded:
        among = any(definition.name == score_by for definition in definitions)
        problem = "only passes or fails" if among else "is not among its metrics"
        choices = f"Its graded metrics: {', '.join(graded)}." if graded else "It has no graded metric."
        raise BadInput(f"The run cannot be scored by {score_by!r}, which {problem}. {choices}")
