"""A run that may stop early: its interval as it narrows, and what stopping saved."""

import streamlit as st

from branchmark import formats
from branchmark.access.actor import Actor
from branchmark.actions.stopping import narrowing_of
from branchmark.model.run import ACTIVE
from branchmark.runs.record import savings
from branchmark.store.tables.runs import Run
from pages.widgets.elements.charts import Chart, charts
from pages.widgets.elements.text import md
from pages.widgets.shell.theme import palette


@st.fragment(run_every=1)
def live_narrowing(actor: Actor, run: Run) -> None:
    narrowing_chart(actor, run)


def stopped_note(run: Run) -> None:
    saved = f"That saved **{md(savings(run))}**. It has no score and is ranked nowhere until it is resumed."
    st.info(f"Stopped early. {md(run.reason or '')}  \n{saved}", icon=":material/stop_circle:")


def narrowing_chart(actor: Actor, run: Run) -> None:
    if not (found := narrowing_of(actor, run.id)):
        return
    title = f"Delta against {formats.shorten(found.rival, 60) if found.rival else 'its parent'}"
    if not found.intervals:
        if run.status in ACTIVE:
            charts(Chart(title, [], {}, hint="The interval appears with the first results."))
        return
    tests, (low, high) = found.intervals[-1]
    colours = palette()
    colour = colours.better if low > 0 else colours.worse if high < 0 else colours.series[0]
    line = {
        "x": [tests for tests, _ in found.intervals],
        "mode": "lines",
        "line": {"color": colour, "width": 1.5},
        "hovertemplate": "%{y:+.1f} points after %{x:,} tests<extra></extra>",
    }
    lows, highs = ([interval[end] * 100 for _, interval in found.intervals] for end in (0, 1))
    layout = {
        "xaxis": {"title": {"text": "Tests"}},
        "yaxis": {"title": {"text": "Points"}, "zeroline": True, "zerolinecolor": colours.muted},
    }
    hint = f"Anytime-valid 95% interval after {formats.count(tests, 'test')}: {formats.delta_interval((low, high))}."
    hint += " It lay clear of zero, so the run stopped." if run.status == "stopped" else ""
    traces = [line | {"y": lows}, line | {"y": highs, "fill": "tonexty", "fillcolor": "rgba(128, 128, 128, 0.15)"}]
    charts(Chart(title, traces, layout, height=220, hint=hint))
