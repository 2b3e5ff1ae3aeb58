"""Every chart that predictions give, for one run or for a baseline and a run."""

from collections.abc import Sequence

import htpy as h
import streamlit as st

from branchmark.analysis.diagnostics import Charts
from pages.widgets.elements.charts import charts
from pages.widgets.elements.choice import url_select
from pages.widgets.elements.markup import note, show
from pages.widgets.elements.select import as_options
from pages.widgets.evidence import plots
from pages.widgets.evidence.classes import class_table, confusion_matrix

NARROW = 5  # classes whose matrix fits in half the page


def asked_class(sides: Sequence[Charts]) -> str | None:
    """The class of the curves, unless it is the one that they have already."""
    chosen = st.query_params.get("class")
    return chosen if chosen in _curve_classes(sides)[1:] else None


def prediction_charts(sides: Sequence[Charts]) -> None:
    own, baseline = sides[-1], sides[0] if len(sides) > 1 else Charts()
    if own.confusion and own.classes:
        left, right = st.columns(2) if len(own.classes) <= NARROW else (st.container(), st.container())
        with left:
            confusion_matrix(own.confusion, baseline.confusion)
        with right, st.container(gap="xsmall"):
            class_table(own.classes, baseline.classes)
    if curve := own.roc or baseline.roc:
        if len(offered := _curve_classes(sides)) > 1:
            url_select("Curves of the class", "class", as_options(offered), curve.positive, labelled=True, width=260)
        else:
            show(note("The curves take ", h.b[curve.positive], " as the positive class."))
        drawn = [
            plots.roc_chart([side.roc for side in sides]),
            plots.precision_recall_chart([side.precision_recall for side in sides]),
        ]
        if own.calibration or baseline.calibration:
            drawn.append(plots.calibration_chart([side.calibration for side in sides]))
        charts(*drawn, across=3)
    if own.residuals:
        charts(*plots.residual_charts([side.residuals for side in sides]))


def _curve_classes(sides: Sequence[Charts]) -> list[str]:
    return sides[-1].curve_classes or sides[0].curve_classes
