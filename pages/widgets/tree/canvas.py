"""Drawing cards and arrows with streamlit-agraph."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import orjson
import streamlit as st
from streamlit.components.v1 import declare_component

from branchmark.server.headers import package_folder
from pages.widgets.shell.assets import component
from pages.widgets.shell.theme import Palette
from pages.widgets.tree.canvas_cards import HEIGHT, SCALE, WIDTH
from pages.widgets.tree.canvas_edges import CURVE, LEVEL, Arrow, arrow_edges

COLUMN, ROW = WIDTH + CURVE + LEVEL, HEIGHT + 26
MARGIN = 16
SLACK = 1.3  # a tree that is only this much too large is still shown whole
Point = tuple[float, float]
Box = tuple[Point, Point]

_STEERING = "tree-steering"
_POINT = "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' width='4' height='4'/>"
_OPTIONS = {
    "width": "100%",
    "height": "calc(100vh - 0px)",  # the library takes only lengths that name px or %
    "autoResize": True,
    "physics": {"enabled": False},
    "layout": {"hierarchical": False, "improvedLayout": False},
    "nodes": {"chosen": False, "borderWidth": 0, "shapeProperties": {"useImageSize": True, "interpolation": False}},
    "edges": {"chosen": False, "arrowStrikethrough": False},
    "interaction": {
        "dragNodes": False,
        "selectable": False,  # assets/components/canvas.js takes the clicks
        "tooltipDelay": 150,
        "zoomSpeed": 0.6,
        "keyboard": {"enabled": True, "bindToWindow": False, "autoFocus": False},
    },
}


@dataclass(frozen=True)
class Card:
    kind: Literal["run", "fold"]
    image: str
    at: Point
    parent: str | None
    arrow: Arrow  # from the parent


def draw_canvas(cards: Mapping[str, Card], colours: Palette) -> None:
    nodes = []
    edges: list[dict[str, Any]] = []
    parents = {card.parent for card in cards.values()}
    for item, card in cards.items():
        x, y = card.at
        if item in parents:
            nodes.append(_node(f"{item}~out", (x + WIDTH / 2 - 1, y)))
        if card.parent:
            nodes += [_node(f"{item}~bend", (x - WIDTH / 2 - LEVEL, y)), _node(f"{item}~in", (x - WIDTH / 2 + 1, y))]
            edges += arrow_edges(item, card.parent, card.arrow, colours)
        nodes.append(_node(item, card.at, card.image) | {"card": card.kind})
    edges.sort(key=lambda edge: (not edge["background"]["enabled"], edge["width"]))  # a glow lies under other lines
    # `agraph()` takes no key, and so would lose the zoom at every change.
    agraph = declare_component("agraph", path=package_folder("streamlit_agraph") / "frontend" / "build")
    data = orjson.dumps({"nodes": nodes, "edges": edges}).decode()
    agraph(data=data, config=orjson.dumps(_OPTIONS).decode(), key="tree-agraph")


def steer_canvas(*, view: int, window: Box, selected: str | None, panel: int) -> None:
    """The zoom stays for as long as `view` does, and a new view shows `window`.

    The library reports no second click on a card, and loads its whole frame anew to change the view. So this does both,
    and as it is an element of its own, a click need not send the tree again.
    """
    asked = {
        "view": view,
        "window": [[x * SCALE, y * SCALE] for x, y in window],
        "selected": selected,
        "ring": [(WIDTH + 12) * SCALE, (HEIGHT + 12) * SCALE],
        "panel": panel,
    }
    component("canvas")(key=_STEERING, data=asked, on_clicked_change=lambda: None)


def clicked_card() -> str:
    """The run or fold that was just clicked, if any."""
    return str((st.session_state.get(_STEERING) or {}).get("clicked") or "")


def window_on(cards: Mapping[str, Card], centre: str | None, room: Point | None) -> Box:
    """All the cards if they fit in `room`, and else that much of them around the centre."""
    middle = cards[centre].at if centre else next(iter(cards.values())).at
    ends = []
    for axis, half in enumerate((WIDTH / 2, HEIGHT / 2 + 12)):
        places = [card.at[axis] for card in cards.values()]
        low, high = min(places) - half, max(places) + half
        if room and high - low > room[axis] * SLACK:
            low = min(max(low, middle[axis] - room[axis] / 2), high - room[axis])
            high = low + room[axis]
        ends.append((low - MARGIN, high + MARGIN))
    (left, right), (top, bottom) = ends
    return (left, top), (right, bottom)


def _node(node_id: str, at: Point, image: str = _POINT) -> dict[str, Any]:
    """No node has a title, which the library would run as HTML. `div` keeps a double click from opening one."""
    look = {"shape": "image", "image": image, "size": "auto"}
    return {"id": node_id, "x": round(at[0] * SCALE), "y": round(at[1] * SCALE), "div": {"innerHTML": ""}, **look}
