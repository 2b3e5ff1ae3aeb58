"""Any column of the leaderboard against any other."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from branchmark import formats
from branchmark.analysis.leaderboard import Leaderboard, cell_text, in_percent
from branchmark.model.tree import Node
from branchmark.runs.columns import Column
from pages.widgets.elements.charts import RATE_AXIS, Chart, Json, charts, plot_text
from pages.widgets.elements.choice import asked, url_select, url_toggle
from pages.widgets.elements.text import browser_zone
from pages.widgets.shell.links import go
from pages.widgets.shell.theme import palette

FEW_POINTS = 300


def choose_axes(board: Leaderboard, offered: Sequence[Column]) -> tuple[Column, Column, bool]:
    """With whether x is logarithmic. At first x is a number that differs: a setting, or else a cost or latency."""
    usable = {key: column for key, column in board.columns.items() if column.role != "held_out"}
    likely = (one.key for one in offered if one.lever == "parameters" or one.role == "total")
    varied = (key for key in likely if sum(isinstance(at, int | float) for at in board.values_of(board.runs, key)) > 1)
    x, y = usable[asked("x", usable) or next(varied, "started")], usable[asked("y", usable) or "score"]
    options = {column.key: column.title for column in (*offered, x, y) if column.key in usable}
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        url_select("Y axis", "y", options, y.key, labelled=True, width=220)
        url_select("X axis", "x", options, x.key, labelled=True, width=220, resets=["log"])
        return x, y, url_toggle("Logarithmic x", "log")


def plot(board: Leaderboard, runs: Sequence[Node], x: Column, y: Column, log: bool) -> None:
    points, title = board.plotted(runs, x.key, y.key), f"{y.title} against {x.title}"
    if not points:
        charts(Chart(title, [], {}, hint="No succeeded run that matches has both."))
        return
    (xs, x_axis), (ys, y_axis) = _axis(board, points, x), _axis(board, points, y)
    if log and x_axis["type"] == "linear":
        x_axis |= {"type": "log", "autorangeoptions": {}}
    few = len(points) <= FEW_POINTS
    trace = {
        "x": xs,
        "y": ys,
        "customdata": [run.id for run in points],
        "hovertext": [plot_text(formats.shorten(run.name, 60)) for run in points],
        "hovertemplate": "<b>%{hovertext}</b><br>%{x}, %{y}<extra></extra>",
        "mode": "markers",
        "marker": {"size": 10 if few else 6, "color": palette().accent, "opacity": 0.8 if few else 0.5},
    }
    layout = {"xaxis": x_axis | {"showgrid": True}, "yaxis": y_axis}
    hint = _hint(board, runs, points, ranked="score" in (x.role, y.role))
    charts(Chart(title, [trace], layout, 340, hint, on_click=lambda run_id: go("run", run=run_id)))


def _axis(board: Leaderboard, points: Sequence[Node], column: Column) -> tuple[list[Any], Json]:
    values: list[Any] = [board.cells[run.id].values[column.key] for run in points]
    title, first = column.title, points[0]
    if column.key == "score" and first.kind == "tracked":
        title = f"{first.metric} ({first.direction} is better)"
    axis: Json = {"title": {"text": plot_text(formats.shorten(title, 50))}, "type": "linear"}
    if column.unit == "moment":
        zone = browser_zone()
        return [f"{run.created_at.astimezone(zone):%Y-%m-%d %H:%M:%S.%f}" for run in points], axis | {"type": "date"}
    if any(isinstance(value, str) for value in values):
        labels = [plot_text(cell_text(value)) for value in values]
        return labels, axis | {"type": "category", "categoryorder": "category ascending"}
    if in_percent(column, first):
        return values, axis | ({"tickformat": "+.3~%"} if column.key == "delta" else RATE_AXIS)
    units: dict[str, Json] = {"seconds": {"ticksuffix": " s"}, "dollars": {"tickprefix": "&#36;"}}
    return values, axis | {"exponentformat": "none"} | units.get(column.unit, {})


def _hint(board: Leaderboard, runs: Sequence[Node], points: Sequence[Node], *, ranked: bool) -> str:
    group = points[0].group
    text = formats.count(len(points), "run") + (f" of {board.rankings[group].title}." if ranked and group else ".")
    others = sum(run.group not in (None, group) for run in runs) if ranked else 0
    if others:
        text += f" In other rankings, which you can choose above: {others:,}."
    if rest := len(runs) - len(points) - others:
        text += f" Left out for lack of a value, or of a whole run: {rest:,}."
    if any(board.cells[run.id].bounded for run in points):
        text += " Some costs are upper bounds."
    return f"{text} Drag to zoom, and click a point to open its run."
