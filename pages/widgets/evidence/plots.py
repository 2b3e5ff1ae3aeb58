"""The charts of predictions and folds. Each takes one run, or a baseline and then a run to lay over it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TypeVar

import htpy as h

from branchmark.evidence.charts import Calibration, Curve, Residuals
from pages.widgets.elements.charts import Chart, Json, key_sign, plot_text
from pages.widgets.elements.markup import joined, note
from pages.widgets.shell.theme import palette

Side = TypeVar("Side")

_SHARE = {"range": [-0.02, 1.02], "showgrid": True, "tickformat": ".2~f"}


def roc_chart(curves: Sequence[Curve | None]) -> Chart:
    traces = [_guide([0, 1], [0, 1]), *_threshold_lines(curves, "False positive rate", "True positive rate")]
    layout = _axes("False positive rate", "True positive rate", _SHARE)
    return Chart("ROC curve", traces, layout, hint="The dotted line is chance.", beside=_key(curves))


def precision_recall_chart(curves: Sequence[Curve | None]) -> Chart:
    traces = [*_threshold_lines(curves, "Recall", "Precision")]
    # At the lowest threshold every row counts as positive, so the last precision is the class's share of the rows.
    traces[:0] = [_guide([0, 1], [curve.y[-1]] * 2) for curve in curves if curve][-1:]
    layout = _axes("Recall", "Precision", _SHARE)
    return Chart("Precision and recall", traces, layout, hint="The dotted line is chance.", beside=_key(curves))


def calibration_chart(sides: Sequence[Calibration | None]) -> Chart:
    traces = [_guide([0, 1], [0, 1])]
    for side, look in _looks(sides):
        sizes = [5 + 9 * (rows / max(side.rows)) ** 0.5 for rows in side.rows]
        hover = "Predicted %{x:.1%}, observed %{y:.1%}<br>%{text:,} rows"
        points = {"x": side.predicted, "y": side.observed, "text": side.rows, "mode": "lines+markers"}
        traces.append(look | points | {"marker": look["marker"] | {"size": sizes}, "hovertemplate": hover})
    hint = "Below the dotted line, the probabilities are too high. A larger point has more rows."
    layout = _axes("Predicted probability", "Observed share", _SHARE)
    return Chart("Calibration", traces, layout, hint=hint, beside=_key(sides))


def residual_charts(sides: Sequence[Residuals | None]) -> list[Chart]:
    points, outlines = [], []
    for side, look in _looks(sides):
        cloud = {"x": side.predicted, "y": side.residuals, "text": [plot_text(id) for id in side.ids]}
        hover = "Row %{text}<br>Predicted %{x:,.4~g}, residual %{y:+,.4~g}"
        marker = look["marker"] | {"size": 5, "opacity": 0.5}
        points.append(look | cloud | {"mode": "markers", "marker": marker, "hovertemplate": hover})
        outlines.append(look | _density(side))
    total, drawn = max((sum(side.counts), len(side.ids)) for side in sides if side)
    sampled = f" A sample of {drawn:,} of the {total:,} rows, with the largest errors." * (drawn < total)
    zero = {"zeroline": True, "zerolinecolor": palette().neutral}
    scatter = _axes("Prediction", "Residual", {"showgrid": True})
    scatter["yaxis"] |= zero
    spread = _axes("Residual", "Density", {})
    spread["xaxis"] |= zero
    return [
        Chart("Residuals", points, scatter, hint=f"The truth less the prediction.{sampled}", beside=_key(sides)),
        Chart("Spread of the residuals", outlines, spread, hint="Of every row.", beside=_key(sides)),
    ]


def folds_chart(sides: Sequence[Sequence[float]], metric: str) -> Chart:
    traces = []
    for scores, look in _looks(sides):
        mean = sum(scores) / len(scores)
        traces.append(_guide([0.5, len(scores) + 0.5], [mean, mean], look["line"]["color"]))
        points = {"x": list(range(1, len(scores) + 1)), "y": scores, "hovertemplate": "Fold %{x}: %{y:,.4~g}"}
        traces.append(look | points | {"mode": "markers", "marker": look["marker"] | {"size": 9}})
    layout = _axes("Fold", plot_text(metric), {})
    layout["xaxis"] |= {"dtick": max(1, max(map(len, sides)) // 10)}
    return Chart("Folds", traces, layout, hint="A dotted line is the mean.", beside=_key(sides))


def _threshold_lines(curves: Sequence[Curve | None], across: str, up: str) -> Iterator[Json]:
    for curve, look in _looks(curves):
        cuts = ["" if cut is None else f"<br>Scores from {cut:.4g} count as positive" for cut in curve.thresholds]
        hover = f"{across} %{{x:.3f}}<br>{up} %{{y:.3f}}%{{text}}"
        yield look | {"x": curve.x, "y": curve.y, "text": cuts, "mode": "lines", "hovertemplate": hover}


def _density(side: Residuals) -> Json:
    """Two runs have bins of different widths, so their counts could not be laid over each other."""
    bins = zip(side.counts, pairwise(side.edges), strict=True)
    heights = [count / sum(side.counts) / (high - low) for count, (low, high) in bins]
    steps = {"x": [side.edges[0], *side.edges], "y": [0, *heights, 0], "text": [0, *side.counts, 0]}
    return steps | {"mode": "lines", "line_shape": "hv", "fill": "tozeroy", "hovertemplate": "%{text:,} rows"}


def _looks(sides: Sequence[Side | None]) -> Iterator[tuple[Side, Json]]:
    """The baseline is grey, and differs in shape too."""
    colours = palette()
    looks = [("Baseline", colours.neutral, "dash", "diamond"), ("Run", colours.series[0], "solid", "circle")]
    for side, (name, colour, dash, symbol) in zip(sides, looks[-len(sides) :], strict=True):
        if side:
            line = {"color": colour, "width": 2, "dash": dash}
            marker = {"color": colour, "symbol": symbol, "line": {"width": 0}}
            yield side, {"name": name, "line": line, "marker": marker}


def _key(sides: Sequence[object]) -> h.Node:
    signs = {"diamond": "◆", "circle": "●"}
    names = [
        (key_sign(signs[look["marker"]["symbol"]], look["line"]["color"]), look["name"]) for _, look in _looks(sides)
    ]
    return len(sides) > 1 and note(joined(names, "\N{EN SPACE}"))


def _guide(x: list[float], y: list[float], colour: str = "") -> Json:
    line = {"color": colour or palette().neutral, "width": 1, "dash": "dot"}
    return {"x": x, "y": y, "mode": "lines", "line": line, "hoverinfo": "skip"}


def _axes(across: str, up: str, both: Json) -> Json:
    return {"xaxis": both | {"title": {"text": across}}, "yaxis": both | {"title": {"text": up}}}
