"""Where each card goes: a column for each generation, and branches packed as closely as their outlines allow."""

from collections import defaultdict
from collections.abc import Mapping

Place = tuple[int, float]  # column, row
ROOT_GAP = 0.2  # rows


def layout(parents: Mapping[str, str | None]) -> dict[str, Place]:
    """`parents` lists each item after its parent. A parent is level with the middle of its children."""
    children = defaultdict(list)
    for item, parent in parents.items():
        children[parent].append(item)
    offsets: dict[str, float] = {}  # from the parent's row
    spans: dict[str, list[tuple[float, float]]] = {}  # a branch's top and bottom row in each of its columns

    def stack(items: list[str], *, are_roots: bool = False) -> list[tuple[float, float]]:
        whole: list[tuple[float, float]] = []
        for item in items:
            span = spans.pop(item)
            if are_roots and whole:  # separate trees never interlock, so each reads as one block
                shift = max(low for _, low in whole) - min(top for top, _ in span) + 1 + ROOT_GAP
            else:
                shift = max((low - top + 1 for (_, low), (top, _) in zip(whole, span, strict=False)), default=0.0)
            offsets[item] = shift
            moved = [(top + shift, low + shift) for top, low in span]
            shared = [(top, low) for (top, _), (_, low) in zip(whole, moved, strict=False)]
            whole = shared + whole[len(shared) :] + moved[len(shared) :]
        return whole

    for item in reversed(list(parents)):
        below = stack(children[item])
        middle = sum(below[0]) / 2 if below else 0
        for child in children[item]:
            offsets[child] -= middle
        spans[item] = [(0.0, 0.0), *((top - middle, low - middle) for top, low in below)]
    stack(children[None], are_roots=True)

    places: dict[str, Place] = {}
    for item, parent in parents.items():
        column, row = places[parent] if parent else (-1, 0.0)
        places[item] = column + 1, row + offsets[item]
    return places
