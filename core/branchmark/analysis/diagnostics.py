"""Where a run's predictions are wrong, and where they changed between two runs. It serves both kinds of run."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from branchmark.errors import BadInput
from branchmark.evidence import charts
from branchmark.evidence.delta import MIN_SLICE, Delta, SliceDelta, paired_delta, slice_deltas
from branchmark.evidence.intervals import run_interval
from branchmark.evidence.statistic import Statistic, Undefined
from branchmark.evidence.table import Predictions
from branchmark.model.base import Value
from branchmark.model.experiment import Direction
from branchmark.runs.rows import Rows, SharedRows
from branchmark.stats import Interval


class Charts(Value):
    """Each is None where the predictions cannot give it."""

    confusion: charts.Confusion | None = None
    classes: list[charts.ClassReport] | None = None
    curve_classes: list[str] = []
    """The classes that the three curves can be asked for. Without a choice, they are of the first."""
    roc: charts.Curve | None = None
    precision_recall: charts.Curve | None = None
    calibration: charts.Calibration | None = None
    residuals: charts.Residuals | None = None


class SliceScore(Value):
    column: str
    value: str
    rows: int
    score: float
    interval: Interval | None


class Diagnostics(Value):
    metric: str
    """The run's own, or a usual one where the run is scored by something that its rows do not give."""
    direction: Direction
    score: float | None
    interval: Interval | None
    rows: int
    errors: int = 0
    charts: Charts
    slices: list[SliceScore] = []
    """The worst first."""


class PairDiagnostics(Value):
    """All of it is of the rows that the runs share."""

    metric: str
    direction: Direction
    total: Delta
    new: int = 0
    dropped: int = 0
    by_group: bool = False
    """Whether a ranking's groups are what is fixed and broken, and not rows."""
    parent: Charts
    child: Charts
    slices: list[SliceDelta] = []
    """Those that are clearly worse first, and then from the worst delta."""


def diagnose(rows: Rows, positive: str | None) -> Diagnostics:
    table, statistic = rows.table, rows.statistic
    score = interval = None
    with suppress(Undefined):
        score, interval = statistic.value(table), run_interval(statistic, table)
    sign = 1 if statistic.direction == "higher" else -1
    return Diagnostics(
        metric=rows.metric,
        direction=statistic.direction,
        score=score,
        interval=interval,
        rows=table.rows,
        errors=int(table.errors.sum()),
        charts=_charts(statistic, table, positive),
        slices=sorted(_slice_scores(statistic, table), key=lambda own: sign * own.score),
    )


def diagnose_pair(rows: SharedRows, positive: str | None) -> PairDiagnostics:
    statistic, answered = rows.statistic, rows.paired.answered()
    return PairDiagnostics(
        metric=rows.metric,
        direction=statistic.direction,
        total=paired_delta(statistic, rows.paired),
        new=rows.new,
        dropped=rows.dropped,
        by_group=statistic.task == "ranking",
        parent=_charts(statistic, answered.parent, positive),
        child=_charts(statistic, answered.child, positive),
        slices=slice_deltas(statistic, rows.paired),
    )


def _charts(statistic: Statistic, table: Predictions, positive: str | None) -> Charts:
    if statistic.task == "ranking":
        return Charts()
    if positive is not None and positive not in table.classes:
        raise BadInput(f"There is no class {positive!r}. The classes: {', '.join(table.classes[:20]) or 'none'}.")
    curved = charts.curve_classes(table)
    if (own := getattr(statistic, "positive", None)) and curved:
        curved = list(dict.fromkeys([own, *curved]))
    chosen = positive or next(iter(curved), "")
    return Charts(
        confusion=charts.confusion(table),
        classes=charts.class_reports(table),
        curve_classes=curved,
        roc=charts.roc_curve(table, chosen),
        precision_recall=charts.precision_recall_curve(table, chosen),
        calibration=charts.calibration(table, chosen),
        residuals=charts.residuals(table),
    )


def _slice_scores(statistic: Statistic, table: Predictions) -> Iterator[SliceScore]:
    bare = replace(table, slices={})
    for column, values in table.slices.items():
        for code, size in enumerate(np.bincount(values.codes[table.firsts]).tolist()):
            if MIN_SLICE <= size < table.rows:
                own = bare.take(values.codes == code)
                with suppress(Undefined):
                    score, interval = statistic.value(own), run_interval(statistic, own)
                    yield SliceScore(column=column, value=values.names[code], rows=size, score=score, interval=interval)
