"""The chart of scores over time."""

import math
from collections import Counter
from datetime import tzinfo
from itertools import pairwise

import htpy as h

from branchmark import formats
from branchmark.actions.overview import ScoreHistory
from branchmark.model.tree import Node
from pages.widgets.elements.charts import RATE_AXIS, Chart, Json, key_sign, plot_text
from pages.widgets.elements.choice import asked
from pages.widgets.elements.text import browser_zone
from pages.widgets.shell.links import go, here
from pages.widgets.shell.theme import palette

MAX_TAGS, MAX_MARKS, MAX_POINTS, TICKS = 7, 12, 1000, 7
CROWD = 200  # points, among which solid lines would show nothing


def history_chart(history: ScoreHistory) -> Chart:
    """A line for each tag. It is dotted between two runs whose whole scores cannot be ranked against each other."""
    colours, runs = palette(), history.runs[-MAX_POINTS:]
    order = {node.id: place for place, node in enumerate(runs)}
    tags = [tag for tag, _ in Counter(tag for node in runs for tag in node.tags).most_common(MAX_TAGS)]
    alone, traces = asked("tag", tags), []
    key: list[h.Node] = []
    for tag, colour in zip(tags, colours.series, strict=False):
        if shown := alone in (None, tag):
            traces += _series([node for node in runs if tag in node.tags], order, colour)
        choice = h.a(".quiet", href=here(tag=None if alone == tag else tag), aria_current=alone == tag and "true")
        key.append(choice[key_sign("●" if shown else "○", colour), formats.shorten(tag, 40)])
    if not alone and (others := [node for node in runs if not set(tags).intersection(node.tags)]):
        traces += _series(others, order, colours.neutral if tags else colours.accent)
        key.append(bool(tags) and h.span[key_sign("●", colours.neutral), "other runs"])
    marks = [(history.best, "★", "Best so far", "star", colours.warning)]
    marks.append(
        (history.production.node if history.production else None, "◯", "In production", "circle-open", colours.text)
    )
    for node, sign, name, symbol, colour in marks:
        if node and node.id in order:
            traces.append(_points([node], order) | {"marker": {"symbol": symbol, "size": 17, "color": colour}})
            key.append(h.span[key_sign(sign, colour), name])
    layout = {
        "yaxis": RATE_AXIS if runs[0].kind == "evaluation" else {},
        "xaxis": _time_axis(runs),
        "margin": {"t": 16},
        **_test_set_marks([node for node in history.new_tests if node.id in order][-MAX_MARKS:], order),
    }
    hints = [
        runs[-1].direction == "lower" and "Lower is better.",
        len(history.runs) > MAX_POINTS and f"These are the last {MAX_POINTS:,} runs.",
        "A dotted line joins runs that cannot be ranked together. Click a point to see its run, or drag to zoom.",
        bool(tags) and "Click a tag to see it alone.",
    ]
    hint, legend = " ".join(text for text in hints if text), h.div(".row.legend")[key]
    return Chart("Score over time", traces, layout, 320, hint, legend, lambda id: go("runs", view="tree", node=id))


def _series(nodes: list[Node], order: dict[str, int], colour: str) -> list[Json]:
    steps: dict[str, list[Node | None]] = {"solid": [], "dot": []}
    for before, after in pairwise(nodes):
        ends = steps["solid" if after.group and before.group == after.group else "dot"]
        # A line goes on where it can, as the browser makes an element of each piece.
        ends += [after] if ends and ends[-1] is before else [None, before, after]
    size, opacity = (9, 0.7) if len(order) < 100 else (5, 0.15)  # many lines would hide the points
    if len(order) > CROWD:
        del steps["solid"]
    line = {"mode": "lines", "hoverinfo": "skip", "opacity": opacity}
    lines = [
        {**_places(ends, order), **line, "line": {"color": colour, "dash": dash, "width": 1.6}}
        for dash, ends in steps.items()
    ]
    marker = {"color": colour, "size": size}
    whole = _points([node for node in nodes if not node.errors], order) | {"marker": marker}
    in_part = _points([node for node in nodes if node.errors], order) | {"marker": marker | {"symbol": "diamond-open"}}
    return [trace for trace in (*lines, whole, in_part) if trace["x"]]


def _points(nodes: list[Node], order: dict[str, int]) -> Json:
    zone = browser_zone()

    def hover(node: Node) -> str:
        errors = f", {formats.count(node.errors, 'error')}" if node.errors else ""
        name, score = plot_text(formats.shorten(node.name, 60)), formats.score(node.score, node.kind)
        return f"{name}: {score}{errors}"

    about = {
        "hovertext": [hover(node) for node in nodes],
        "text": [_time(node, zone) for node in nodes],
        "customdata": [node.id for node in nodes],
    }
    return {
        **_places([*nodes], order),
        "mode": "markers",
        "hovertemplate": "<b>%{hovertext}</b><br>%{text}<extra></extra>",
        "cliponaxis": False,
        **about,
    }


def _places(nodes: list[Node | None], order: dict[str, int]) -> Json:
    return {"x": [node and order[node.id] for node in nodes], "y": [node and node.score for node in nodes]}


def _test_set_marks(nodes: list[Node], order: dict[str, int]) -> Json:
    colour = palette().neutral
    rule = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"color": colour, "width": 1, "dash": "dash"}}
    note = {"yref": "paper", "y": 0, "xanchor": "left", "showarrow": False, "font": {"color": colour}}
    return {
        "shapes": [{**rule, "x0": order[node.id] - 0.5, "x1": order[node.id] - 0.5} for node in nodes],
        "annotations": [{**note, "x": order[node.id] - 0.5, "text": f"test set v{node.version}"} for node in nodes],
    }


def _time_axis(runs: list[Node]) -> Json:
    """Runs come in bursts, which a clock's scale would pile up, so they stand evenly in the order of time."""
    step = math.ceil(len(runs) / TICKS)
    places, zone = range(step // 2, len(runs), step), browser_zone()
    seconds = len({_time(runs[at], zone) for at in places}) < len(places)
    ticks: dict[str, int] = {}
    for at in places:
        ticks.setdefault(_time(runs[at], zone, seconds=seconds), at)
    return {"tickvals": list(ticks.values()), "ticktext": list(ticks)}


def _time(node: Node, zone: tzinfo, *, seconds: bool = False) -> str:
    moment = node.created_at.astimezone(zone)
    return f"{moment.day} {moment:%b, %H:%M:%S}" if seconds else f"{moment.day} {moment:%b %Y, %H:%M}"
