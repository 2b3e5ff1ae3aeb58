"""A run's scores by behavior, metric, category and any other column of its tests. A bar opens its results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import streamlit as st

from branchmark.actions.runs import RunDetail
from branchmark.actions.slices import slice_run
from branchmark.analysis.slices import RunSlices
from branchmark.analysis.slicing import MISSING, OTHER, slice_name
from branchmark.formats import count, percent, rate_interval, shorten
from branchmark.model.metric import JSON_FIELDS
from branchmark.model.reliability import score_name
from branchmark.model.run import PartTally, Tally
from branchmark.model.scores import part_key
from branchmark.runs.sorting import METRIC
from branchmark.stats import Interval, wilson
from pages.widgets.elements.charts import Chart, charts, plot_text
from pages.widgets.elements.choice import url_toggle
from pages.widgets.elements.markup import note, show
from pages.widgets.runs.number_table import number_table
from pages.widgets.runs.results_list import FILTERS
from pages.widgets.runs.slicing import choose_column, column_name, pooled_hint
from pages.widgets.runs.tool_table import tool_table
from pages.widgets.shell.links import set_query
from pages.widgets.shell.shell import current_actor, empty
from pages.widgets.shell.theme import palette
from pages.widgets.tree.canvas_text import fit

MAX_BARS, LABEL_SIZE = 25, 13


@dataclass(frozen=True)
class _Bar:
    name: str
    rate: float | None
    interval: Interval | None
    errors: int
    facts: Sequence[str]
    opens: Mapping[str, str | None]  # the query parameters of its results
    muted: bool = False
    remark: str = ""


def breakdown(detail: RunDetail) -> None:
    actor, run, summary, snapshot = current_actor(), detail.run, detail.summary, detail.snapshot
    if not (summary and snapshot and run.score is not None):
        empty("There is no breakdown yet", "A run has one once it has finished with a score.")
        return
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        column = choose_column(actor, run.id)
        holdout = bool(column and summary.holdout_tests) and url_toggle("Held out", "held_out")
    if column:
        with st.spinner("Reading the results…"):
            found = slice_run(actor, run.id, column, holdout=holdout)
        metric = run.metric if snapshot.metrics.pass_k else snapshot.metrics.scoring_metric
        charts(_slices(found, metric, holdout=holdout))
    else:
        report_only = {metric.name for metric in snapshot.metrics.definitions if metric.report_only}
        rated = {name: own for name, own in summary.metrics.items() if own.rate is not None or own.errors}
        groups = {"behavior": summary.behaviors, "metric": rated, "category": summary.categories}
        charts(*(_tallies(name, tallies, report_only) for name, tallies in groups.items() if tallies))
        kinds = {metric.name: metric.kind for metric in snapshot.metrics.definitions}
        for metric, parts in summary.parts.items():
            if any(part.interval for part in parts.values()):
                charts(_parts(metric, kinds[metric], parts, summary.metrics[metric], muted=metric in report_only))
    about = "Whiskers are 95% intervals, and errors count as neither a pass nor a fail."
    show(note(f"Click a bar to open its results. {about}"))
    number_table(summary.parts)
    tool_table(summary.tools)


def _slices(found: RunSlices, metric: str | None, *, holdout: bool) -> Chart:
    where = {"by": found.column, "held_out": "true" if holdout else None}
    bars = [
        _Bar(
            *(one.name, one.score, one.interval, one.errors),
            facts=[count(one.tests, "test")],
            opens={**where, "slice": one.name},
            muted=holdout or one.name in (OTHER, MISSING),
            remark=f" ({one.tests:,})",
        )
        for one in found.slices
    ]
    title = f"{score_name(metric)} by {column_name(found.column)}"
    held_out = "These tests are held out: tuning on them spoils their score." * holdout
    return _chart(title, bars, f"The number of tests is in brackets. {pooled_hint(found)} {held_out}".strip())


def _tallies(group: str, tallies: Mapping[str, Tally], report_only: set[str]) -> Chart:
    bars = []
    for name, tally in sorted(tallies.items(), key=lambda item: item[1].rate or 0)[:MAX_BARS]:
        facts = [f"{tally.passed:,} passed, {tally.failed:,} failed"]
        if tally.mean is not None and tally.mean != tally.rate:
            facts.append(f"Mean value {tally.mean:.3f}")
        opens = {"sort": METRIC + name} if group == "metric" else {"by": group, "slice": slice_name(name)}
        if group == "metric" and tally.failed:
            opens["failing"] = name
        interval = None if tally.rate is None else wilson(tally.rate, max(1, tally.tests))
        muted = group == "metric" and name in report_only
        bars.append(_Bar(name, tally.rate, interval, tally.errors, facts, opens, muted, " (report only)" * muted))
    hint = f"The lowest {MAX_BARS} of {len(tallies):,}." if len(tallies) > MAX_BARS else ""
    return _chart(f"Pass rate by {group}", bars, hint)


def _parts(metric: str, kind: str, parts: Mapping[str, PartTally], whole: Tally, *, muted: bool) -> Chart:
    shares = sorted(((name, part) for name, part in parts.items() if part.interval), key=lambda item: item[1].mean)

    def opens(name: str, part: PartTally) -> dict[str, str]:
        if kind != JSON_FIELDS:
            return {"sort": f"{METRIC}{metric}:{name}"}
        return {"failing": part_key(metric, name)} if part.mean < 1 else {}

    bars = [
        _Bar(name, part.mean, part.interval, whole.errors, [count(part.tests, "test")], opens(name, part), muted)
        for name, part in shares[:MAX_BARS]
    ]
    hint = f"The lowest {MAX_BARS} of {len(shares):,}." if len(shares) > MAX_BARS else ""
    return _chart(f"{metric}: {'accuracy by field' if kind == JSON_FIELDS else 'mean by part'}", bars, hint)


def _chart(title: str, bars: Sequence[_Bar], hint: str) -> Chart:
    colours, rows = palette(), list(range(len(bars)))
    rates, intervals = [bar.rate or 0 for bar in bars], [bar.interval or (0, 0) for bar in bars]
    each = {"type": "bar", "y": rows, "orientation": "h", "width": 0.6, "customdata": [f"bar {row}" for row in rows]}
    each |= {"hovertext": list(map(_about, bars)), "hoverinfo": "text"}
    # A bar of 0% is the one that people most want to open, so each lies on a track that takes clicks too.
    tracks = each | {"x": [1] * len(bars), "marker": {"color": colours.border}, "opacity": 0.3}
    filled = each | {
        "x": rates,
        "marker": {"color": [colours.neutral if bar.muted else colours.accent for bar in bars]},
        "opacity": 0.85,
        "error_x": {
            "array": [high - rate for rate, (_, high) in zip(rates, intervals, strict=True)],
            "arrayminus": [rate - low for rate, (low, _) in zip(rates, intervals, strict=True)],
            "color": colours.text,
            "thickness": 1,
            "width": 3,
        },
    }
    layout = {
        "xaxis": {"range": [0, 1.01], "tickformat": ".0%", "showgrid": True, "dtick": 0.25},
        "yaxis": {
            "tickvals": rows,
            "ticktext": [plot_text(_label(bar)) for bar in bars],
            "tickfont": {"size": LABEL_SIZE, "color": colours.text},
            "range": [len(rows) - 0.5, -0.5],
            "showgrid": False,
        },
        "barmode": "overlay",
        "barcornerradius": 3,
    }
    opens = {f"bar {row}": bar.opens for row, bar in enumerate(bars)}

    def open_results(clicked: str) -> None:
        set_query(**{**dict.fromkeys(FILTERS), **opens.get(clicked, {})}, tab="Results")

    return Chart(title, [tracks, filled], layout, 40 + 30 * len(rows), hint, on_click=open_results)


def _label(bar: _Bar) -> str:
    errors = f", {count(bar.errors, 'error')}" if bar.errors else ""
    return f"{fit(bar.name, 170, LABEL_SIZE)}{bar.remark} · {percent(bar.rate)}{errors}"


def _about(bar: _Bar) -> str:
    score = [f"{percent(bar.rate)} ({rate_interval(bar.interval)})"] if bar.interval else []
    return "<br>".join([f"<b>{plot_text(shorten(bar.name, 80))}</b>", *score, *bar.facts, count(bar.errors, "error")])
