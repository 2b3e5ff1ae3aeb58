"""From what a user calls a run, to the run."""

from sqlalchemy import ColumnElement, exists, false
from sqlmodel import Session, col, select

from branchmark.errors import BadInput, NotFound
from branchmark.model.base import is_storable
from branchmark.store.json_queries import items
from branchmark.store.named import lookup, stored_model_name
from branchmark.store.tables.runs import Run
from branchmark.store.tables.testsets import TestSet
from branchmark.store.tables.tracking import Registration

SHOWN_CANDIDATES = 5


def find_run(session: Session, workspace: str, ref: str, *, tests: str | None = None, gated: bool = False) -> Run:
    """`ref` is an id, `latest`, `latest:TAG`, `production`, `production:MODEL`, a unique name or a log key.

    `latest:TAG` skips runs that failed their gate or stopped early, and those of other sets than `tests`. `gated` asks
    for a gate's baseline, for which `latest` too skips runs that failed their gate or stopped early, and copies.
    """
    if not is_storable(ref):
        raise NotFound(f"Workspace {workspace!r} has no run {ref!r}.")
    run = session.get(Run, ref)
    if run and run.workspace_id == workspace:
        return run
    word, _, detail = ref.partition(":")
    if word == "latest":
        return latest_run(session, workspace, detail, tests, gated=gated)
    if word == "production":
        return _production(session, workspace, detail)
    newest_first = select(Run).where(Run.workspace_id == workspace).order_by(col(Run.created_at).desc())
    for column in (Run.name, Run.key):
        found = session.exec(newest_first.where(column == ref).limit(SHOWN_CANDIDATES)).all()
        if len(found) > 1:
            ids = ", ".join(run.id for run in found)
            raise BadInput(f"Several runs are called {ref!r}. Give an id instead; the newest first: {ids}.")
        if found:
            return found[0]
    raise NotFound(f"Workspace {workspace!r} has no run {ref!r}.")


def run_with_key(session: Session, workspace: str, key: str) -> Run | None:
    return session.exec(select(Run).where(Run.workspace_id == workspace, Run.key == key)).first()


def find_evaluation(session: Session, workspace: str, ref: str, *, tests: str | None = None) -> Run:
    run = find_run(session, workspace, ref, tests=tests)
    if run.kind != "evaluation":
        raise BadInput(f"{run.name!r} is a tracked experiment: it was trained elsewhere, and is not executed here.")
    return run


def has_tag(tag: str) -> ColumnElement[bool]:
    return exists().where(items(Run.tags).c.value == tag).correlate(Run) if is_storable(tag) else false()


def tags_still_held(session: Session, run: Run) -> list[str]:
    """Without those that a later run of the set has taken over, which a re-run of this one must not take back."""
    later = select(Run).where(Run.workspace_id == run.workspace_id, Run.created_at > run.created_at)
    later = later.where(Run.test_set_id == run.test_set_id, ~col(Run.archived), ~col(Run.gate_failed))
    later, first = later.where(Run.status != "stopped"), _first_try(session, run)

    def taken(tag: str) -> bool:
        return any(_first_try(session, other) != first for other in session.exec(later.where(has_tag(tag))).all())

    return [tag for tag in run.tags if not taken(tag)]


def _first_try(session: Session, run: Run) -> str:
    """The id that a run shares with its re-runs, and with theirs."""
    while run.source == "rerun" and run.parent_id:
        run = session.get_one(Run, run.parent_id)
    return run.id


def latest_run(
    session: Session, workspace: str, tag: str, tests: str | None, *, gated: bool = False, name: str | None = None
) -> Run:
    query = select(Run).where(Run.workspace_id == workspace, ~col(Run.archived))
    query = query.where(Run.name == name) if name else query
    query = query.where(Run.status != "stopped") if tag or gated else query
    query, wanted = query.order_by(col(Run.created_at).desc()).limit(1), "no run"
    if tag:
        query, wanted = query.where(has_tag(tag)), f"{wanted} with the tag {tag!r}"
    elif gated:
        query = query.where(col(Run.source).is_distinct_from("replicate"))
    if tag and tests:
        test_set = lookup(session, TestSet, workspace, tests)
        query = query.where(Run.test_set_id == (test_set.id if test_set else ""))
        wanted += f" on the test set {test_set.name if test_set else tests!r}"
    if found := session.exec(query.where(~col(Run.gate_failed)) if tag or gated else query).first():
        return found
    but = ", other than those that failed their gate" if session.exec(query).first() else "" if tag else " yet"
    raise NotFound(f"Workspace {workspace!r} has {wanted}{but}.")


def _production(session: Session, workspace: str, model: str) -> Run:
    model = stored_model_name(session, workspace, model) if model else model
    query = select(Registration).where(Registration.workspace_id == workspace, Registration.stage == "production")
    live = session.exec(query.where(Registration.model == model) if model else query).all()
    runs = {entry.run_id for entry in live if entry.run_id}
    if len(runs) > 1:
        choices = ", ".join(sorted(f"production:{entry.model}" for entry in live if entry.run_id))
        raise BadInput(f"Several models are in production. Say which: {choices}.")
    if not runs:
        what = f"of {model!r} " if model else ""
        raise NotFound(f"No run {what}is in production in workspace {workspace!r}. Register one first.")
    return session.get_one(Run, runs.pop())
