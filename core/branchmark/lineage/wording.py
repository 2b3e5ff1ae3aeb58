"""How a run and its edge read, the same on a card, in the panel and in the terminal."""

from branchmark import formats
from branchmark.model.edge import Edge
from branchmark.model.run import ACTIVE, STAGE_NAMES
from branchmark.model.tree import Node

NOT_COMPARABLE = "Not comparable with its parent"
SIGNS = {"better": "▲", "worse": "▼", "neutral": "="}


def outcome(node: Node, edge: Edge | None) -> str:
    """The change against the parent, or why there is none."""
    if edge is None:
        return "Its parent was deleted" if node.parent_deleted else "Root"
    if edge.delta is None:
        if edge.incomplete:
            return incomplete(edge)
        if not edge.unscored:
            return NOT_COMPARABLE
        return (
            "No score yet" if node.status in ACTIVE else "No score" if node.score is None else "Its parent has no score"
        )
    delta = formats.delta(edge.delta, node.kind)
    if is_copy(node, edge):
        return "Same as parent"
    if edge.incomplete:
        return f"{delta}, {incomplete(edge)}"
    if edge.parent_changed:
        return f"{SIGNS[edge.tone]} {delta} vs earlier revision"
    return f"{SIGNS[edge.tone]} {delta} {coverage(edge) or 'vs parent'}"


def incomplete(edge: Edge) -> str:
    return f"incomplete: {formats.count(edge.incomplete, 'error')}"


def coverage(edge: Edge) -> str:
    """Which tests a delta is over, where that is not all of them."""
    if edge.stopped:
        return f"on {formats.count(edge.shared or 0, 'test')}, stopped early"
    if edge.shared is None or not (edge.new or edge.dropped):
        return ""
    others = (f"{n:,} {word}" for n, word in ((edge.new, "new"), (edge.dropped, "dropped")) if n)
    return ", ".join([f"on {edge.shared:,} shared", *others])


def is_copy(node: Node, edge: Edge) -> bool:
    """Whether the run is a duplicate that still equals its original."""
    return node.source == "replicate" and edge.delta == 0 and not (edge.levers or edge.parent_changed or edge.fixed)


def is_noise(node: Node, edge: Edge | None) -> bool:
    return edge is not None and edge.within_noise and not edge.incomplete and not is_copy(node, edge)


def caveat(node: Node, edge: Edge | None) -> str:
    """What must stand beside a delta that is not shown to be more than noise."""
    if is_noise(node, edge):
        return "within noise"
    return "no interval" if edge and edge.delta and edge.interval is None else ""


def selection_score(node: Node) -> str:
    return formats.NOTHING if node.score is None else f"{formats.score(node.score, node.kind)} {node.split}"


def measure(node: Node) -> str:
    return node.metric or ("pass rate" if node.kind == "evaluation" else "no metric")


def tracked_task(type: str | None, metric: str | None) -> str:
    return " · ".join(filter(None, [type, metric or "no metric"]))


def markers(node: Node) -> list[str]:
    stage = [STAGE_NAMES[node.stage]] if node.stage in ("production", "shadow") else []
    sweep = [f"Best of {node.best_of_sweep}: optimistic"] if node.best_of_sweep else []
    return [*(["Group best"] if node.group_best else []), *stage, *sweep]
