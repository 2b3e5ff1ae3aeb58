"""What helped: the deltas of a task's edges, and its runs' scores against their cost and latency."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any
from weakref import WeakKeyDictionary

from sqlalchemy import Engine, Row, func, select
from sqlmodel import Session, col

from branchmark.analysis.sets import run_sets
from branchmark.lineage.groups import RankedRun, groups_of
from branchmark.lineage.wording import tracked_task
from branchmark.model.edge import Evidence, Tone
from branchmark.model.run import SAME_OUTPUTS, SCORED, Kind
from branchmark.model.scores import BreakdownScores
from branchmark.model.spec import Hypothesis, Lever
from branchmark.stats import Interval
from branchmark.store.tables.runs import Revision, Run, Selection

_SHARED = ("id", "name", "status", "archived", "parent_id", "source", "group_key")
_OF_GAINS = (*_SHARED, "edge", "hypothesis")
_OF_FIELDS = (*_SHARED, "score", "vars_key", "version", "tests", "cost", "cost_at_most", "latency", "stamp")
_RUNS_A_READ = 50

# Each run's stamp and cost per result, as that takes a read of all its scores.
_costs: WeakKeyDictionary[Engine, dict[str, tuple[int, float | None]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Task:
    """Runs whose deltas have the same unit: a test set's, or the tracked runs of one type, metric and target."""

    name: str
    kind: Kind
    test_set_id: str | None = None
    type: str | None = None
    metric: str | None = None
    groups: tuple[int | None, ...] = ()  # the group keys of a tracked task's runs


@dataclass(frozen=True, slots=True)
class Gain:
    run_id: str
    run: str
    parent_id: str
    parent: str
    levers: list[Lever]
    label: str
    delta: float
    interval: Interval | None
    tone: Tone
    within_noise: bool
    incomplete: int
    hypothesis: Hypothesis | None
    evidence: Evidence | None
    shared: int | None
    stopped: bool = False  # early, so that the interval is anytime-valid


@dataclass(frozen=True)
class LeverRecord:
    """The edges that changed exactly these levers."""

    levers: list[Lever]
    edges: int
    better: int
    worse: int
    unclear: int  # zero, within noise or incomplete
    no_interval: int  # of the rest, those that cannot be told from noise
    best: float


@dataclass(frozen=True, slots=True)
class Point:
    run_id: str
    run: str
    score: float
    cost: float | None  # dollars for one result of a selection test, without judges
    latency: float | None  # the median, in seconds
    on_cost_front: bool
    on_latency_front: bool
    cost_at_most: bool


@dataclass(frozen=True)
class Field:
    """Succeeded runs with identical tests, scored alike: only their whole scores can be ranked."""

    version: int
    tests: int
    points: list[Point]


@dataclass(frozen=True)
class Helped:
    task: str
    kind: Kind
    gains: list[Gain]  # the best first
    levers: list[LeverRecord]
    fields: list[Field]  # the largest first
    not_comparable: int  # edges that are left out for that reason


def tasks(session: Session, workspace: str) -> list[Task]:
    """Test sets, then tracked tasks, each with the most recently run first."""
    sets = [Task(tests.name, "evaluation", tests.id) for tests in run_sets(session, workspace)]
    return [*sets, *_tracked_tasks(session, workspace)]


def _tracked_tasks(session: Session, workspace: str) -> Iterator[Task]:
    """A name holds the target only where the same type and metric have several. A forecast's data is part of it."""
    about = (col(Run.type), col(Run.metric), col(Run.group_key))
    groups = select(func.min(Run.id).label("member"), func.max(Run.created_at).label("newest"))
    groups = groups.where(col(Run.workspace_id) == workspace, col(Run.kind) == "tracked", col(Run.score).is_not(None))
    each = groups.where(col(Run.metric).is_not(None)).group_by(*about).subquery()
    query = select(*about, col(Revision.experiment)).join(each, each.c.member == Run.id).order_by(each.c.newest.desc())
    query = query.join(Revision, (col(Revision.run_id) == Run.id) & (col(Revision.number) == Run.revision))
    keys = defaultdict(list)
    for type, metric, key, experiment in session.connection().execute(query):
        target = [experiment.settings.target, experiment.settings.data if type == "forecast" else None]
        keys[type, metric, " of ".join(filter(None, target))].append(key)
    targets = Counter((type, metric) for type, metric, _ in keys)
    for (type, metric, named), own in keys.items():
        suffix = f" · {named or 'no target'}" if targets[type, metric] > 1 else ""
        yield Task(tracked_task(type, metric) + suffix, "tracked", None, type, metric, tuple(own))


def what_helped(session: Session, workspace: str, task: Task, *, fields: bool = True) -> Helped:
    runs, shown = _runs(session, workspace, task, _OF_GAINS)
    tried = [run for run in shown if run.edge and run.source not in SAME_OUTPUTS]
    gains = sorted((_gain(run, runs) for run in tried if run.edge.comparable), key=lambda gain: -gain.delta)
    found = fields_of(session, workspace, task) if fields and task.kind == "evaluation" else []
    return Helped(task.name, task.kind, gains, _by_lever(gains), found, len(tried) - len(gains))


def _runs(
    session: Session, workspace: str, task: Task, columns: Sequence[str]
) -> tuple[dict[str, Row[Any]], list[Row[Any]]]:
    """All of the task's by id, and those that count, oldest first."""
    query = select(*(getattr(Run, name) for name in columns)).where(col(Run.workspace_id) == workspace)
    if task.kind == "evaluation":
        query = query.where(col(Run.test_set_id) == task.test_set_id)
    else:
        query = query.where(col(Run.kind) == "tracked", col(Run.type) == task.type, col(Run.metric) == task.metric)
    found = session.connection().execute(query.order_by(col(Run.created_at))).all()
    runs = {run.id: run for run in found if task.kind == "evaluation" or run.group_key in task.groups}
    return runs, [run for run in runs.values() if not run.archived and run.status in (*SCORED, "stopped")]


def pareto_front(points: Mapping[str, tuple[float, float]]) -> set[str]:
    """Given each run's price and score: those that no other beats in one while it at least matches the other."""
    front, best = set(), -math.inf
    for _, same_price in groupby(sorted(points, key=lambda name: points[name][0]), lambda name: points[name][0]):
        scores = {name: points[name][1] for name in same_price}
        if (top := max(scores.values())) > best:
            front |= {name for name, score in scores.items() if score == top}
            best = top
    return front


def _gain(run: Row[Any], runs: Mapping[str, Row[Any]]) -> Gain:
    edge, parent = run.edge, runs.get(run.parent_id)
    return Gain(
        *(run.id, run.name, run.parent_id, parent.name if parent else "an earlier revision", edge.levers, edge.label),
        *(edge.delta, edge.interval, edge.tone, edge.within_noise, edge.incomplete, run.hypothesis),
        evidence=edge.evidence,
        shared=edge.shared,
        stopped=edge.stopped,
    )


def _by_lever(gains: Sequence[Gain]) -> list[LeverRecord]:
    groups = defaultdict(list)
    for gain in gains:
        groups[tuple(gain.levers)].append(gain)
    records = []
    for levers, own in groups.items():
        moved = [gain for gain in own if gain.tone != "neutral" and not gain.within_noise]
        tones = [gain.tone for gain in moved if gain.interval]
        counts = tones.count("better"), tones.count("worse"), len(own) - len(moved), len(moved) - len(tones)
        records.append(LeverRecord(list(levers), len(own), *counts, own[0].delta))
    return records


def _costs_per_result(session: Session, runs: Sequence[Row[Any]]) -> dict[str, float]:
    """From the readings that Compare takes its cost from. Rounded, so that two equal runs stay equal."""
    kept = _costs.setdefault(session.connection().engine, {})
    stale = {run.id: run.stamp for run in runs if run.id not in kept or kept[run.id][0] != run.stamp}
    query, waiting = select(col(Selection.run_id), col(Selection.breakdown)), iter(stale)
    while ids := list(islice(waiting, _RUNS_A_READ)):
        for run_id, stored in session.connection().execute(query.where(col(Selection.run_id).in_(ids))):
            costs = BreakdownScores.from_bytes(stored).measures["cost"].values if stored else ()
            kept[run_id] = stale[run_id], float(f"{math.fsum(costs) / len(costs):.9g}") if costs else None
    return {run.id: cost for run in runs if run.id in kept and (cost := kept[run.id][1]) is not None}


def fields_of(session: Session, workspace: str, task: Task) -> list[Field]:
    """The largest first."""
    runs, shown = _runs(session, workspace, task, _OF_FIELDS)

    def repeats_its_parent(run: Row[Any]) -> bool:
        parent = runs.get(run.parent_id)
        return run.source == "replicate" or (
            run.source == "rescore" and parent is not None and parent.group_key == run.group_key
        )

    ranked = [run for run in shown if run.status == "succeeded" and not repeats_its_parent(run)]
    fields = []
    for group in groups_of([RankedRun(run.id, run.score, "higher", run.group_key, run.vars_key) for run in ranked]):
        members = [runs[member.id] for member in group]
        costs = _costs_per_result(session, [run for run in members if run.cost is not None])
        cheap = pareto_front({name: (cost, runs[name].score) for name, cost in costs.items()})
        quick = pareto_front({run.id: (run.latency, run.score) for run in members if run.latency is not None})
        points = [
            Point(
                run.id,
                run.name,
                run.score,
                costs.get(run.id),
                run.latency,
                run.id in cheap,
                run.id in quick,
                run.cost_at_most,
            )
            for run in members
        ]
        fields.append(Field(members[-1].version, members[-1].tests, points))
    return sorted(fields, key=lambda field: (-len(field.points), -field.version))
