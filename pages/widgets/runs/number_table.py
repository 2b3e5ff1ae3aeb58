"""The plain numbers that report-only metrics give: in one run, and between two."""

from collections.abc import Mapping, Sequence

import htpy as h

from branchmark import formats
from branchmark.analysis.parts import NumberShift
from branchmark.model.run import PartTally
from branchmark.model.scores import number_name
from pages.widgets.elements.data_table import DataRow, Number, data_table
from pages.widgets.elements.markup import note, show

TITLE = "Reported numbers"


def number_table(parts: Mapping[str, Mapping[str, PartTally]]) -> None:
    rows: list[DataRow] = [
        {"Metric": number_name(metric, name), "Mean": _number(part.mean), "Tests": part.tests}
        for metric, own in parts.items()
        for name, part in own.items()
        if part.interval is None
    ]
    if rows:
        show(h.h3[TITLE])
        data_table(rows, TITLE)


def number_changes(numbers: Mapping[str, Sequence[NumberShift]]) -> None:
    rows: list[DataRow] = [
        {
            "Metric": number_name(metric, shift.name),
            "Baseline": _number(shift.before),
            "Run": _number(shift.after),
            "Change": Number(shift.delta, formats.delta(shift.delta, "tracked")),
            "95% interval": formats.delta_interval(shift.interval, "tracked") if shift.interval else None,
            "Tests": shift.shared,
        }
        for metric, shifts in numbers.items()
        for shift in shifts
    ]
    if rows:
        show(h.h3[TITLE], note("Means over the shared tests for which both runs have the number."))
        data_table(rows, TITLE)


def _number(value: float) -> Number:
    return Number(value, formats.number(value))
