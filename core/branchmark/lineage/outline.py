"""Which runs of a large tree are drawn. The others are collapsed into folds, which the reader can open."""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from branchmark.lineage.forest import Forest
from branchmark.model.run import ACTIVE
from branchmark.model.tree import Node

MAX_UNFOLDED = 40  # a tree of up to this many runs is drawn whole
MAX_DRAWN = 16  # runs of a larger tree, not counting its forks and what the reader opened
MAX_CHILDREN = 4  # of one run, until the reader opens more
RUNS_PER_CLICK = 10


@dataclass(frozen=True, slots=True)
class Fold:
    """Hidden runs: those between `above` and `below`, or else the branches of `above` in which nothing is drawn."""

    above: str | None
    below: str | None
    runs: list[str]
    best: Node | None
    """The best run of the fold's largest group. Scores of different groups cannot be ranked."""
    groups: int

    @property
    def id(self) -> str:
        return f"between:{self.below}" if self.below else f"under:{self.above or ''}"


@dataclass(frozen=True)
class Outline:
    parents: dict[str, str | None]
    """The parent in the drawing of each drawn run and fold, in drawing order."""
    folds: dict[str, Fold]

    @property
    def runs(self) -> list[str]:
        return [item for item in self.parents if item not in self.folds]


def outline(
    forest: Forest,
    wanted: Collection[str],
    *,
    first: Sequence[str] = (),
    opened: Collection[str] = (),
    closed: Collection[str] = (),
) -> Outline:
    """Outlines the `wanted` runs with their ancestors.

    The `first` runs have priority, and `opened` ones are drawn in addition. Nothing under a `closed` run is drawn.
    """
    kept = forest.with_ancestors(wanted)
    order = [run_id for run_id in forest.order if run_id in kept]
    drawable = kept.difference(*(forest.descendants(run_id) for run_id in closed))
    drawn = (
        drawable
        if len(kept) <= MAX_UNFOLDED
        else _choose_runs(forest, wanted, drawable, first) | drawable.intersection(opened)
    )
    drawn = _with_forks(forest, order, drawn)
    hidden = _hidden_groups(forest, order, drawn)
    if single := {runs[0] for runs in hidden.values() if len(runs) == 1} & drawable:  # a fold would take as much room
        drawn |= single
        hidden = _hidden_groups(forest, order, drawn)
    folds = [_fold(forest, above, below, runs) for (above, below), runs in hidden.items()]
    before = {fold.below: fold for fold in folds if fold.below}
    parents: dict[str, str | None] = {}
    for run_id in order:
        if run_id in drawn:
            if fold := before.get(run_id):
                parents[fold.id] = fold.above
            parents[run_id] = fold.id if fold else forest.parents.get(run_id)
    parents |= {fold.id: fold.above for fold in folds if not fold.below}
    return Outline(parents, {fold.id: fold for fold in folds})


def unfolded(forest: Forest, fold: Fold) -> list[str]:
    """The runs that a click on the fold opens: the nearest ones, and the fold's best run."""
    inside = set(fold.runs)
    if fold.below:
        return [run_id for run_id in islice(forest.ancestors(fold.below), RUNS_PER_CLICK) if run_id in inside]
    found: list[str] = []
    queue = deque([fold.above])
    while queue and len(found) < RUNS_PER_CLICK:
        children = _best_first(forest, (child for child in forest.children.get(queue.popleft(), ()) if child in inside))
        found += children
        queue += children
    return found[:RUNS_PER_CLICK] + ([fold.best.id] if fold.best else [])


def landmarks(nodes: Sequence[Node]) -> list[str]:
    """The runs that a reader is most likely to look for: active, best, in production or shadow, and newest."""
    newest = nodes[::-1]
    kinds: list[tuple[int, Iterable[Node]]] = [
        (3, (node for node in newest if node.status in ACTIVE)),
        (3, (node for node in newest if node.group_best)),
        (3, (node for node in newest if node.stage in ("production", "shadow"))),
        (1, newest),
    ]
    return list(dict.fromkeys(node.id for limit, found in kinds for node in islice(found, limit)))


def ranking_score(node: Node) -> float | None:
    """Higher is better, within a group. None for a run that cannot be a group's best."""
    if node.score is None or node.group is None or node.rebaselined:
        return None
    return -node.score if node.direction == "lower" else node.score


def _choose_runs(forest: Forest, wanted: Collection[str], drawable: set[str], first: Sequence[str]) -> set[str]:
    """The important runs, their parents so that their edges show, and then neighbours until the limit is reached."""
    matches = [node for node in forest.tree.nodes if node.id in wanted and node.id in drawable]
    important = landmarks(matches)
    if len(matches) < len(drawable):  # a search or filter: what it found matters more than the neighbours
        important += [node.id for node in matches[-RUNS_PER_CLICK:]]
    seeds = [run_id for run_id in dict.fromkeys(chain(first, important)) if run_id in drawable][:MAX_UNFOLDED]
    drawn = dict.fromkeys(chain(seeds, filter(None, map(forest.parents.get, seeds))))
    queue: deque[str | None] = deque([*drawn, None])
    while queue and len(drawn) < MAX_DRAWN:
        at = queue.popleft()
        children = _best_first(forest, (child for child in forest.children.get(at, ()) if child in drawable))
        for near in [*children[:MAX_CHILDREN], forest.parents.get(at or "")]:
            if near and near not in drawn:
                drawn[near] = None
                queue.append(near)
    return set(drawn)


def _best_first(forest: Forest, ids: Iterable[str]) -> list[str]:
    """Each group's runs by score, the groups in order of their newest run, and last the runs that are not ranked."""
    nodes = [forest.nodes[run_id] for run_id in ids][::-1]
    places = {group: place for place, group in enumerate(dict.fromkeys(node.group for node in nodes))}
    nodes.sort(key=lambda node: (ranking_score(node) is None, places[node.group], -(ranking_score(node) or 0)))
    return [node.id for node in nodes]


def _with_forks(forest: Forest, order: list[str], drawn: set[str]) -> set[str]:
    """Adds the roots of the drawn runs and the runs where their branches fork, to keep the tree's true shape."""
    lines = forest.with_ancestors(drawn)
    forks = Counter(forest.parents.get(run_id) for run_id in lines)
    return drawn | {
        run_id for run_id in order if run_id in lines and (forks[run_id] > 1 or run_id not in forest.parents)
    }


def _hidden_groups(forest: Forest, order: list[str], drawn: set[str]) -> dict[tuple[str | None, str | None], list[str]]:
    tops: dict[str, str] = {}  # for each hidden run, the highest of the hidden runs that it is joined to
    below: dict[str, str] = {}
    for run_id in order:
        top = tops.get(forest.parents.get(run_id, ""))
        if run_id not in drawn:
            tops[run_id] = top or run_id
        elif top:
            below[top] = run_id
    hidden = defaultdict(list)
    for run_id, top in tops.items():
        hidden[forest.parents.get(top), below.get(top)].append(run_id)
    return hidden


def _fold(forest: Forest, above: str | None, below: str | None, runs: list[str]) -> Fold:
    ranked = [node for run_id in runs if ranking_score(node := forest.nodes[run_id]) is not None]
    sizes = Counter(node.group for node in ranked)
    main = max(sizes, key=sizes.__getitem__, default=None)
    best = max((node for node in ranked if node.group == main), key=lambda node: ranking_score(node) or 0, default=None)
    return Fold(above, below, runs, best, len(sizes))
