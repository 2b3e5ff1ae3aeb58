"""Sorting, filtering and plotting all runs by any column, without ranking together what cannot be."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter

from branchmark.errors import BadInput
from branchmark.lineage.levers import LEVERS
from branchmark.lineage.outline import ranking_score
from branchmark.lineage.paired import ROUNDING
from branchmark.lineage.wording import measure
from branchmark.model.spec import GIT_COMMIT
from branchmark.model.tree import Node, Tree
from branchmark.runs.columns import STANDARD, Cell, Cells, Column

UNSET = "unset"
_SHORT = 40  # characters
_NAMING = ("target", "split", "sample", "filter behaviors", "filter categories", "filter text")  # tell rankings apart


@dataclass(frozen=True)
class Condition:
    """Bounds are inclusive, and in the units that the table shows: percent for an evaluation's score."""

    key: str
    low: float | None = None
    high: float | None = None
    among: Sequence[str] = ()


@dataclass(frozen=True)
class Ranking:
    """Succeeded runs whose scores can be held against each other: a group, as for Group best."""

    id: str
    title: str
    runs: int


class Leaderboard:
    """The runs with these ids, the newest first. Ranks are among all of the tree's runs."""

    def __init__(self, tree: Tree, cells: Mapping[str, Cells], ids: set[str]) -> None:
        self._tree, self.cells = tree, cells
        self.runs = [node for node in reversed(tree.nodes) if node.id in ids]

    @cached_property
    def nodes(self) -> dict[str, Node]:
        """All runs, listed or not."""
        return {node.id: node for node in self._tree.nodes}

    @cached_property
    def rankings(self) -> dict[str, Ranking]:
        """The one with the newest run first."""
        sizes = Counter(node.group for node in self.runs if node.group)
        titles = {group: self._title(self.nodes[group]) for group in sizes}
        times = Counter(titles.values())
        return {
            group: Ranking(group, title + f" · like {self.nodes[group].name}" * (times[title] > 1), sizes[group])
            for group, title in titles.items()
        }

    @cached_property
    def columns(self) -> dict[str, Column]:
        """Of all runs, so that a filter that leaves none takes no column away. No two have the same title."""
        shapes = {id(cells.columns): cells.columns for cells in self.cells.values()}
        found = {column.key: column for shape in shapes.values() for column in shape if column.key not in STANDARD}
        times = Counter(column.title for column in (*STANDARD.values(), *found.values()))
        times.update(("Rank", "Ranked among", "Caveat"))
        return STANDARD | {
            key: replace(column, title=key) if times[column.title] > 1 else column for key, column in found.items()
        }

    def differing(self, runs: Sequence[Node]) -> list[Column]:
        """The settings that differ among runs of one kind: first those that most runs have, then by lever."""
        having: Counter[Column] = Counter()
        for kind in ("evaluation", "tracked"):
            own = [self.cells[run.id] for run in runs if run.kind == kind]
            shapes = {id(cells.columns): cells.columns for cells in own}
            counts: Counter[str] = Counter()
            for shape, times in Counter(id(cells.columns) for cells in own).items():
                counts.update({column.key: times for column in shapes[shape] if column.role == "setting"})
            values = [cells.values for cells in own]
            for key, times in counts.items():
                if times < len(own) or len(set(map(itemgetter(key), values))) > 1:
                    having[self.columns[key]] += times
        levers = {lever: place for place, lever in enumerate([*LEVERS, None])}
        return sorted(having, key=lambda one: (one.title == GIT_COMMIT, -having[one], levers[one.lever], one.title))

    def offered(self, runs: Sequence[Node], differing: Sequence[Column]) -> list[Column]:
        """The columns that these runs fill: the settings that differ, then the figures, then the other settings."""
        shapes = {id(shape): shape for shape in (self.cells[run.id].columns for run in runs)}
        filled = {column.key for shape in shapes.values() for column in shape} or set(STANDARD)
        rest = [column for key, column in self.columns.items() if key in filled]
        return list(dict.fromkeys([*differing, *sorted(rest, key=lambda one: one.role == "setting")]))

    def values_of(self, runs: Iterable[Node], key: str) -> Counter[Cell | None]:
        return Counter(self.cells[run.id].values.get(key) for run in runs)

    def filtered(self, runs: Sequence[Node], conditions: Iterable[Condition]) -> list[Node]:
        for condition in conditions:
            column = self._usable(condition.key)
            runs = [run for run in runs if self._meets(run, column, condition)]
        return list(runs)

    def ordered(self, runs: Sequence[Node], key: str, *, descending: bool) -> list[Node]:
        """Runs without a value come last, and runs that did not succeed come after those that did.

        Scores are ordered within each ranking, one ranking after the other. For `score`, descending is best first.
        """
        column = self._usable(key)
        parts: dict[object, list[Node]] = {group: [] for group in self.rankings} | {"whole": []}
        unranked, blank = [], []
        for run in runs:
            if key not in self.cells[run.id].values:
                blank.append(run)
            elif not self.counts(run, column):
                unranked.append(run)
            else:
                parts[run.group if column.role == "score" else "whole"].append(run)

        def value(run: Node) -> tuple[bool, Cell]:
            cell = self.cells[run.id].values[key]
            if isinstance(cell, str):
                return True, cell.casefold()
            return False, -cell if key == "score" and run.direction == "lower" else cell

        for part in parts.values():
            if column.role == "score":  # a tie goes to the earliest, as matching a run is not beating it
                part.reverse()
            part.sort(key=value, reverse=descending)
            if key == "score":
                part.sort(key=lambda run: run.rebaselined)
        return [*(run for part in parts.values() for run in part), *unranked, *blank]

    def ranks(self, runs: Iterable[Node]) -> dict[str, tuple[int, int]]:
        """Each run's place by score, and among how many. A run that cannot be Group best has none."""
        wanted = [run for run in runs if run.group and not run.rebaselined]
        merits: dict[str | None, list[float]] = defaultdict(list)
        groups = {run.group for run in wanted}
        for node in self._tree.nodes:
            if node.group in groups and (merit := ranking_score(node)) is not None:
                merits[node.group].append(merit)
        for group in merits.values():
            group.sort()

        def place(own: float, others: list[float]) -> int:
            return 1 + len(others) - bisect_right(others, own + abs(own) * ROUNDING)

        return {run.id: (place(ranking_score(run) or 0, merits[run.group]), len(merits[run.group])) for run in wanted}

    def plotted(self, runs: Sequence[Node], x: str, y: str) -> list[Node]:
        """Those with both values. Where an axis is a score, only those of the first ranking that has any."""
        columns = [self._usable(x), self._usable(y)]
        for column in columns:
            runs = [run for run in runs if column.key in self.cells[run.id].values and self.counts(run, column)]
        if runs and any(column.role == "score" for column in columns):
            return [run for run in runs if run.group == runs[0].group]
        return list(runs)

    @staticmethod
    def counts(run: Node, column: Column) -> bool:
        """Whether the run's value may be held against others."""
        if column.role == "score":
            return run.group is not None
        return column.role != "total" or run.status == "succeeded"

    def _usable(self, key: str) -> Column:
        if key not in self.columns:
            raise BadInput(f"No run has the column {key!r}.")
        if (column := self.columns[key]).role == "held_out":
            raise BadInput(f"{column.title} is measured on held-out data, so nothing sorts, filters or plots by it.")
        return column

    def _meets(self, run: Node, column: Column, condition: Condition) -> bool:
        cell, low, high = self.cells[run.id].values.get(column.key), condition.low, condition.high
        if condition.among and cell_text(cell) not in condition.among:
            return False
        if low is None and high is None:
            return True
        if cell is None or isinstance(cell, str):
            return False
        shown = round(cell * 100, 9) if in_percent(column, run) else cell
        return (low is None or low <= shown) and (high is None or shown <= high)

    def _title(self, first: Node) -> str:
        values = self.cells[first.id].values
        what = f"{first.test_set} v{first.version}" if first.kind == "evaluation" else None
        metrics = str(values.get("setting:metric", ""))
        scored_by = first.metric or (metrics if 0 < len(metrics) <= _SHORT else measure(first))
        design = (f"{name} {cell_text(values[key])}" for name in _NAMING if (key := f"setting:{name}") in values)
        return " · ".join(map(str, filter(None, [what, scored_by, *design])))


def in_percent(column: Column, run: Node) -> bool:
    return column.unit == "rate" or (column.unit == "score" and run.kind == "evaluation")


def cell_text(cell: Cell | None) -> str:
    """1 and 1.0 are one value."""
    return UNSET if cell is None else cell if isinstance(cell, str) else repr(cell).removesuffix(".0")
