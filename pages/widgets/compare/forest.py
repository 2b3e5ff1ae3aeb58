"""A forest plot: a table with one delta a row, drawn with its interval."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import htpy as h

from branchmark import formats
from branchmark.analysis.breakdown import Shift
from branchmark.analysis.helped import Gain
from branchmark.analysis.sentence import reading
from branchmark.model.edge import Edge
from pages.widgets.elements.figures import TONE_COLOURS

MOST_STEPS = 6


@dataclass(frozen=True)
class Line:
    label: h.Node
    delta: Shift | Gain | Edge
    notes: Mapping[str, h.Node] = field(default_factory=dict)  # further columns, the same on every line
    total: bool = False


@dataclass(frozen=True)
class Axis:
    """It holds zero, and runs from `first` steps to `last`."""

    step: float
    first: int
    last: int

    def place(self, value: float) -> float:
        """In percent of the width."""
        return (value / self.step - self.first) / (self.last - self.first) * 100


def axis_over(values: Sequence[float]) -> Axis:
    low, high = min(0, *values), max(0, *values)
    least = max(high / MOST_STEPS - low / MOST_STEPS, 1e-12) if high > low else 0.01
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= least)
    first, last = math.floor(low / step), math.ceil(high / step)
    return Axis(step, first, last) if last > first else Axis(step, -1, 1)


def forest(sections: Mapping[str, Sequence[Line]], title: str, kind: str = "evaluation") -> h.Element:
    """A section may have "" for its name. A hollow point is within noise, or has no interval."""
    lines = [line for section in sections.values() for line in section]
    axis = axis_over([end for line in lines for end in (line.delta.delta or 0, *(line.delta.interval or ()))])
    scale = 100 if kind == "evaluation" else 1
    ticks = [
        h.span(style=f"left:{axis.place(step * axis.step):.1f}%")[f"{step * axis.step * scale:.3g}".replace("-", "−")]
        for step in range(axis.first, axis.last + 1)
    ]
    names = ["Change", "95% interval", *lines[0].notes]
    head = h.tr[h.th[title], h.th(".plot")[ticks], [h.th(".right")[name] for name in names]]
    body = [
        [
            name and h.tr[h.th(colspan=2 + len(names))[name]],
            [_row(line, axis, kind) for line in section],
        ]
        for name, section in sections.items()
    ]
    frame = h.div(".table.forest", style=f"--step:{100 / (axis.last - axis.first):.3f}%")
    return frame[h.table(aria_label="Changes")[h.thead[head], h.tbody[body]]]


def _row(line: Line, axis: Axis, kind: str) -> h.Element:
    delta, colour = line.delta, TONE_COLOURS[line.delta.tone]
    size = delta.delta or 0
    low, high = map(axis.place, delta.interval or (size, size))
    point = {"point": True, "noise": delta.within_noise or not delta.interval, "total": line.total}
    marks = [
        h.span(".zero", style=f"left:{axis.place(0):.1f}%"),
        h.span(".interval", style=f"left:{low:.1f}%;width:{high - low:.1f}%"),
        h.span(class_=point, style=f"left:{axis.place(size):.1f}%", role="img", aria_label=reading(delta)),
    ]
    interval = formats.delta_interval(delta.interval, kind) if delta.interval else "no interval"
    return h.tr[
        h.td(".whole")[h.div[h.b[line.label] if line.total else line.label]],
        h.td(class_=f"plot {colour}", title=reading(delta).capitalize())[marks],
        h.td(class_=f"right {colour}")[h.b[formats.delta(size, kind)]],
        h.td(".right.gray")[interval, ", incomplete" * bool(delta.incomplete)],
        [h.td(".right.gray")[h.div[cell]] for cell in line.notes.values()],
    ]
