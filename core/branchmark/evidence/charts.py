"""What the charts of a run's predictions show, thinned for drawing. A chart that the table cannot give is None."""

import numpy as np

from branchmark.evidence.kinds.labels import F1, Precision, Recall, class_counts
from branchmark.evidence.kinds.scores import Thresholds, thresholds
from branchmark.evidence.table import NO_CLASS, Array, Predictions, id_texts, positive_class
from branchmark.model.base import Value

MAX_POINTS = 300
MAX_RESIDUALS = 2_000
MAX_SHOWN_CLASSES = 30
CALIBRATION_BINS = 10
RESIDUAL_BINS = 40
OTHER_CLASSES = "(other)"


class Confusion(Value):
    """Beyond the commonest classes the rest are put together, and answers that name no class have the last column."""

    truths: list[str]
    predictions: list[str]
    counts: list[list[float]]
    """A list for each truth. A row with repeats is shared out among its answers."""


class ClassReport(Value):
    name: str
    rows: int
    precision: float
    recall: float
    f1: float


class Curve(Value):
    positive: str
    x: list[float]
    y: list[float]
    thresholds: list[float | None]
    """The lowest score that counts as positive at each point; None where none does."""


class Calibration(Value):
    """For each tenth of the range of probabilities that has rows."""

    positive: str
    predicted: list[float]
    observed: list[float]
    rows: list[int]


class Residuals(Value):
    """The truth less the prediction: a seeded sample with the largest ones, and a histogram of all."""

    ids: list[str]
    predicted: list[float]
    residuals: list[float]
    edges: list[float]
    counts: list[int]


def confusion(table: Predictions) -> Confusion | None:
    table = table.answered()
    if not table.classes or table.predicted is None:
        return None
    shown = np.sort(np.argsort(-class_counts(table)[1], kind="stable")[:MAX_SHOWN_CLASSES])
    truths = [table.classes[code] for code in shown] + [OTHER_CLASSES] * (len(shown) < len(table.classes))
    predictions = truths + ["(no class)"] * bool((table.predicted == NO_CLASS).any())
    place = np.full(len(table.classes) + 1, len(shown))
    place[shown], place[NO_CLASS] = range(len(shown)), len(truths)
    cells = place[table.truth] * len(predictions) + place[table.predicted]
    counts = np.bincount(cells, table.weights, len(truths) * len(predictions)).reshape(len(truths), -1)
    return Confusion(truths=truths, predictions=predictions, counts=counts.tolist())


def class_reports(table: Predictions) -> list[ClassReport] | None:
    table = table.answered()
    if not table.classes or table.predicted is None:
        return None
    counts = class_counts(table)
    precision, recall, f1 = (kind().of_counts(*counts) for kind in (Precision, Recall, F1))
    return [
        ClassReport(name=name, rows=round(counts[1, code]), precision=precision[code], recall=recall[code], f1=f1[code])
        for code, name in enumerate(table.classes)
    ]


def curve_classes(table: Predictions) -> list[str]:
    """The classes that have curves: the positive one of two, else each that the truth holds, the commonest first."""
    sizes = np.bincount(table.truth, minlength=len(table.classes)) if table.scores is not None else np.zeros(0)
    if np.count_nonzero(sizes) < 2:
        return []
    if (positive := positive_class(table.classes)) is not None:
        return [table.classes[positive]]
    return [table.classes[code] for code in np.argsort(-sizes, kind="stable") if sizes[code]]


def roc_curve(table: Predictions, positive: str) -> Curve | None:
    """The true positive rate against the false positive rate."""
    if (steps := _thresholds(table, positive)) is None:
        return None
    x, y = (np.cumsum(side) / side.sum() for side in (steps.negatives, steps.positives))
    return _thinned(positive, (0, 0), x, y, steps.scores)


def precision_recall_curve(table: Predictions, positive: str) -> Curve | None:
    """Precision against recall."""
    if (steps := _thresholds(table, positive)) is None:
        return None
    found = np.cumsum(steps.positives)
    return _thinned(positive, (0, 1), found / found[-1], found / (found + np.cumsum(steps.negatives)), steps.scores)


def calibration(table: Predictions, positive: str) -> Calibration | None:
    if not table.has_probabilities or (steps := _thresholds(table, positive)) is None:
        return None
    bins = np.searchsorted(np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1], steps.scores)
    weights = steps.positives + steps.negatives
    rows, expected, seen = (np.bincount(bins, part) for part in (weights, weights * steps.scores, steps.positives))
    used = rows > 0
    return Calibration(
        positive=positive,
        predicted=(expected[used] / rows[used]).tolist(),
        observed=(seen[used] / rows[used]).tolist(),
        rows=rows[used].round().tolist(),
    )


def residuals(table: Predictions) -> Residuals | None:
    if table.classes or table.predicted is None or not len(table):
        return None
    misses, shown = table.truth - table.predicted, np.arange(len(table))
    if len(table) > MAX_RESIDUALS:
        largest = MAX_RESIDUALS // 20
        sample = np.random.default_rng(0).choice(len(table), MAX_RESIDUALS - largest, replace=False)
        shown = np.union1d(sample, np.argpartition(-abs(misses), largest)[:largest])
    margin = 1e-6 * (abs(misses).max() or 1)  # bins need a width, even where all residuals are alike
    counts, edges = np.histogram(misses, RESIDUAL_BINS, (misses.min() - margin, misses.max() + margin))
    return Residuals(
        ids=id_texts(table.ids[shown]),
        predicted=table.predicted[shown].tolist(),
        residuals=misses[shown].tolist(),
        edges=edges.tolist(),
        counts=counts.tolist(),
    )


def _thresholds(table: Predictions, positive: str) -> Thresholds | None:
    if table.scores is None or positive not in table.classes:
        return None
    code = table.classes.index(positive)
    own = table.truth == code
    return thresholds(own, table.scores[:, code], table.weights) if own.any() and not own.all() else None


def _thinned(positive: str, start: tuple[float, float], x: Array, y: Array, scores: Array) -> Curve:
    """Points evenly spaced along the curve, each with the one before it, so that long straight parts keep both ends."""
    kept = np.arange(len(x))
    if len(x) >= MAX_POINTS:
        along = np.cumsum(np.hypot(np.diff(x, prepend=start[0]), np.diff(y, prepend=start[1])))
        marks = np.searchsorted(along, np.linspace(0, along[-1], MAX_POINTS // 2 - 1))
        kept = np.unique(np.concatenate([marks, np.maximum(marks - 1, 0), kept[-1:]]))
    return Curve(
        positive=positive,
        x=[start[0], *x[kept].tolist()],
        y=[start[1], *y[kept].tolist()],
        thresholds=[None, *scores[kept].tolist()],
    )
