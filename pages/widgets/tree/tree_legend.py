"""The key to the canvas."""

import htpy as h

from pages.widgets.elements.markup import tinted
from pages.widgets.shell.theme import Palette
from pages.widgets.tree.canvas_cards import blend
from pages.widgets.tree.tree_trail import Trail


def legend(colours: Palette, trail: Trail | None) -> h.Element:
    def line(colour: str, width: float, style: str = "solid", glow: str = "transparent") -> h.Element:
        return h.span(".line", style=f"border-top:{width}px {style} {colour};box-shadow:0 0 0 3px {glow}")

    entries: list[tuple[h.Node, str]]
    if trail:
        verdicts = [
            (tinted("green", "✓"), "passes"),
            (tinted("red", "✕"), "fails"),
            (tinted("orange", "◐"), "passes in part"),
        ]
        entries = [
            *(verdicts if any(run.verdict != "measured" for run in trail.runs.values()) else ()),
            (line(colours.worse, 4), f"{trail.alerts[0].lower()} here"),
            (line(colours.better, 3), f"{trail.alerts[1].lower()} here"),
            ("", "faded runs do not have it"),
        ]
    else:
        entries = [
            (line(colours.better, 3), "▲ better"),
            (line(colours.worse, 3), "▼ worse"),
            (line(colours.better, 1), "within noise"),
            (line(colours.neutral, 2), "equal, or not comparable"),
            (line(colours.neutral, 2, "dashed"), "copy"),
            (line(colours.neutral, 2, glow=blend(colours.warning, colours.background, 0.3)), "path to the best"),
            (tinted("orange", "★"), "Group best"),
        ]
    entries.append(("", "Drag to move, scroll to zoom"))
    items = [h.span[mark, "\N{NO-BREAK SPACE} ", text] for mark, text in entries]
    return h.div(".row.legend", role="note", aria_label="Legend")[items]
