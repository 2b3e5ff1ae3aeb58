"""Plotly charts in the house style, each in a card.

`st.plotly_chart` draws every figure twice, and a `plotly.Figure` takes longer to build than a page may. So figures are
plain dictionaries, which the tests validate, and `assets/page/charts.js` gives them to Plotly's own script.
"""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import htpy as h
import orjson

from branchmark.server.document import Script, package_folder
from pages.widgets.markup import card, note, row
from pages.widgets.theme import palette

Json = dict[str, Any]

CROWD = 200  # markers
# Close scores need the decimals, and a lone score would get an axis that runs past 100%.
RATE_AXIS = {"tickformat": ".3~%", "autorangeoptions": {"clipmin": -0.05, "clipmax": 1.05}}


@dataclass(frozen=True)
class Chart:
    """Without traces it is only its title and its hint."""

    title: str
    traces: Sequence[Json]
    layout: Json
    height: int = 300
    hint: str = ""
    beside: h.Node = None  # the title
    opens: str = ""  # a click on a point goes to this address, followed by the point's custom data


def charts(*shown: Chart) -> h.Element:
    """Side by side, where there is room."""
    cards = [
        card(
            row(h.h4[chart.title], chart.beside),
            bool(chart.traces) and _place(chart),
            chart.hint and note(chart.hint),
        )
        for chart in shown
    ]
    return h.div(".cards.charts")[cards]


def key_sign(sign: str, colour: str) -> h.Element:
    """For a key beside the title. Plotly's own legend has the page laid out several times."""
    return h.span(style=f"color:{colour}", aria_hidden="true")[f"{sign} "]


def plot_text(text: str) -> str:
    """Plotly reads tags and links in its labels, `%{...}` in templates, and LaTeX between dollar signs."""
    return html.escape(text, quote=False).replace("%{", "%&#123;").replace("$", "&#36;")


@cache
def plotly_script() -> Script:
    return Script("plotly", (package_folder("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"))


def _place(chart: Chart) -> h.Element:
    # Streamlit's sanitiser would drop an attribute that holds the end of a comment.
    figure = orjson.dumps(_figure(chart)).decode().replace("<", "\\u003c").replace(">", "\\u003e")
    about = {"data-figure": figure, "data-opens": chart.opens, "data-script": f".{plotly_script().path}"}
    return h.div(".chart", about, role="figure", aria_label=chart.title, style=f"height:{chart.height}px")


def _figure(chart: Chart) -> Json:
    """Plotly makes an element of each marker. A crowd of them is one shape here, with an unseen line to point at."""
    traces, shapes = [], list(chart.layout.get("shapes", []))
    crowded = sum(len(trace["x"]) for trace in chart.traces if trace.get("mode") == "markers") > CROWD
    for trace in chart.traces:
        if not (crowded and trace.get("mode") == "markers" and "symbol" not in trace["marker"] and trace["x"]):
            traces.append(trace)
            continue
        dots = "".join(f"M{x:.9g},{y:.9g}Z" for x, y in zip(trace["x"], trace["y"], strict=True))
        pen = {"color": trace["marker"]["color"], "width": trace["marker"]["size"]}  # its ends are round
        look = {"line": pen, "opacity": trace.get("opacity", 1), "layer": "between"}
        shapes.append({"type": "path", "path": dots, **look})
        traces.append(trace | {"mode": "lines", "line": {"width": 0}})
    return {"data": traces, "layout": _styled(chart.layout) | {"shapes": shapes}}


def _styled(layout: Json) -> Json:
    """Margins are given, as Plotly finds its own by drawing twice."""
    colours = palette()
    axis = {"gridcolor": colours.border, "zeroline": False, "fixedrange": True}
    axis["ticklabeloverflow"] = "allow"  # or the browser lays the page out once for each label
    house_style: Json = {
        "font": {"family": '"Source Sans", sans-serif', "size": 12, "color": colours.muted},
        "paper_bgcolor": "#00000000",
        "plot_bgcolor": "#00000000",
        "margin": {"l": 52, "r": 20, "t": 8, "b": 28, "pad": 4, "autoexpand": False},
        "xaxis": axis | {"showgrid": False},
        "yaxis": axis,
        "showlegend": False,
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": colours.card, "bordercolor": colours.border, "font": {"color": colours.text}},
        "dragmode": False,
    }
    merged = {name: own | layout[name] for name, own in house_style.items() if isinstance(own, dict) and name in layout}
    return house_style | layout | merged
