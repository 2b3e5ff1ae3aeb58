"""Keeping a resumed run's snapshot true, where a metric's version or the user's commit has changed since it began."""

from collections.abc import Mapping

from sqlalchemy import update
from sqlmodel import Session, col

from branchmark.metrics.definitions import check_definition
from branchmark.metrics.versions import current_versions, former_values, is_outdated
from branchmark.model.metric import MetricDef, ResolvedMetrics
from branchmark.model.spec import GIT_COMMIT
from branchmark.runs.results import load_positions
from branchmark.store.tables.metrics import StoredMetric
from branchmark.store.tables.runs import Evaluation, ResultRow, Run
from branchmark.testsets.versions import tests_at


def renew_metrics(session: Session, run: Run, functions: Mapping[str, MetricDef] = {}) -> None:
    """A run that an older version of a metric began is finished with today's, on all of its outputs alike."""
    stored = session.get_one(Evaluation, run.id)
    metrics, spec = stored.snapshot.metrics, stored.spec
    if not is_outdated(metrics):
        return
    given = [*spec.metrics, *(metric for own in spec.behavior_metrics.values() for metric in own)]
    chosen = {metric.name: metric for metric in given if isinstance(metric, MetricDef)}
    chosen |= {name: row.definition for name, id in metrics.ids.items() if (row := session.get(StoredMetric, id))}

    def renewed(definition: MetricDef) -> MetricDef:
        """A field takes its new default, unless the user set it."""
        if definition.name in functions:
            return functions[definition.name]
        former = former_values(definition.kind, metrics.version_of(definition.kind) or 1)
        own = chosen[definition.name].config if definition.name in chosen else {}
        config = {field: value for field, value in definition.config.items() if field in own or field not in former}
        return check_definition(definition.model_copy(update={"config": config}))

    definitions = list(map(renewed, metrics.definitions))
    tests = tests_at(session, stored.snapshot.test_set.version_id, load_positions(session, run.id))
    kinds = {check.kind for _, test in tests for check in test.checks} | {each.kind for each in definitions}
    changes = {"definitions": definitions, "versions": current_versions(kinds)}
    replace_metrics(session, run, metrics.model_copy(update=changes))


def add_commit(session: Session, run: Run, commit: str | None) -> None:
    """The run then names each commit that its outputs came from, as in `3f2a9c1d07, 91c4e0b2aa`."""
    stored = session.get_one(Evaluation, run.id)
    before = None if stored.snapshot.rescored else stored.snapshot.settings.get(GIT_COMMIT)
    if commit and before and commit not in str(before).split(", "):
        settings = stored.snapshot.settings | {GIT_COMMIT: f"{before}, {commit}"}
        stored.snapshot = stored.snapshot.model_copy(update={"settings": settings})


def replace_metrics(session: Session, run: Run, metrics: ResolvedMetrics) -> None:
    """Every stored output then waits for its verdict again."""
    stored = session.get_one(Evaluation, run.id)
    stored.snapshot = stored.snapshot.model_copy(update={"metrics": metrics})
    answered = update(ResultRow).where(col(ResultRow.run_id) == run.id, col(ResultRow.output).is_not(None))
    session.exec(answered.values(verdict=None, score=None, error=None, metrics=[]))
