"""The views of What helped."""

import math

import htpy as h
import streamlit as st

from branchmark import formats
from branchmark.access.actor import Actor
from branchmark.actions.follow import Trouble, troubled_tests
from branchmark.analysis.helped import Field, Gain, Helped, Point
from pages.widgets.compare.forest import Line, forest
from pages.widgets.elements.charts import RATE_AXIS, Chart, charts, plot_text
from pages.widgets.elements.choice import asked, url_select
from pages.widgets.elements.data_table import DataRow, Number, data_table
from pages.widgets.elements.markup import badge, joined, note, show
from pages.widgets.elements.paging import pager
from pages.widgets.elements.select import as_options
from pages.widgets.elements.table import Row, table
from pages.widgets.elements.text import md
from pages.widgets.shell.links import anchor, go
from pages.widgets.shell.shell import empty
from pages.widgets.shell.theme import palette

PAGE = 25
LABEL_LINES = 20  # that fit into a chart's height


def gains_view(helped: Helped) -> None:
    left_out = f"{formats.count(helped.not_comparable, 'edge')} that cannot be compared"
    if not helped.gains:
        hint = "Open a run, choose **Edit settings** and change one thing. Its delta appears here."
        empty("No comparable change yet", hint + (f" There is only {left_out}." if helped.not_comparable else ""))
        return
    offset = pager(len(helped.gains), key=f"gains.{helped.task}", size=PAGE)
    kind = helped.kind
    lines = [_line(gain, kind) for gain in helped.gains[offset : offset + PAGE]]
    notes = [
        "Click a row to compare the two runs.",
        "Changes are in points, and a hollow point is within noise."
        if kind == "evaluation"
        else "Positive is better. A hollow point is within noise, or has no interval to tell it from noise.",
        helped.not_comparable > 0 and f"Left out: {left_out}.",
    ]
    levers: list[DataRow] = [
        {
            "Levers changed": " + ".join(record.levers) or "none",
            "Tried": record.edges,
            "Better": record.better,
            "Worse": record.worse,
            "No clear change": record.unclear,
            "No interval": record.no_interval if any(one.no_interval for one in helped.levers) else None,
            "Best change": Number(record.best, formats.delta(record.best, kind)),
        }
        for record in helped.levers
    ]
    show(forest({"": lines}, "What changed", kind), note(joined(notes, " ")), h.h3["By lever"])
    data_table(levers, "By lever")


def fronts_view(found: list[Field]) -> None:
    fields = {
        str(number): f"{formats.count(len(field.points), 'run')} of {field.tests:,} tests, version {field.version}"
        for number, field in enumerate(found, 1)
    }
    if not fields:
        empty("No run has succeeded yet", "Runs with errors are not ranked. Retry their errors.")
        return
    chosen = asked("field", fields) or "1"
    if len(fields) > 1:
        url_select("Runs with identical tests and metrics", "field", fields, chosen, labelled=True, width=330)
    points = found[int(chosen) - 1].points
    priced = [(point.cost * 1000, point.on_cost_front, point) for point in points if point.cost is not None]
    timed = [(point.latency, point.on_latency_front, point) for point in points if point.latency is not None]
    no_cost = "No run has a cost. Give the endpoint its prices, and run again."
    dollars = "Dollars per 1,000 results" + ", at most" * any(point.cost_at_most for point in points)
    fronts = [
        _front("Score against cost", priced, dollars, "%{meta}%{x:$,.3~r}", no_cost),
        _front("Score against latency", timed, "Median latency in seconds", "%{x:.3~s}s", "No run called an endpoint."),
    ]
    about = "The line is the Pareto front: no other run is at least as good in both ways and better in one."
    charts(*fronts)
    show(note(about, " Click a point to open its run."))


def troubled_view(actor: Actor, test_set: str, trouble: Trouble) -> None:
    with st.spinner("Reading the runs…"):
        found = troubled_tests(actor, test_set, trouble, limit=PAGE, scored_by=st.query_params.get("scored_by"))
    if len(found.scorings) > 1:
        url_select("Runs scored by", "scored_by", as_options(found.scorings), found.scored_by, labelled=True, width=330)
    runs, never = formats.count(found.runs, "run"), trouble == "never_passed"
    runs += f" scored by {found.scored_by}" if found.scored_by else ""
    if not found.total:
        title = "Every test has passed at least once" if never else "No test has flipped"
        empty(title, f"Over {md(runs)}, without copies and re-scores.")
        return
    tests = formats.count(found.total, "test")
    about = (
        f"{tests} that no run passes, over {runs}. Check their expected answers first: the test may be what is wrong."
        if never
        else f"{tests} whose verdict changed from a run's parent (for a root, from the run before), over {runs}."
    )
    if offset := pager(found.total, key=f"{trouble}.{test_set}.{found.scored_by}", size=PAGE):
        found = troubled_tests(actor, test_set, trouble, offset, PAGE, found.scored_by)
    rows: list[Row] = [
        {
            "Test": anchor("runs", formats.shorten(test.prompt, 200), view="tree", set=test_set, test=test.test_id),
            "Behavior": test.behavior,
            "Runs passed": f"{test.passed:,} of {test.runs:,}",
            "Flips": not never and f"{test.flips:,} of {test.chances:,}",
        }
        for test in found.tests
    ]
    listed = table(rows, "Tests", wide=["Test"], right=("Runs passed", "Flips"))
    show(note(about, " Click one to follow it on the tree."), listed)


def _line(gain: Gain, kind: str) -> Line:
    change = anchor("compare", formats.shorten(gain.label, 200), parent=gain.parent_id, child=gain.run_id)
    expected = gain.hypothesis and note(f"“{formats.shorten(gain.hypothesis.expected, 200)}”")
    basis = f"{gain.shared or 0:,} {gain.evidence}" if gain.evidence else formats.NOTHING
    evidence = {"Evidence": basis} if kind == "tracked" else {}
    run = anchor("run", formats.shorten(gain.run, 32), run=gain.run_id)
    stopped = gain.stopped and (" ", badge("stopped early", "blue"))
    return Line((change, stopped, expected), gain, {**evidence, "Run": run})


def _front(title: str, points: list[tuple[float, bool, Point]], axis: str, written: str, if_none: str) -> Chart:
    """`written` is how Plotly writes the other figure of a point."""
    if not points:
        return Chart(title, [], {}, hint=if_none)
    colours, traces, scores = palette(), [], [point.score for *_, point in points]
    span = max(scores) - min(scores)
    for on_front in (False, True):
        own = sorted(((x, point) for x, best, point in points if best == on_front), key=lambda pair: pair[0])
        trace = {
            "x": [x for x, _ in own],
            "y": [point.score for _, point in own],
            "customdata": [point.run_id for _, point in own],
            "mode": "lines+markers+text" if on_front else "markers",
            "text": _names([point for _, point in own], span) if on_front else None,
            "textposition": "top left",  # nothing lies above and to the left of a front
            "textfont": {"size": 11, "color": colours.text},
            "cliponaxis": False,
            "line": {"shape": "hv", "width": 1.5, "color": colours.accent},
            "marker": {"size": 10 if on_front else 8, "color": colours.accent if on_front else colours.neutral},
            "opacity": 1 if on_front else 0.6,
            "hovertext": [plot_text(point.run) for _, point in own],
            "meta": ["at most " * point.cost_at_most for _, point in own],
            "hovertemplate": f"<b>%{{hovertext}}</b><br>%{{y:.1%}}, {written}<extra></extra>",
        }
        traces.append(trace)
    layout = {
        "margin": {"t": 24},
        "xaxis": {"title": {"text": axis}, "showgrid": True, "rangemode": "tozero", "exponentformat": "none"},
        "yaxis": RATE_AXIS,
    }
    return Chart(title, traces, layout, 400, on_click=lambda run_id: go("run", run=run_id))


def _names(front: list[Point], span: float) -> list[str]:
    """From the best down, without those that would run into the one above."""
    names, above = [], math.inf
    for point in reversed(front):
        fits = above - point.score > span / LABEL_LINES
        names.append(plot_text(formats.shorten(point.run, 24)) if fits else "")
        above = point.score if fits else above
    return names[::-1]
