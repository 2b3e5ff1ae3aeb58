"""From an outline of the tree to the cards and arrows that show it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from branchmark.lineage.forest import Forest
from branchmark.lineage.outline import Outline
from pages.widgets.shell.theme import Palette
from pages.widgets.tree.canvas import Card, Point
from pages.widgets.tree.canvas_cards import fold_card, run_card
from pages.widgets.tree.canvas_edges import Arrow, run_arrow
from pages.widgets.tree.tree_trail import Trail


@dataclass(frozen=True)
class Emphasis:
    wanted: Collection[str]  # the others are drawn only for their descendants' sake
    session: Collection[str]
    trail: Trail | None

    def fades(self, run_id: str) -> bool:
        outside = bool(self.session) and run_id not in self.session
        return run_id not in self.wanted or outside or (self.trail is not None and run_id not in self.trail.runs)


def picture(
    forest: Forest, drawn: Outline, places: Mapping[str, Point], emphasis: Emphasis, colours: Palette
) -> dict[str, Card]:
    to_best = set() if emphasis.trail else _paths_to_best(forest, drawn)
    cards = {}
    for item, parent in drawn.parents.items():
        arrow = Arrow(colours.neutral, 1, to_best=item in to_best)
        if fold := drawn.folds.get(item):
            image = fold_card(fold, colours)
        else:
            node, edge, faded = forest.nodes[item], forest.edges.get(item), emphasis.fades(item)
            followed = emphasis.trail.runs.get(item) if emphasis.trail else None
            mark = "This session" if item in emphasis.session else ""
            image = run_card(node, edge, colours, faded=faded, mark=mark, followed=followed)
            if edge:
                arrow = run_arrow(node, edge, colours, faded=faded, to_best=item in to_best, trail=emphasis.trail)
        cards[item] = Card("fold" if fold else "run", image, places[item], parent, arrow)
    return cards


def _paths_to_best(forest: Forest, drawn: Outline) -> set[str]:
    on_path = set()
    for item, parent in reversed(drawn.parents.items()):
        node = drawn.folds[item].best if item in drawn.folds else forest.nodes[item]
        if item in on_path or (node and node.group_best):
            on_path |= {item, parent or item}
    return on_path
