"""Making, reading and launching plans, and backfilling lineage from them."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, TypedDict, Unpack

from pydantic import JsonValue
from sqlmodel import Session, col, select

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.errors import BadInput, Conflict, Forbidden, validating
from branchmark.execution.inherit import OWN, as_of_today, inherit
from branchmark.lineage.levers import changes_of
from branchmark.lineage.settings import Change
from branchmark.model.base import Value, new_id, now
from branchmark.model.estimate import Estimate
from branchmark.model.experiment import Experiment
from branchmark.model.plan import Plan, PlanDraft, TrackedChanges
from branchmark.model.run import RESUMABLE, Kind, Status
from branchmark.model.spec import Hypothesis, RunSpec
from branchmark.runs.find import find_run
from branchmark.runs.liveness import reap
from branchmark.store.locks import Lock
from branchmark.store.tables.runs import Evaluation, Run, Runner
from branchmark.store.tables.tracking import AgentStep
from branchmark.tracking.plan_files import PlanFiles
from branchmark.tracking.plans import Rebuilt, backfill, parent_of, planned_experiment, refuse_foreign, settings_of

LAUNCH_WAIT_SECONDS = 30


class PlanRun(Value):
    id: str
    name: str
    status: Status


class PlanInfo(Value):
    id: str
    problem: str | None = None
    """Why the file cannot be read. The other fields are then empty."""
    kind: Kind | None = None
    name: str | None = None
    parent_id: str | None = None
    parent_name: str | None = None
    parent_deleted: bool = False
    hypothesis: Hypothesis | None = None
    tags: list[str] = []
    changes: dict[str, JsonValue] = {}
    """As the file gives them."""
    grid: dict[str, list[JsonValue]] = {}
    planned: Experiment | None = None
    """For a tracked plan: the whole experiment to train."""
    created_by: str = ""
    created_at: datetime | None = None
    runs: list[PlanRun] = []
    """Those that carried it out."""


class About(TypedDict, total=False):
    name: str | None
    parent: str | None
    hypothesis: Hypothesis | Mapping[str, Any] | str | None
    tags: Sequence[str] | None


@public()
def draft_plan(actor: Actor, changes: Mapping[str, Any], kind: Kind | None = None, **about: Unpack[About]) -> PlanDraft:
    """The kind is by default the parent's."""
    if kind is None:
        with actor.read() as session:
            parent = _parent(session, actor, about.get("parent"))
        kind = parent.kind if parent else "evaluation"
    with validating("The plan"):
        return PlanDraft.model_validate({key: value for key, value in about.items() if value} | {kind: dict(changes)})


@public()
def create_plan(actor: Actor, draft: PlanDraft, *, source: Literal["plan", "clone"] = "plan") -> PlanInfo:
    """An evaluation's plan is checked as its launch would be."""
    actor.require_editor()
    if actor.agent and (spec := draft.evaluation) and (spec.helpers or not isinstance(spec.endpoint, str | None)):
        raise Forbidden("An agent can only name stored endpoints: one of its own would be sent the held-out tests.")
    fields = {name: value for name, value in draft if value}
    with actor.read() as session:
        parent = _parent(session, actor, draft.parent)
        kind = draft.stated_kind or (parent.kind if parent else None)
        if kind is None:
            raise BadInput("A plan needs a parent, or else `evaluation` or `tracked` settings of its own.")
        fields.setdefault(kind, RunSpec() if kind == "evaluation" else TrackedChanges())
        if parent:
            if parent.kind != kind:
                raise BadInput(f"{parent.name!r} is of kind {parent.kind!r}, so its child cannot be {kind!r}.")
            fields |= {"parent": parent.id, f"inherited_{kind}": _inheritance(session, parent)}
    with validating("The plan"):
        plan = Plan(**fields, source=source, created_by=actor.name, created_at=now().replace(microsecond=0))
    if kind == "evaluation":
        from branchmark.actions.launch import is_race, preview

        specs = _run_specs(actor, plan, parent)
        for each in specs:
            preview(actor, each, in_race=is_race(specs))
    plan_id = new_id()
    _files(actor).write(plan_id, plan)
    if actor.step_id:
        with actor.write() as session:
            step = session.get_one(AgentStep, actor.step_id)
            step.plan_ids = [*step.plan_ids, plan_id]
    return get_plan(actor, plan_id)


@public()
def get_plan(actor: Actor, plan_id: str) -> PlanInfo:
    plan = _files(actor).read(plan_id)
    with actor.read() as session:
        return _described(session, actor, plan_id, plan)


@public()
def plan_text(actor: Actor, plan_id: str) -> str:
    return _files(actor).text(plan_id)


@public()
def plan_estimate(actor: Actor, plan_id: str) -> Estimate:
    """What an evaluation's plan would take, were it launched now."""
    from branchmark.actions.sweep import grid_estimate

    plan = _files(actor).read(plan_id)
    if plan.kind != "evaluation":
        raise BadInput("A tracked experiment is not executed here, so it has no estimate.")
    with actor.read() as session:
        parent = parent_of(session, actor.workspace, plan)
    return grid_estimate(actor, _run_specs(actor, plan, parent), runnable=False)


@public()
def plan_changes(actor: Actor, plan_id: str) -> list[Change]:
    """What would differ from the parent, were the plan launched now."""
    plan = _files(actor).read(plan_id)
    with actor.read() as session:
        parent = parent_of(session, actor.workspace, plan)
        if plan.kind == "tracked":
            before = planned_experiment(session, plan.model_copy(update={"tracked": None}), parent)
            return changes_of(before, planned_experiment(session, plan, parent))
    from branchmark.actions.launch import preview

    return preview(actor, _run_spec(plan, parent)).changes


@public()
def list_plans(
    actor: Actor, *, waiting: bool | None = None, offset: int = 0, limit: int | None = None
) -> tuple[list[PlanInfo], int]:
    """The newest first, and how many there are in all. A plan is waiting until a run carries it out.

    A training script that failed has not done so.
    """
    reap(actor.db, actor.workspace)
    files, found = _files(actor), []
    with actor.read() as session:
        carried_out = (col(Run.kind) == "evaluation") | col(Run.status).not_in(RESUMABLE)
        used = set(session.exec(select(Run.plan_id).where(Run.workspace_id == actor.workspace, carried_out).distinct()))
        ids = [plan_id for plan_id in files.ids() if waiting in (None, plan_id not in used)]
        for plan_id in ids[offset:][:limit]:
            try:
                found.append(_described(session, actor, plan_id, files.read(plan_id)))
            except BadInput as error:
                found.append(PlanInfo(id=plan_id, problem=str(error)))
    return found, len(ids)


@public()
def launch_plan(actor: Actor, plan_id: str, *, runner: Runner = "server", again: bool = False) -> list[Run]:
    """Queues an evaluation's run, or those of its grid.

    A second launch needs `again`, so that a repeated request is not paid for twice.
    """
    from branchmark.actions.launch import launch_all

    actor.require_editor()
    plan = _files(actor).read(plan_id)
    if plan.kind == "tracked":
        raise BadInput(f"Branchmark trains nothing. Run your training script with BRANCHMARK_PLAN={plan_id}.")
    with Lock(actor.db, f"plan {actor.workspace} {plan_id}").held(LAUNCH_WAIT_SECONDS) as is_mine:
        if not is_mine:
            raise Conflict("Someone else is launching this plan.")
        with actor.read() as session:
            refuse_foreign(session, actor.workspace, plan.parent)
            parent, earlier = parent_of(session, actor.workspace, plan), _runs(session, actor, plan_id)
        if earlier and not again:
            raise Conflict(f"This plan was launched already, as {earlier[-1].name!r} ({earlier[-1].id}).")
        lineage: dict[str, Any] = {"plan_id": plan_id, "parent_deleted": bool(plan.parent and not parent)}
        lineage["sweep_id"] = new_id() if plan.grid else None
        return launch_all(actor, _run_specs(actor, plan, parent), runner, plan.source, **lineage)


@public()
def delete_plan(actor: Actor, plan_id: str) -> None:
    """Runs that it launched keep their lineage."""
    actor.require_editor()
    _files(actor).delete(plan_id)


@public()
def rebuild(actor: Actor) -> Rebuilt:
    with actor.write() as session:
        return backfill(session, actor.workspace, _files(actor))


def _files(actor: Actor) -> PlanFiles:
    return PlanFiles(actor.db, actor.workspace)


def _parent(session: Session, actor: Actor, ref: str | None) -> Run | None:
    refuse_foreign(session, actor.workspace, ref)
    return find_run(session, actor.workspace, ref) if ref else None


def _inheritance(session: Session, parent: Run) -> Experiment | RunSpec:
    if parent.kind == "tracked":
        return Experiment.model_validate(settings_of(session, parent).model_dump(exclude_defaults=True))
    past = session.get_one(Evaluation, parent.id)
    spec = as_of_today(session, past.spec, past.snapshot)
    return RunSpec.model_validate(spec.model_dump(exclude_defaults=True, exclude=set(OWN)))


def _run_spec(plan: Plan, parent: Run | None) -> RunSpec:
    changes = plan.evaluation or RunSpec()
    spec = changes if parent else inherit(changes, plan.inherited_evaluation)
    about = {"name": plan.name, "hypothesis": plan.hypothesis, "tags": plan.tags}
    return spec.model_copy(update=about | {"parent": parent.id if parent else None})


def _run_specs(actor: Actor, plan: Plan, parent: Run | None) -> list[RunSpec]:
    from branchmark.actions.sweep import grid_specs

    base = _run_spec(plan, parent)
    return grid_specs(actor, base, plan.grid) if plan.grid else [base]


def _runs(session: Session, actor: Actor, plan_id: str) -> list[PlanRun]:
    query = select(Run.id, Run.name, col(Run.status)).where(Run.workspace_id == actor.workspace, Run.plan_id == plan_id)
    rows = session.exec(query.order_by(col(Run.created_at)))
    return [PlanRun(id=run_id, name=name, status=status) for run_id, name, status in rows]


def _described(session: Session, actor: Actor, plan_id: str, plan: Plan) -> PlanInfo:
    runs = _runs(session, actor, plan_id)
    if not runs:
        refuse_foreign(session, actor.workspace, plan.parent)
    parent, changes = parent_of(session, actor.workspace, plan), plan.tracked or plan.evaluation
    return PlanInfo(
        id=plan_id,
        kind=plan.kind,
        name=plan.name,
        parent_id=parent.id if parent else None,
        parent_name=parent.name if parent else None,
        parent_deleted=bool(plan.parent and not parent),
        hypothesis=plan.hypothesis,
        tags=plan.tags,
        changes=changes.model_dump(mode="json", exclude_unset=True) if changes else {},
        grid=plan.grid,
        planned=planned_experiment(session, plan, parent) if plan.kind == "tracked" else None,
        created_by=plan.created_by,
        created_at=plan.created_at,
        runs=runs,
    )
