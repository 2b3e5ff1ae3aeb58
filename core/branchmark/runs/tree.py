"""Loading a workspace's tree. A process keeps the last one, and reads again only the runs whose stamp has changed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any
from weakref import WeakKeyDictionary

from sqlalchemy import Engine, func, select
from sqlmodel import Session, col

from branchmark.lineage.groups import RankedRun, group_best, groups_of, rebaselined, sweep_best
from branchmark.model.run import Stage
from branchmark.model.tree import STAGE_ORDER, Node, OutsideModel, Tree, TreeEdge
from branchmark.store.tables.runs import Run
from branchmark.store.tables.tracking import AgentStep, Registration

FEW = 500  # changed runs that are worth asking for by id

_NODE = [field.name for field in fields(Node) if field.name in Run.model_fields]
_REST = ["stamp", "edge", "group_key", "vars_key", "settings_key", "parent_settings_key"]
Registered = tuple[str | None, Stage, str, int]  # run, stage, model, version


@dataclass(frozen=True, slots=True)
class _Entry:
    stamp: int
    node: Node
    edge: TreeEdge | None
    ranked: RankedRun | None


@dataclass(frozen=True, slots=True)
class _Loaded:
    total: int | None  # of the stamps
    entries: dict[str, _Entry]
    registered: list[Registered]
    tree: Tree


_loaded: WeakKeyDictionary[Engine, dict[str, _Loaded]] = WeakKeyDictionary()


def load_tree(session: Session, workspace: str) -> Tree:
    """Archived runs included. It is the same object for as long as nothing changes, and must not be modified."""
    return _load(session, workspace).tree


def _load(session: Session, workspace: str) -> _Loaded:
    connection = session.connection()
    kept = _loaded.setdefault(connection.engine, {})
    last = kept.get(workspace)
    here = col(Run.workspace_id) == workspace
    total = connection.scalar(select(func.sum(Run.stamp)).where(here))
    registered = _registered(session, workspace)
    if last and (total, registered) == (last.total, last.registered):
        return last
    known = last.entries if last else {}
    stamps = connection.execute(select(col(Run.id), col(Run.stamp)).where(here)).all()
    stale = [run_id for run_id, stamp in stamps if run_id not in known or known[run_id].stamp != stamp]
    current = known | {entry.node.id: entry for entry in _read(session, workspace, stale)}
    entries = {run_id: current[run_id] for run_id, _ in stamps}
    tree, entries = _assemble(entries, registered)
    loaded = kept[workspace] = _Loaded(total, entries, registered, tree)
    return loaded


def tree_with(session: Session, workspace: str, runs: Iterable[Run]) -> Tree:
    """The tree as it would be if these runs stood in the place of the stored ones."""
    loaded = _load(session, workspace)
    entries = dict(loaded.entries)
    for run in runs:
        node = entries[run.id].node
        entries[run.id] = _entry(node.session_id, node.skill, [getattr(run, name) for name in _NODE + _REST])
    return _assemble(entries, loaded.registered)[0]


def _registered(session: Session, workspace: str) -> list[Registered]:
    query = select(
        col(Registration.run_id), col(Registration.stage), col(Registration.model), col(Registration.version)
    )
    query = query.where(col(Registration.workspace_id) == workspace).order_by(col(Registration.model))
    return [(run_id, stage, model, version) for run_id, stage, model, version in session.connection().execute(query)]


def _read(session: Session, workspace: str, ids: list[str]) -> Iterator[_Entry]:
    columns: list[Any] = [getattr(Run, name) for name in _NODE + _REST]
    query = (
        select(col(AgentStep.session_id), col(AgentStep.skill), *columns)
        .select_from(Run)
        .outerjoin(AgentStep, col(AgentStep.id) == Run.step_id)
        .where(col(Run.id).in_(ids) if len(ids) <= FEW else col(Run.workspace_id) == workspace)
    )
    for session_id, skill, *values in session.connection().execute(query):
        yield _entry(session_id, skill, values)


def _entry(session_id: str | None, skill: str | None, values: list[Any]) -> _Entry:
    node = Node(session_id=session_id, skill=skill, **dict(zip(_NODE, values, strict=False)))
    stamp, edge, group_key, vars_key, settings_key, parent_settings_key = values[len(_NODE) :]
    if edge and node.parent_id:
        ends = {"parent": node.parent_id, "child": node.id}
        edge = TreeEdge(
            **vars(edge), **ends, source=node.source, hypothesis=node.hypothesis, backfilled=node.backfilled
        )
    ranked = RankedRun(
        id=node.id,
        score=node.score,
        direction=node.direction,
        group_key=group_key,
        vars_key=vars_key,
        settings_key=settings_key,
        constraint=node.hypothesis is not None and node.hypothesis.kind == "constraint",
        parent_id=node.parent_id,
        parent_settings_key=parent_settings_key,
        sweep_id=node.sweep_id,
    )
    return _Entry(stamp, node, edge if node.parent_id else None, ranked if node.status == "succeeded" else None)


def _assemble(entries: dict[str, _Entry], registered: list[Registered]) -> tuple[Tree, dict[str, _Entry]]:
    """Adds what depends on other runs. The entries come back with it, so that the next time few nodes are rebuilt."""
    ordered = sorted(entries.values(), key=lambda entry: (entry.node.created_at, entry.node.id))
    ranked = [entry.ranked for entry in ordered if entry.ranked]
    groups = {run.id: group[0].id for group in groups_of(ranked) for run in group}
    stopped = [entry.node.sweep_id for entry in ordered if entry.node.status == "stopped"]
    best, barred, sweeps = group_best(ranked), rebaselined(ranked), sweep_best(ranked, stopped)
    stages = {run_id: stage for run_id, stage, *_ in sorted(registered, key=lambda row: STAGE_ORDER.index(row[1]))}
    marked = {}
    for entry in ordered:
        node, run_id = entry.node, entry.node.id
        group, is_best, is_barred = groups.get(run_id), run_id in best, run_id in barred
        sweep, stage = sweeps.get(run_id), stages.get(run_id)
        had = (node.group, node.group_best, node.rebaselined, node.best_of_sweep, node.stage)
        if had != (group, is_best, is_barred, sweep, stage):
            node = replace(
                node, group=group, group_best=is_best, rebaselined=is_barred, best_of_sweep=sweep, stage=stage
            )
            entry = _Entry(entry.stamp, node, entry.edge, entry.ranked)
        marked[run_id] = entry
    edges = [entry.edge for entry in ordered if entry.edge and entry.edge.parent in entries]
    outside = [OutsideModel(name, v) for run_id, stage, name, v in registered if stage == "production" and not run_id]
    return Tree([entry.node for entry in marked.values()], edges, outside), marked
