"""Resolving a stored plan: its parent, the experiment that it asks for, and the lineage that it can backfill."""

from dataclasses import dataclass, field

from sqlmodel import Session, col, select

from branchmark.errors import BadInput, NotFound
from branchmark.model.experiment import Experiment
from branchmark.model.plan import Plan, TrackedChanges
from branchmark.runs.create import attach
from branchmark.runs.find import find_run
from branchmark.store.tables.runs import Revision, Run
from branchmark.tracking.plan_files import PlanFiles


@dataclass
class Rebuilt:
    backfilled: list[str] = field(default_factory=list)
    """The ids of the runs that gained lineage."""
    problems: list[str] = field(default_factory=list)


def refuse_foreign(session: Session, workspace: str, ref: str | None) -> None:
    run = session.get(Run, ref) if ref and ref.isalnum() else None
    if run and run.workspace_id != workspace:
        raise BadInput(f"The parent {run.name!r} is in workspace {run.workspace_id!r}, not in {workspace!r}.")


def parent_of(session: Session, workspace: str, plan: Plan) -> Run | None:
    """None where the plan names no parent, or one that is not in this workspace any more."""
    try:
        return find_run(session, workspace, plan.parent) if plan.parent else None
    except NotFound:
        return None


def settings_of(session: Session, run: Run) -> Experiment:
    """What a child inherits from a tracked run: everything but its scores."""
    return TrackedChanges().applied_to(session.get_one(Revision, (run.id, run.revision)).experiment)


def planned_experiment(session: Session, plan: Plan, parent: Run | None) -> Experiment:
    base = settings_of(session, parent) if parent and parent.kind == "tracked" else plan.inherited_tracked
    return (plan.tracked or TrackedChanges()).applied_to(base or Experiment())


def backfill(session: Session, workspace: str, files: PlanFiles) -> Rebuilt:
    """Runs that name a plan and have no lineage take the plan's. Nothing that a run has is overwritten."""
    rebuilt = Rebuilt()
    no_lineage = (
        col(Run.plan_id).is_not(None),
        col(Run.source).is_(None),
        col(Run.parent_id).is_(None),
        ~col(Run.backfilled),
    )
    for run in session.exec(
        select(Run).where(Run.workspace_id == workspace, *no_lineage).order_by(col(Run.created_at))
    ).all():
        try:
            plan = files.read(str(run.plan_id))
            if parent := parent_of(session, workspace, plan):
                attach(session, run, parent, plan.source)
        except BadInput as error:
            rebuilt.problems.append(f"{run.name}: {error}")
            continue
        run.hypothesis, run.source, run.backfilled = run.hypothesis or plan.hypothesis, plan.source, True
        rebuilt.backfilled.append(run.id)
    return rebuilt
