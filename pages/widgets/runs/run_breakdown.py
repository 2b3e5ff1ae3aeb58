"""A run's pass rates by behavior, metric and category."""

from collections.abc import Collection, Mapping

from branchmark.actions.runs import RunDetail
from branchmark.formats import count, percent, rate_interval, shorten
from branchmark.model.run import Tally
from branchmark.stats import wilson
from pages.widgets.elements.charts import Chart, charts, plot_text
from pages.widgets.elements.markup import note, show
from pages.widgets.shell.shell import empty
from pages.widgets.shell.theme import palette
from pages.widgets.tree.canvas_text import fit

MAX_BARS, LABEL_SIZE = 25, 13


def breakdown(detail: RunDetail) -> None:
    summary, snapshot = detail.summary, detail.snapshot
    if not (summary and snapshot and detail.run.score is not None):
        empty("There is no breakdown yet", "A run has one once it has finished with a score.")
        return
    report_only = {metric.name for metric in snapshot.metrics.definitions if metric.report_only}
    groups = {"behavior": summary.behaviors, "metric": summary.metrics, "category": summary.categories}
    shown = [
        _bars(name, tallies, report_only if name == "metric" else ()) for name, tallies in groups.items() if tallies
    ]
    about = "The lowest comes first. Whiskers are 95% intervals, and errors count as neither a pass nor a fail."
    charts(*shown)
    show(note(about))


def _bars(name: str, tallies: Mapping[str, Tally], report_only: Collection[str]) -> Chart:
    colours = palette()
    shown = sorted(tallies.items(), key=lambda item: item[1].rate or 0)[:MAX_BARS]
    rates = [tally.rate or 0 for _, tally in shown]
    intervals = [(0, 0) if tally.rate is None else wilson(tally.rate, max(1, tally.tests)) for _, tally in shown]
    rows = list(range(len(shown)))
    bars = {
        "type": "bar",
        "x": rates,
        "y": rows,
        "orientation": "h",
        "width": 0.6,
        "marker": {"color": [colours.neutral if label in report_only else colours.accent for label, _ in shown]},
        "opacity": 0.85,
        "error_x": {
            "array": [high - rate for rate, (_, high) in zip(rates, intervals, strict=True)],
            "arrayminus": [rate - low for rate, (low, _) in zip(rates, intervals, strict=True)],
            "color": colours.text,
            "thickness": 1,
            "width": 3,
        },
        "hovertext": [_about(*item, interval) for item, interval in zip(shown, intervals, strict=True)],
        "hoverinfo": "text",
    }
    labels = [_label(label, tally, report_only=label in report_only) for label, tally in shown]
    layout = {
        "xaxis": {"range": [0, 1.01], "tickformat": ".0%", "showgrid": True, "dtick": 0.25},
        "yaxis": {
            "tickvals": rows,
            "ticktext": [plot_text(label) for label in labels],
            "tickfont": {"size": LABEL_SIZE, "color": colours.text},
            "range": [len(rows) - 0.5, -0.5],
            "showgrid": False,
        },
        "barcornerradius": 3,
    }
    hint = f"The lowest {MAX_BARS} of {len(tallies):,}." if len(tallies) > MAX_BARS else ""
    return Chart(f"Pass rate by {name}", [bars], layout, 40 + 30 * len(rows), hint)


def _label(name: str, tally: Tally, *, report_only: bool) -> str:
    errors = f", {count(tally.errors, 'error')}" if tally.errors else ""
    return f"{fit(name, 170, LABEL_SIZE)}{' (report only)' * report_only} · {percent(tally.rate)}{errors}"


def _about(label: str, tally: Tally, interval: tuple[float, float]) -> str:
    lines = [f"<b>{plot_text(shorten(label, 80))}</b>"]
    if tally.rate is not None:
        lines.append(f"{percent(tally.rate)} ({rate_interval(interval)})")
    lines.append(f"{tally.passed:,} passed, {tally.failed:,} failed, {count(tally.errors, 'error')}")
    if tally.mean is not None and tally.mean != tally.rate:
        lines.append(f"Mean value {tally.mean:.3f}")
    return "<br>".join(lines)
