"""Listing, reading, editing and deleting runs of both kinds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import orjson
from pydantic import Field
from sqlalchemy import ColumnElement, Text, delete, func, type_coerce, update
from sqlmodel import col, or_, select

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.errors import BadInput, Conflict, validating
from branchmark.execution.config import config_text
from branchmark.execution.inherit import as_of_today
from branchmark.model.base import Name
from branchmark.model.experiment import Experiment
from branchmark.model.run import ACTIVE, Kind, Summary
from branchmark.model.spec import MAX_TAGS, RunSpec, Snapshot
from branchmark.runs import create
from branchmark.runs.agent_view import AgentView
from branchmark.runs.ending import refresh_audit
from branchmark.runs.find import find_run, has_tag
from branchmark.runs.liveness import reap
from branchmark.store.columns import adapter
from branchmark.store.named import checked_name
from branchmark.store.search import holds
from branchmark.store.tables.endpoints import Endpoint
from branchmark.store.tables.runs import Evaluation, HealthSample, Revision, Run
from branchmark.testsets.versions import drop_unused_versions


@dataclass(frozen=True)
class RunFilter:
    """A run must meet each part that is given, and any one value of a part."""

    tags: Sequence[str] = ()
    statuses: Sequence[str] = ()
    test_sets: Sequence[str] = ()
    endpoints: Sequence[str] = ()
    kind: Kind | None = None
    search: str = ""
    archived: bool | None = False  # None takes both


@dataclass(frozen=True)
class RunDetail:
    run: Run
    spec: RunSpec | None = None  # whole, with today's names for what was renamed
    snapshot: Snapshot | None = None
    summary: Summary | None = None
    experiment: Experiment | None = None


@dataclass(frozen=True)
class Choice:
    id: str
    name: str
    kind: Kind
    score: float | None
    has_parent: bool


ANY_RUN = RunFilter()
DELETE_BATCH = 500


@public()
def list_runs(
    actor: Actor, filter: RunFilter = ANY_RUN, offset: int = 0, limit: int | None = None
) -> tuple[list[Run], int]:
    """A page, the newest first, and how many there are in all."""
    reap(actor.db, actor.workspace)
    where = _conditions(actor, filter)
    page = select(Run).where(*where).order_by(col(Run.created_at).desc(), col(Run.id)).offset(offset).limit(limit)
    with actor.read() as session:
        runs, total = list(session.exec(page)), session.exec(select(func.count()).select_from(Run).where(*where)).one()
        return list(map(AgentView(session, actor.workspace).run, runs)) if actor.agent else runs, total


def run_choices(actor: Actor, limit: int, filter: RunFilter = ANY_RUN, *, scored: bool = False) -> list[Choice]:
    """The newest runs, with no more of each than a menu shows."""
    about: tuple[Any, ...] = (
        col(Run.id),
        col(Run.name),
        col(Run.kind),
        col(Run.score),
        col(Run.parent_id).is_not(None),
    )
    query = select(*about).where(*_conditions(actor, filter)).order_by(col(Run.created_at).desc()).limit(limit)
    if scored:
        query = query.where(col(Run.score).is_not(None))
    with actor.read() as session:
        return [Choice(*row) for row in session.connection().execute(query)]


def read_run(actor: Actor, ref: str) -> Run:
    """As it is stored, so not for an agent's eyes."""
    with actor.read() as session:
        return find_run(session, actor.workspace, ref)


def run_ids(actor: Actor, filter: RunFilter = ANY_RUN) -> set[str]:
    with actor.read() as session:
        return set(session.exec(select(Run.id).where(*_conditions(actor, filter))))


def run_names(actor: Actor, of: Literal["test_set", "endpoint"]) -> list[str]:
    """The values that a filter can take."""
    return sorted(_values(actor, getattr(Run, of)), key=str.casefold)


def run_tags(actor: Actor) -> list[str]:
    tags = {tag for stored in _values(actor, type_coerce(Run.tags, Text)) for tag in orjson.loads(stored)}
    return sorted(tags, key=str.casefold)


@public()
def get_run(actor: Actor, ref: str) -> RunDetail:
    reap(actor.db, actor.workspace)
    with actor.read() as session:
        run = find_run(session, actor.workspace, ref)
        view = AgentView(session, actor.workspace) if actor.agent else None
        seen = view.run(run) if view else run
        if run.kind == "evaluation":
            stored = session.get_one(Evaluation, run.id)
            spec = as_of_today(session, stored.spec, stored.snapshot)
            return RunDetail(seen, spec, stored.snapshot, view.summary(run) if view else stored.summary)
        experiment = session.get_one(Revision, (run.id, run.revision)).experiment
    if actor.agent:  # secondary metrics may well be measured on held-out data
        experiment = experiment.model_copy(update={"holdout_score": None, "metrics": {}})
    return RunDetail(seen, experiment=experiment)


def health_samples(actor: Actor, ref: str) -> list[HealthSample]:
    """The endpoint's health over time. On a cluster each shard has samples of its own, which overlap."""
    with actor.read() as session:
        run = find_run(session, actor.workspace, ref)
        return list(
            session.exec(select(HealthSample).where(HealthSample.run_id == run.id).order_by(col(HealthSample.at)))
        )


@public()
def duplicate(actor: Actor, ref: str) -> Run:
    reap(actor.db, actor.workspace)
    with actor.write() as session:
        copy = create.add_copy(session, find_run(session, actor.workspace, ref), actor.name)
        refresh_audit(session, copy)
        return copy


@public()
def delete_runs(actor: Actor, refs: Sequence[str]) -> None:
    reap(actor.db, actor.workspace)
    with actor.write() as session:
        runs = [find_run(session, actor.workspace, ref) for ref in refs]
        for run in runs:
            if run.kind == "evaluation" and run.status in ACTIVE:
                raise BadInput(f"{run.name!r} is {run.status}. Cancel it before you delete it.")
        gone = [run.id for run in runs]
        orphaned = {"parent_id": None, "parent_revision": None, "edge": None}
        connection = session.connection()  # the session would search all its objects at each statement
        for start in range(0, len(gone), DELETE_BATCH):
            batch = gone[start : start + DELETE_BATCH]
            connection.execute(update(Run).where(col(Run.parent_id).in_(batch)).values(parent_deleted=True, **orphaned))
            connection.execute(delete(Run).where(col(Run.id).in_(batch)))
        drop_unused_versions(session, actor.workspace)


@public()
def archive_runs(actor: Actor, refs: Sequence[str], archived: bool = True) -> None:
    """Hides runs from lists and the tree. Their lineage stays."""
    with actor.write() as session:
        for run in [find_run(session, actor.workspace, ref) for ref in refs]:
            run.archived = archived


@public()
def edit_run(
    actor: Actor,
    ref: str,
    *,
    name: str | None = None,
    tags: Sequence[str] | None = None,
    archived: bool | None = None,
    parent: str | None = None,
    seen: tuple[str, Sequence[str]] | None = None,
) -> Run:
    """Changes what is given. `seen` is the name and the tags as they were when the user began."""
    with actor.write() as session:
        run = find_run(session, actor.workspace, ref)
        if seen and (run.name, run.tags) != (seen[0], list(seen[1])):
            raise Conflict(f"Someone changed {run.name!r} while you were editing it. Reload, and try again.")
        run.name = run.name if name is None else checked_name(name, "The name")
        with validating("The tags"):
            run.tags = run.tags if tags is None else list(dict.fromkeys(adapter(_Tags).validate_python(list(tags))))
        run.archived = run.archived if archived is None else archived
        if parent is not None:
            create.attach(session, run, find_run(session, actor.workspace, parent), "manual")
        return run


@public()
def config_yaml(actor: Actor, ref: str) -> str:
    """An `eval.yaml` that repeats the run on an empty machine, given its tests and secrets."""
    detail = get_run(actor, ref)
    if not (detail.spec and detail.snapshot):
        raise BadInput(f"{detail.run.name!r} is a tracked experiment, which has no config to execute.")
    with actor.read() as session:
        with_secrets = select(Endpoint.id).where(
            Endpoint.workspace_id == actor.workspace, col(Endpoint.secret).is_not(None)
        )
        return config_text(detail.spec, detail.snapshot, set(session.exec(with_secrets)))


_Tags = Annotated[list[Name], Field(max_length=MAX_TAGS)]


def _values(actor: Actor, column: Any) -> list[str]:
    with actor.read() as session:
        query = select(column).where(Run.workspace_id == actor.workspace, column.is_not(None)).distinct()
        return list(session.exec(query))


def _conditions(actor: Actor, only: RunFilter) -> list[ColumnElement[bool]]:
    chosen = ((Run.status, only.statuses), (Run.test_set, only.test_sets), (Run.endpoint, only.endpoints))
    where = [
        col(Run.workspace_id) == actor.workspace,
        *(col(column).in_(values) for column, values in chosen if values),
    ]
    if len(only.tags) > MAX_TAGS:
        raise BadInput(f"Filter by at most {MAX_TAGS} tags.")
    if only.tags:
        where.append(or_(*map(has_tag, only.tags)))
    if only.kind:
        where.append(col(Run.kind) == only.kind)
    if only.archived is not None:
        where.append(col(Run.archived) == only.archived)
    if text := only.search.strip():
        searched = (Run.name, Run.model, Run.test_set, Run.created_by)
        where.append(or_(col(Run.id) == text.replace("\0", ""), *(holds(col(column), text) for column in searched)))
    return where
