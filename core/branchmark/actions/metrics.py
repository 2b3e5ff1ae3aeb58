"""Listing, saving, deleting and trying metrics."""

import asyncio
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from sqlmodel import Session

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.endpoints.client import connect
from branchmark.endpoints.failures import EndpointDown
from branchmark.endpoints.replies import set_reasoning_apart
from branchmark.errors import BadInput
from branchmark.metrics.definitions import check_definition
from branchmark.metrics.kinds import build, with_field
from branchmark.metrics.resolve import fits, helper_names
from branchmark.metrics.rubrics import RUBRICS
from branchmark.metrics.scoring import Scorer
from branchmark.model.chat import Reply
from branchmark.model.metric import MetricDef, MetricResult, ResolvedMetrics, Scope
from branchmark.model.result import Result
from branchmark.model.test import Test, TestType
from branchmark.store.named import all_named, checked_description, find, record_edit, row_to_save
from branchmark.store.tables.metrics import Behavior, StoredMetric
from branchmark.store.tables.testsets import TestSet, Version

TRY_SECONDS = 120


@dataclass
class MetricUse:
    """The names of what has a metric among its own."""

    behaviors: list[str] = field(default_factory=list)
    test_sets: list[str] = field(default_factory=list)


@public()
def list_metrics(actor: Actor, test_type: TestType | None = None) -> list[StoredMetric]:
    with actor.read() as session:
        rows = all_named(session, StoredMetric, actor.workspace)
    return [row for row in rows if test_type is None or fits(row.definition, test_type)]


def metric_uses(actor: Actor) -> dict[str, MetricUse]:
    """By the metric's id. An unused one has an empty entry."""
    uses: dict[str, MetricUse] = defaultdict(MetricUse)
    with actor.read() as session:
        for holder in _holders(session, actor):
            for id in holder.metric_ids:
                (uses[id].behaviors if isinstance(holder, Behavior) else uses[id].test_sets).append(holder.name)
    return uses


def sets_out_of_scope(actor: Actor, ref: str, scope: Scope) -> list[str]:
    """The test sets that a metric scores, as their own or through a behavior, and with this scope would not."""
    with actor.read() as session:
        metric = find(session, StoredMetric, actor.workspace, ref)
        behaviors = {row.name for row in all_named(session, Behavior, actor.workspace) if metric.id in row.metric_ids}

        def has_it(test_set: TestSet) -> bool:
            if test_set.metric_ids:
                return metric.id in test_set.metric_ids
            return not behaviors.isdisjoint(session.get_one(Version, test_set.version_id).behaviors)

        changed = metric.definition.model_copy(update={"scope": scope})
        return [
            test_set.name
            for test_set in all_named(session, TestSet, actor.workspace)
            if fits(metric.definition, test_set.type) and not fits(changed, test_set.type) and has_it(test_set)
        ]


@public()
def save_metric(
    actor: Actor,
    definition: MetricDef,
    *,
    description: str | None = None,
    ref: str | None = None,
    seen: int | None = None,
) -> StoredMetric:
    """Creates a metric, or with `ref` replaces one. Past runs keep the definition that scored them."""
    actor.require_editor()
    definition = check_definition(definition)
    if definition.kind == "python" and "entry_point" not in definition.config:
        raise BadInput("Only an installed function can be stored as a metric. Give it an entry point.")
    with actor.write() as session:
        name = definition.name
        row, name = row_to_save(session, StoredMetric, actor.workspace, name, ref=ref, seen=seen, by=actor.name)
        row.name, row.definition = name, definition
        if description is not None:
            row.description = checked_description(description)
        session.add(row)
    return row


def add_rubric(actor: Actor, rubric: str, endpoint: str, model: str | None = None) -> StoredMetric:
    """Stores a ready rubric as a judge, under the rubric's name."""
    if rubric not in RUBRICS:
        raise BadInput(f"There is no ready rubric {rubric!r}. They are {', '.join(RUBRICS)}.")
    definition = MetricDef(name=rubric, kind=rubric, config={"endpoint": endpoint, "model": model})
    return save_metric(actor, definition, description=RUBRICS[rubric].about)


@public()
def delete_metric(actor: Actor, ref: str) -> None:
    """Also takes it off the behaviors and test sets that have it."""
    with actor.write() as session:
        row = find(session, StoredMetric, actor.workspace, ref)
        for holder in _holders(session, actor):
            if row.id in holder.metric_ids:
                holder.metric_ids = [id for id in holder.metric_ids if id != row.id]
                record_edit(holder, seen=None, by=actor.name)
        session.delete(row)


def try_metric(actor: Actor, definition: MetricDef, reply: Reply | str, test: Test | None = None) -> MetricResult:
    """Scores one output as a run would, and stores nothing. A judge costs money, so a viewer may try only the rest."""
    from branchmark.endpoints.lookup import judge_ref, secret_for

    definition = check_definition(definition).model_copy(update={"scope": "both", "report_only": False})
    reply = Reply(reply) if isinstance(reply, str) else reply
    set_reasoning_apart(reply)
    result = Result(0, 0, test or Test(), reply)
    metric = build(definition)
    if metric.slow:
        actor.require_editor()
    if lacking := with_field(metric).lacks(result.test):
        raise BadInput(f"This metric needs {lacking}. It does not apply to a test without that.")
    resolved = ResolvedMetrics(source="custom", definitions=[definition])
    with actor.read() as session:
        judges = {name: judge_ref(session, actor.workspace, name) for name in helper_names([definition])}
        secrets = {name: secret_for(session, actor.db, ref, local=actor.local) for name, ref in judges.items()}

    async def score() -> None:
        clients = {name: connect(ref, secrets[name], actor.db) for name, ref in judges.items()}
        try:
            async with asyncio.timeout(TRY_SECONDS):
                await Scorer(resolved, judges, clients).score(result)
        finally:
            for client in clients.values():
                await client.aclose()

    try:
        with ThreadPoolExecutor(1) as thread:  # the caller may be inside an event loop
            thread.submit(asyncio.run, score()).result()
    except EndpointDown as error:
        return MetricResult(definition.name, error=str(error))
    except TimeoutError:
        return MetricResult(definition.name, error=f"It gave no answer within {TRY_SECONDS} s.")
    return result.metrics[0]


def _holders(session: Session, actor: Actor) -> list[Behavior | TestSet]:
    return [*all_named(session, Behavior, actor.workspace), *all_named(session, TestSet, actor.workspace)]
