"""Tracked runs' curves: live on a run's page, and overlaid where runs are compared."""

from collections.abc import Sequence
from dataclasses import dataclass

import htpy as h
import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions.curves import get_curves, list_curves
from branchmark.analysis.compare import Compared
from branchmark.formats import count, number, shorten
from branchmark.model.artifacts import Points
from branchmark.store.tables.artifacts import DRAFT
from branchmark.store.tables.runs import Run
from pages.widgets.elements.charts import Chart, Json, charts, key_sign, plot_text
from pages.widgets.elements.choice import search_box, url_toggle
from pages.widgets.elements.markup import note, show, tinted
from pages.widgets.elements.paging import pager
from pages.widgets.shell.shell import explained
from pages.widgets.shell.theme import palette

POINTS, FEW_POINTS = 1000, 30
PAGE = 6
LIVE_SECONDS = 2


@dataclass(frozen=True)
class Line:
    """Whose curves one colour stands for."""

    label: str
    run_id: str
    revision: int
    ink: str


def run_curves(actor: Actor, run: Run) -> None:
    lines = [Line("This result", run.id, run.revision, _ink(0))]
    if drafted := bool(list_curves(actor, run.id, revision=DRAFT)):
        lines.append(Line("A later training, with no result yet", run.id, DRAFT, _ink(1)))
    (_live if drafted or run.status == "running" else _still)(actor, lines)


def have_curves(actor: Actor, runs: Sequence[Run]) -> bool:
    return any(run.kind == "tracked" and list_curves(actor, run.id) for run in runs)


def compared_curves(actor: Actor, runs: Sequence[Compared | Run]) -> None:
    """Two runs have the colours of the baseline and the run in Compare's other charts."""
    inks = [palette().neutral, _ink(0)] if len(runs) == 2 else map(_ink, range(len(runs)))
    lines = [Line(run.name, run.id, run.revision, ink) for run, ink in zip(runs, inks, strict=True)]
    (_live if any(run.status == "running" for run in runs) else _still)(actor, lines)


def _curves(actor: Actor, lines: Sequence[Line]) -> None:
    with explained():  # a run may be deleted while it is watched
        extents = [list_curves(actor, line.run_id, revision=line.revision) for line in lines]
        if not (names := sorted({name for own in extents for name in own})):
            return
        with st.container(horizontal=True, vertical_alignment="center"):
            show(h.h3["Curves"])
            wanted = search_box("Find a curve", "curve", width=220).casefold() if len(names) > PAGE else ""
            logarithmic = url_toggle("Log scale", "log")
        names = [name for name in names if wanted in name.casefold()]
        place, offset = st.container(), pager(len(names), key="page.curves", size=PAGE)
        names = names[offset : offset + PAGE]
        loaded = [
            get_curves(actor, line.run_id, asked, most=POINTS, revision=line.revision) if asked else {}
            for line, own in zip(lines, extents, strict=True)
            for asked in [[name for name in names if name in own]]
        ]
        longest = max((own[name].points for own in extents for name in names if name in own), default=0)
        with place:
            if len(lines) > 1:
                key = [h.span[key_sign("●", line.ink), shorten(line.label, 60)] for line in lines]
                show(h.div(".row.legend")[key])
            charts(*(_chart(name, lines, [own.get(name) for own in loaded], logarithmic) for name in names))
            if not names:
                show(note("No curve has that in its name."))
            if longest > POINTS:
                show(note(f"Up to {count(longest, 'point')} are drawn as {POINTS:,}, with each stretch's extremes."))


_still, _live = st.fragment(_curves), st.fragment(_curves, run_every=LIVE_SECONDS)


def _chart(name: str, lines: Sequence[Line], curves: Sequence[Points | None], logarithmic: bool) -> Chart:
    drawn = {index: points for index, points in enumerate(curves) if points}
    traces = [_trace(lines[index].label, points, lines[index].ink) for index, points in drawn.items()]
    layout = {
        "xaxis": {"tickformat": ",~r", "hoverformat": ",d"},
        "yaxis": {"type": "log" if logarithmic else "linear", "hoverformat": ".5~g"},
        "hovermode": "x unified",
    }
    if len(lines) == 1:
        last = [tinted("gray", f"{number(drawn[0].values[-1])} at step {drawn[0].steps[-1]:,}")]
    else:
        last = [h.span[key_sign("●", lines[index].ink), number(points.values[-1])] for index, points in drawn.items()]
    gaps = [points.steps[points.values.index(None)] for points in drawn.values() if None in points.values]
    hint = f"Not a number at step {min(gaps):,}, and wherever the line breaks." if gaps else ""
    return Chart(name, traces, layout, 220, hint, beside=h.div(".row.legend")[last])


def _trace(label: str, points: Points, ink: str) -> Json:
    around = zip([None, *points.values], points.values, [*points.values[1:], None], strict=False)
    alone = any(value is not None and before is after is None for before, value, after in around)  # it has no line
    mode = "lines+markers" if alone or len(points.steps) < FEW_POINTS else "lines"
    look = {"mode": mode, "line": {"color": ink, "width": 1.5}, "marker": {"size": 4}}
    return look | {"x": points.steps, "y": points.values, "name": plot_text(shorten(label, 40))}


def _ink(index: int) -> str:
    """The theme's first two colours are too alike for lines that nearly coincide."""
    first, second, *others = palette().series
    inks = [first, *others, second]
    return inks[index % len(inks)]
