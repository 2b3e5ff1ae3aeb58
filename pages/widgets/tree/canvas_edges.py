"""The arrows of the tree: a curve out of the parent, then a level stretch that carries the label."""

import re
from dataclasses import dataclass
from typing import Any

from branchmark import formats
from branchmark.lineage import wording
from branchmark.model.tree import Node, TreeEdge
from pages.widgets.elements.figures import doubt, interval_text
from pages.widgets.shell.theme import Palette
from pages.widgets.tree.canvas_cards import SCALE, blend, tone_colour
from pages.widgets.tree.canvas_text import FONT, one_line, width, wrap
from pages.widgets.tree.tree_trail import Trail

CURVE, LEVEL = 30, 122
LABEL_SIZE, LABEL_ROOM, LABEL_LINES = 13, LEVEL - 6, 3
_CHANGES = re.compile(r", (?=[^,:→]+: )| (?=and [\d,]+ more$)")
_PIECES = re.compile(r"(?<=:) | (?=→)")


@dataclass(frozen=True)
class Arrow:
    colour: str
    width: float = 1.4
    dashed: bool = False
    to_best: bool = False
    above: str = ""  # the levers
    below: str = ""  # the hypothesis
    alert: str = ""
    tooltip: str = ""
    levers: tuple[str, ...] = ()
    interval: str = ""


def run_arrow(
    node: Node, edge: TreeEdge, colours: Palette, *, faded: bool, to_best: bool, trail: Trail | None
) -> Arrow:
    noise = wording.is_noise(node, edge)
    alert, colour = "", tone_colour(edge.tone, colours)
    weight = 1 if noise else 1.4 if edge.tone == "neutral" else 2.6
    if trail:
        alert, colour, weight = {
            "broke": (f"✕ {trail.alerts[0]} here", colours.worse, 3.6),
            "fixed": (f"✓ {trail.alerts[1]} here", colours.better, 2.6),
            None: ("", colours.neutral, 1.2),
        }[trail.runs[node.id].change if node.id in trail.runs else None]
    expected = f"“{edge.hypothesis.expected}”" if edge.hypothesis else ""
    verdict = ", ".join(filter(None, [wording.outcome(node, edge), "" if edge.incomplete else doubt(edge)]))
    told = (edge.label, expected, verdict, interval_text(edge, node.kind) if edge.delta else "", edge.reason or "")
    tips = "\n".join(line for text in told for line in wrap(text, 420, 14, 6))
    shown = edge.interval if node.kind == "tracked" and edge.delta and not trail else None
    interval = formats.delta_interval(shown, node.kind) if shown else ""
    colour = blend(colour, colours.background, 0.4) if faded else colour
    copy = edge.source == "replicate"
    return Arrow(colour, weight, copy, to_best, edge.label, expected, alert, tips, tuple(edge.levers), interval)


def arrow_edges(item: str, parent: str, arrow: Arrow, colours: Palette) -> list[dict[str, Any]]:
    """Every key is always given, as an update keeps what it does not mention."""
    glow = blend(colours.warning, colours.background, 0.22)
    shared = {
        "color": {"color": arrow.colour, "inherit": False},
        "width": arrow.width * SCALE,
        "dashes": [8, 6] if arrow.dashed else False,
        "background": {"enabled": arrow.to_best, "color": glow, "size": 9 * SCALE},
        "title": arrow.tooltip or None,
        "smooth": {"enabled": True, "type": "cubicBezier", "forceDirection": "horizontal", "roundness": 0.9},
    }
    curve = {"arrows": {"to": {"enabled": False}}}
    ink = blend(arrow.colour, colours.text, 0.8)
    level = {
        "arrows": {"to": {"enabled": True, "scaleFactor": 11 / (15 / SCALE + 3 * arrow.width)}},
        "label": _label(arrow),
        "font": {
            "multi": "html",
            "face": FONT,
            "size": LABEL_SIZE * SCALE,
            "color": ink,
            "strokeWidth": 0,
            "bold": {"face": FONT, "size": LABEL_SIZE * SCALE, "color": arrow.colour},
            "ital": {"face": FONT, "size": LABEL_SIZE * SCALE, "color": blend(ink, colours.muted, 0.35)},
            "mono": {"size": 14 * SCALE, "vadjust": 0},
        },
    }
    return [
        {"id": f"curve:{item}", "from": f"{parent}~out", "to": f"{item}~bend", **shared, **curve},
        {"id": f"level:{item}", "from": f"{item}~bend", "to": f"{item}~in", **shared, **level},
    ]


def _label(arrow: Arrow) -> str:
    """A label is centred on its edge, so blank lines even out what is above and below."""
    below = [f"<b>{arrow.alert}</b>"] if arrow.alert else wrap(arrow.interval, LABEL_ROOM, LABEL_SIZE, 2)
    below += [f"<i>{_plain(line)}</i>" for line in wrap(arrow.below, LABEL_ROOM, LABEL_SIZE, LABEL_LINES - len(below))]
    above = _lever_lines(arrow, LABEL_LINES if below else 2 * LABEL_LINES)
    if len(above) > LABEL_LINES:
        middle = (len(above) + 1) // 2
        above, below = above[:middle], above[middle:]
    blank = ["\u00a0"] * abs(len(above) - len(below))
    lines = [*above, "<code> </code>", *below]
    return "\n".join(lines + blank if len(above) > len(below) else blank + lines)


def _lever_lines(arrow: Arrow, limit: int) -> list[str]:
    """The biggest changes in full, and then only the names of the levers that have no room."""
    lines: list[str] = []
    texts = arrow.above.split(" · ")
    for place, text in enumerate(texts):
        room = limit - len(lines) - (place < len(texts) - 1)
        own = [line for change in _CHANGES.split(text) for line in _change_lines(change)]
        if place and len(own) > room:
            rest = ", ".join(arrow.levers[place:]) or "more"
            lines += wrap(f"+ {rest}", LABEL_ROOM, LABEL_SIZE, limit - len(lines))
            break
        lines += own if len(own) <= room else wrap(text, LABEL_ROOM, LABEL_SIZE, room)
    return [_plain(line) for line in lines]


def _change_lines(change: str) -> list[str]:
    """A setting's name, its old value and its new one each stay in one piece."""
    lines: list[str] = []
    for piece in _PIECES.split(change):
        if lines and width(f"{lines[-1]} {piece}", LABEL_SIZE) <= LABEL_ROOM and not lines[-1].endswith(":"):
            lines[-1] += f" {piece}"
        else:
            lines += wrap(piece, LABEL_ROOM, LABEL_SIZE, 2 if " " in piece.strip("→ ") else 1)
    return [change] if width(change, LABEL_SIZE) <= LABEL_ROOM else lines


def _plain(line: str) -> str:
    """A zero-width space keeps users' text from reading as a tag or an entity."""
    return one_line(line).replace("<", "<\u200b").replace("&", "&\u200b")
