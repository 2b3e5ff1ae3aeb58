"""`branchmark diagnose`."""

from typing import Any

import click

from branchmark import formats
from branchmark.analysis.diagnostics import Charts
from branchmark.analysis.listed_rows import ListedRow
from branchmark.cli.options import json_option, where_options
from branchmark.cli.output import report, table
from branchmark.evidence.delta import Delta
from branchmark.sdk import diagnostics
from branchmark.sdk.busy import busy
from branchmark.stats import Interval

SHOWN_ROWS = 20
_CHANGE = ("rows", "before", "after", "delta", "95% interval", "fixed", "broken")


@click.command()
@click.argument("run")
@click.argument("child", required=False)
@click.option(
    "--show",
    type=click.Choice(["wrong", "broken", "fixed", "all"]),
    help="List those rows: wrong for one run, and broken or fixed for two.",
)
@click.option("--limit", type=click.IntRange(1), default=SHOWN_ROWS, show_default=True, help="Rows to list.")
@click.option("--positive", metavar="CLASS", help="The class of the curves that --json holds.")
@click.option("--holdout", is_flag=True, help="Take one run's held-out rows in place of the others.")
@json_option
@where_options
def diagnose(run: str, child: str | None, as_json: bool, **options: Any) -> None:
    """Show where RUN's predictions are wrong or, with CHILD, where they changed.

    It takes tracked runs that logged predictions, and evaluations with the metric label.
    """
    with busy("Reading the predictions"):
        found = diagnostics.diagnose(run, child, **options)
    header: tuple[str, ...]
    sides: tuple[str, ...]
    if isinstance(found, diagnostics.PairDiagnosis):
        head = table((found.metric, *_CHANGE, ""), [("all shared rows", *_change(found.total, ""))])
        slices = [
            (f"{one.column} {one.value}", *_change(one, "clearly worse" * one.clearly_worse)) for one in found.slices
        ]
        header, charts, sides = ("slice", *_CHANGE, ""), found.child, ("before", "after")
    else:
        header, charts, sides = ("slice", "rows", "score", "95% interval"), found.charts, ("prediction",)
        head = table((found.metric, *header[1:]), [("all rows", *_score(found.rows, found.score, found.interval))])
        slices = [(f"{one.column} {one.value}", *_score(one.rows, one.score, one.interval)) for one in found.slices]
    parts = [
        *_classes(charts),
        table(header, slices[:SHOWN_ROWS]) if slices else "",
        table(("id", "truth", *sides), map(_listed, found.listed)) if found.listed else "",
    ]
    report(as_json, found, head, *(f"\n{part}" for part in parts if part))


def _score(rows: int, score: float | None, interval: Interval | None) -> tuple[str, ...]:
    return f"{rows:,}", formats.number(score), " to ".join(map(formats.number, interval or ())) or "no interval"


def _change(found: Delta, remark: str) -> tuple[str, ...]:
    interval = formats.delta_interval(found.interval, "tracked") if found.interval else "no interval"
    doubt = "incomplete" if found.incomplete else "within noise" if found.within_noise and found.delta else ""
    return (
        *(f"{found.shared:,}", formats.number(found.before), formats.number(found.after)),
        *(formats.delta(found.delta, "tracked"), interval, f"{found.fixed:,}", f"{found.broken:,}", remark or doubt),
    )


def _classes(charts: Charts) -> list[str]:
    if not (charts.confusion and charts.classes):
        return []
    matrix = zip(charts.confusion.truths, charts.confusion.counts, strict=True)
    counts = [(truth, *(f"{round(count, 1):,.10g}" for count in row)) for truth, row in matrix]
    figures = [
        (own.name, f"{own.rows:,}", *map(formats.number, (own.precision, own.recall, own.f1)))
        for own in charts.classes
        if own.name in charts.confusion.truths
    ]
    return [
        table(("truth \\ predicted", *charts.confusion.predictions), counts),
        table(("class", "rows", "precision", "recall", "F1"), figures),
    ]


def _listed(row: ListedRow) -> list[str]:
    cells = [row.id, row.truth, *row.predictions]
    chances = [None, None, *row.true_scores, None, None]
    return [
        (formats.shorten(cell, 40) if isinstance(cell, str) else formats.number(cell))
        + ("" if chance is None else f" (true class {formats.number(chance)})")
        for cell, chance in zip(cells, chances, strict=False)
    ]
