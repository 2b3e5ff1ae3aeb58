"""Plotly charts in the house style, each in a card. Drag to zoom, and double-click to zoom out."""

import html
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import htpy as h
import streamlit as st
from plotly.graph_objects import Figure

from pages.widgets.elements.markup import note, row, show
from pages.widgets.shell.theme import palette

Json = dict[str, Any]

# Close scores need the decimals, and a lone score would get an axis that runs past 100%.
RATE_AXIS = {"tickformat": ".3~%", "autorangeoptions": {"clipmin": -0.05, "clipmax": 1.05}}
_AXIS_TITLE = {"font": {"size": 13}, "standoff": 20}
_MANY_POINTS = 300
_CONFIG = {"displaylogo": False, "modeBarButtonsToRemove": ["select2d", "lasso2d", "autoScale2d"]}


@dataclass(frozen=True)
class Chart:
    """Without traces it is only its title and its hint."""

    title: str
    traces: Sequence[Json]
    layout: Json
    height: int = 300
    hint: str = ""
    beside: h.Node = None  # the title
    on_click: Callable[[str], object] | None = None  # gets the custom data of the point that was clicked


def charts(*shown: Chart, across: int = 2) -> None:
    for start in range(0, len(shown), across):
        line = shown[start : start + across]
        for column, chart in zip(st.columns(len(line), border=True, gap="xsmall"), line, strict=True):
            with column, st.container(gap="xsmall"):
                show(row(h.h4[chart.title], chart.beside))
                if chart.traces:
                    _plot(chart)
                if chart.hint:
                    show(note(chart.hint))


def key_sign(sign: str, colour: str) -> h.Element:
    """For a key beside the title."""
    return h.span(style=f"color:{colour}", aria_hidden="true")[f"{sign} "]


def plot_text(text: str) -> str:
    """Plotly reads tags and links in its labels, `%{...}` in templates, and LaTeX between dollar signs."""
    return html.escape(text, quote=False).replace("%{", "%&#123;").replace("$", "&#36;")


def _plot(chart: Chart) -> None:
    key = f"chart.{chart.title}"

    def selected() -> None:
        points = [point for point in st.session_state[key]["selection"]["points"] if point.get("customdata")]
        if points and chart.on_click:
            chart.on_click(str(points[0]["customdata"]))

    # By its `uirevision`, page.js keeps the zoom when the data changes.
    figure = Figure(list(chart.traces), _styled(chart) | _drawn_once(chart) | {"uirevision": key})
    figure.layout.template = None
    st.plotly_chart(
        figure,
        height=chart.height,
        theme=None,
        key=key,
        on_select=selected if chart.on_click else "ignore",
        selection_mode="points",
        config=_CONFIG,
        alt=chart.title,
    )


def _styled(chart: Chart) -> Json:
    colours = palette()
    axis = {"gridcolor": colours.border, "zeroline": False, "automargin": True, "title": _AXIS_TITLE}
    font = {"family": "Source Sans, sans-serif", "size": 11.25, "color": colours.muted}
    house_style: Json = {
        "font": font,
        "paper_bgcolor": colours.background,
        "plot_bgcolor": colours.background,
        "colorway": colours.series,
        "hoverlabel": {"bgcolor": colours.background, "bordercolor": colours.border, "font": font},
        "margin": {"r": 20, "t": 8, "pad": 4} | _label_room(chart),
        "xaxis": axis | {"showgrid": False},
        "yaxis": axis,
        "showlegend": False,
        "hovermode": "closest",
        "dragmode": "zoom",
    }
    return _merged(house_style, chart.layout)


def _merged(usual: Json, own: Json) -> Json:
    both = (name for name in usual.keys() & own.keys() if isinstance(own[name], dict))
    return usual | own | {name: _merged(usual[name], own[name]) for name in both}


def _drawn_once(chart: Chart) -> Json:
    """Streamlit hands Plotly each figure twice, the second time as a copy with its size and click mode.

    Plotly draws every point again unless the two are the same. It takes any template for a change, and so any theme.
    """
    return {
        "height": chart.height,
        "autosize": True,
        "clickmode": "event+select" if chart.on_click else "event",
        "datarevision": str(hash(repr(chart.traces))),
    }


def _label_room(chart: Chart) -> Json:
    """Plotly widens a margin to fit the labels, and then draws every point again. Many points get the room at once."""
    if sum(len(trace.get("x", ())) for trace in chart.traces) <= _MANY_POINTS:
        return {"l": 0, "b": 0}
    left, below = ("title" in chart.layout.get(axis, ()) for axis in ("yaxis", "xaxis"))
    return {"l": 76 if left else 44, "b": 60 if below else 32}
