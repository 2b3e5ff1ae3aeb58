"""A run's page: where its predictions are wrong."""

import htpy as h
import streamlit as st

from branchmark import formats
from branchmark.access.actor import Actor
from branchmark.actions.diagnostics import run_diagnostics, wrong_rows
from branchmark.actions.runs import get_run
from branchmark.analysis.diagnostics import Charts, Diagnostics, SliceScore
from branchmark.analysis.listed_rows import ListedRow, Where
from branchmark.stats import Interval
from branchmark.store.tables.runs import Run
from pages.widgets.elements.choice import url_toggle
from pages.widgets.elements.markup import joined, note, show, tinted
from pages.widgets.elements.paging import pager
from pages.widgets.elements.table import Row, table
from pages.widgets.evidence.addresses import CHARTS, choose_view, rows_link
from pages.widgets.evidence.breakdown import asked_class, prediction_charts
from pages.widgets.evidence.rows import rows_view
from pages.widgets.shell.shell import empty

SLICES = 12  # on a page


def predictions_tab(actor: Actor, *runs: Run) -> list[str]:
    """For evaluations that all have a label metric."""
    snapshots = (get_run(actor, run.id).snapshot for run in runs)
    return ["Predictions"] if all(snapshot and snapshot.metrics.label_metric for snapshot in snapshots) else []


def run_predictions(actor: Actor, run: Run) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        switch = st.container(width="content")
        holdout = run.holdout_score is not None and url_toggle("Held out", "held_out")
    with st.spinner("Reading the predictions…"):
        found = run_diagnostics(actor, run.id, holdout=holdout)
        if found and (positive := asked_class([found.charts])):
            found = run_diagnostics(actor, run.id, positive=positive, holdout=holdout)
    if found is None:
        waits = "A run has them once it has finished with a score." if run.score is None else ""
        empty(f"There are no {'held-out ' * holdout}predictions", waits or "None were kept with this score.")
        return
    with switch:
        has_charts = bool(found.slices) or found.charts != Charts()
        view = choose_view({"wrong": "Wrong rows", "all": "All rows"}, has_charts=has_charts)
    show(_summary(found, run.kind, holdout=holdout))
    if view == CHARTS:
        prediction_charts([found.charts])
        _slices(found, run)
        return

    def load(where: Where, offset: int, limit: int) -> tuple[list[ListedRow], int]:
        return wrong_rows(actor, run.id, offset, limit, where=where, right_too=view == "all", holdout=holdout)

    what = "wrong, the worst first." if view == "wrong" else "in all, the worst first."
    rows_view(load, (run.id, view, holdout), what, run.id if run.kind == "evaluation" else None)


def _summary(found: Diagnostics, kind: str, *, holdout: bool) -> h.Element:
    rows = formats.count(found.rows, "held-out row" if holdout else "row")
    parts: list[h.Node] = [
        (f"{found.metric} is ", h.b[formats.score(found.score, kind)], f" on {rows}"),
        found.interval and f"95% interval {_between(found.interval, kind)}",
        found.errors > 0 and tinted("orange", f"{formats.count(found.errors, 'error')} left out"),
        holdout and tinted("orange", "Tuning on these rows spoils their score"),
    ]
    return h.p[joined(parts)]


def _slices(found: Diagnostics, run: Run) -> None:
    def cells(one: SliceScore) -> Row:
        return {
            "Slice": h.a(href=rows_link("all", column=one.column, value=one.value))[f"{one.column}: {one.value}"],
            "Score": formats.score(one.score, run.kind),
            "95% interval": tinted("gray", _between(one.interval, run.kind) if one.interval else "no interval"),
            "Rows": f"{one.rows:,}",
        }

    if found.slices:
        place = st.container()
        offset = pager(len(found.slices), key=f"slices.{run.id}", size=SLICES)
        rows = [cells(one) for one in found.slices[offset : offset + SLICES]]
        with place:
            show(
                h.h4["Slices"],
                table(rows, "Slices", wide=["Slice"], right=["Score", "95% interval", "Rows"]),
                note(f"By {found.metric}, the worst first. Click a slice to open its rows."),
            )


def _between(interval: Interval, kind: str) -> str:
    return " to ".join(formats.score(end, kind) for end in interval)
