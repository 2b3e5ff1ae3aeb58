"""A workspace's runs as a family. Dataclasses, as thousands are built for one page."""

from dataclasses import dataclass
from datetime import datetime

from branchmark.model.edge import Edge
from branchmark.model.experiment import Direction
from branchmark.model.run import Kind, Source, Split, Stage, Status
from branchmark.model.spec import Hypothesis

STAGE_ORDER: tuple[Stage, ...] = ("archived", "validated", "shadow", "production")  # of several, the last is shown


@dataclass(frozen=True)
class RunBasics:
    """What both a run's record and its node in the tree say."""

    id: str
    name: str
    kind: Kind
    type: str
    status: Status
    tags: list[str]
    archived: bool
    parent_id: str | None
    source: Source | None
    hypothesis: Hypothesis | None
    test_set: str | None
    version: int | None
    errors: int
    cut_off: int
    done: int
    planned: int
    metric: str | None
    """What the score measures. For an evaluation, None is the pass rate."""
    split: Split
    score: float | None
    holdout_score: float | None
    created_at: datetime


@dataclass(frozen=True, slots=True)
class Node(RunBasics):
    direction: Direction | None
    parent_deleted: bool
    backfilled: bool
    test_set_id: str | None
    sweep_id: str | None
    session_id: str | None
    step_id: str | None
    skill: str | None
    group: str | None = None
    """Runs that are ranked together have the id of the earliest of them here."""
    group_best: bool = False
    rebaselined: bool = False
    """A constraint hypothesis rules its settings out of Group best."""
    best_of_sweep: int | None = None
    """The number of runs that it was picked from, which makes its score an optimistic estimate."""
    stage: Stage | None = None
    """The most advanced stage of the models registered from it."""


class TreeEdge(Edge):
    parent: str
    child: str
    source: Source | None
    hypothesis: Hypothesis | None
    backfilled: bool


@dataclass(frozen=True, slots=True)
class OutsideModel:
    """A model in production that has no experiment."""

    model: str
    version: int


@dataclass(frozen=True)
class Tree:
    nodes: list[Node]
    """Oldest first."""
    edges: list[TreeEdge]
    production_without_experiment: list[OutsideModel]
