"""The confusion matrix, and each class's precision and recall: of one run, or of a run against its baseline."""

from collections.abc import Sequence
from itertools import product

import htpy as h

from branchmark import formats
from branchmark.evidence.charts import OTHER_CLASSES, ClassReport, Confusion
from pages.widgets.elements.data_table import DataRow, Number, data_table
from pages.widgets.elements.markup import note, show, tinted
from pages.widgets.evidence.addresses import rows_link

Cells = dict[tuple[str, str], float]  # by truth and prediction

DEEPEST = 45  # percent of the colour in the fullest cell, on which text still reads


def confusion_matrix(own: Confusion, baseline: Confusion | None) -> None:
    """Both are of the same rows, so they differ at most in the column of answers that name no class."""
    now, before = _cells(own), _cells(baseline) if baseline else None
    columns = max(own.predictions, baseline.predictions if baseline else [], key=len)
    changes = {cell: now.get(cell, 0) - before.get(cell, 0) for cell in now | before} if before else {}
    largest = max(map(abs, changes.values()), default=0)

    def cell(truth: str, predicted: str, of_truth: float) -> h.Element:
        count, change = now.get((truth, predicted), 0), round(changes.get((truth, predicted), 0), 6)
        right = truth == predicted
        if before is None:
            colour, depth = "blue" if right else "red", count / (of_truth or 1)
        else:
            colour, depth = "green" if (change > 0) == right else "red", abs(change) / (largest or 1)
        if truth == predicted == OTHER_CLASSES:  # it holds right and wrong answers alike
            colour = "gray"
        moved = change != 0 and h.small[f"{'+' if change > 0 else '−'}{_rows(abs(change))}"]
        shown: h.Node = (_rows(count), moved) if count or change else tinted("gray", "0")
        if (count or change) and OTHER_CLASSES not in (truth, predicted):
            shown = h.a(href=rows_link("all", truth=truth, predicted=predicted))[shown]
        shade = f"background:color-mix(in srgb,var(--{colour}) {DEEPEST * depth**0.5:.0f}%,transparent)"
        share = formats.percent(count / of_truth) if of_truth else "None"
        return h.td(style=shade, title=f"{share} of {truth} predicted as {predicted}")[shown]

    head = h.tr[h.th(".gray")["Truth ↓ Prediction →"], [h.th(scope="col")[_name(name)] for name in columns]]
    body = [
        h.tr[h.th(scope="row")[_name(truth)], [cell(truth, predicted, sum(counts)) for predicted in columns]]
        for truth, counts in zip(own.truths, own.counts, strict=True)
    ]
    grid = h.table(aria_label="Confusion matrix")[h.thead[head], h.tbody[body]]
    about = "This run's rows, and the change from the baseline. " * bool(before)
    show(
        h.h4["Confusion matrix"],
        h.div(".table.matrix.confusion", tabindex="0")[grid],
        note(about, "Click a cell to open its rows."),
    )


def class_table(own: Sequence[ClassReport], baseline: Sequence[ClassReport] | None) -> None:
    rows: list[DataRow] = []
    earlier = {report.name: report for report in baseline or ()}
    for report in own:
        before = earlier.get(report.name)
        cells = {title: _share(title.lower(), report, before) for title in ("Precision", "Recall", "F1")}
        rows.append({"Class": report.name, "Rows": report.rows, **cells})
    show(h.h4["Classes"])
    data_table(rows, "Classes", most=12)
    if baseline:
        show(note("In brackets is the change from the baseline. It has no interval, so it may be noise."))


def _cells(matrix: Confusion) -> Cells:
    counts = (count for row in matrix.counts for count in row)
    return dict(zip(product(matrix.truths, matrix.predictions), counts, strict=True))


def _rows(count: float) -> str:
    """A row with repeats is shared out among its answers."""
    return f"{count:,.1f}".removesuffix(".0")


def _name(name: str) -> h.Element:
    return h.span(title=name)[formats.shorten(name, 24)]


def _share(name: str, report: ClassReport, before: ClassReport | None) -> Number:
    value = getattr(report, name)
    change = round(value - getattr(before, name), 3) if before else 0
    return Number(value, f"{value:.3f}" + f" ({formats.delta(change, 'tracked')})" * bool(change))
