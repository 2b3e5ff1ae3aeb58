"""A workspace's tree, and one run's place in it."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from sqlmodel import Session, col, select

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.lineage.forest import Forest, without_archived
from branchmark.lineage.settings import Change
from branchmark.model.tree import Node, Tree
from branchmark.runs.agent_view import AgentView
from branchmark.runs.edges import changes_between
from branchmark.runs.find import find_run
from branchmark.runs.liveness import reap
from branchmark.runs.tree import load_tree
from branchmark.store.tables.runs import Run
from branchmark.store.tables.tracking import AgentSession, AgentStep, Registration

_forests: WeakKeyDictionary[object, dict[str, Forest]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Lineage:
    run: Run
    node: Node
    parent: Run | None
    changes: list[Change]
    """Against the revision of the parent that the run came from."""
    registrations: list[Registration]
    step: AgentStep | None
    """The step of an agent session that launched it."""
    agent_session: AgentSession | None

    @property
    def data_differs(self) -> bool:
        """Tracked runs on other data are comparable by the rule, though they were validated on other rows."""
        differs = any(change.lever in ("data", "recipe") for change in self.changes)
        return differs and self.run.kind == "tracked" and self.run.edge is not None and self.run.edge.comparable


@public()
def experiment_tree(actor: Actor, *, archived: bool = False) -> Tree:
    """Without `archived`, an archived run is left out unless a run that is shown descends from it."""
    tree = experiment_forest(actor).tree
    return tree if archived else without_archived(tree)


def experiment_forest(actor: Actor) -> Forest:
    """The whole tree, indexed for walking. It is the same object for as long as nothing changes."""
    reap(actor.db, actor.workspace)
    with actor.read() as session:
        return _forest(session, actor)


def _forest(session: Session, actor: Actor) -> Forest:
    if actor.agent:
        return Forest(AgentView(session, actor.workspace).tree())
    tree = load_tree(session, actor.workspace)
    kept = _forests.setdefault(actor.db, {})
    forest = kept.get(actor.workspace)
    if forest is None or forest.tree is not tree:
        forest = kept[actor.workspace] = Forest(tree)
    return forest


def lineage_of(actor: Actor, ref: str) -> Lineage:
    with actor.read() as session:
        run = find_run(session, actor.workspace, ref)
        node = _forest(session, actor).nodes[run.id]
        parent = session.get(Run, run.parent_id) if run.parent_id else None
        changes = changes_between(session, parent, run) if parent else []
        registered = select(Registration).where(Registration.run_id == run.id).order_by(col(Registration.created_at))
        registrations = list(session.exec(registered))
        step = session.get(AgentStep, run.step_id) if run.step_id else None
        agent_session = session.get(AgentSession, step.session_id) if step else None
        if actor.agent:
            view = AgentView(session, actor.workspace)
            run, parent = view.run(run), parent and view.run(parent)
    return Lineage(run, node, parent, changes, registrations, step, agent_session)
