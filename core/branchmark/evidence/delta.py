"""The change in a statistic over the rows that two runs share: in all, row by row, and in each slice."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from branchmark.evidence.intervals import ALPHA, Spread, by_unit, jackknife
from branchmark.evidence.kinds.labels import Accuracy, OfClasses
from branchmark.evidence.pairing import Paired
from branchmark.evidence.statistic import Statistic, Undefined, predicted
from branchmark.evidence.table import NO_CLASS, Array, Predictions
from branchmark.model.base import Value
from branchmark.stats import Interval, bonett_price

ROUNDING = 1e-12  # a relative difference this small comes from the order of a sum
MIN_SLICE = 10  # rows


class Delta(Value):
    before: float
    after: float
    """Both on the shared rows, in the statistic's own sign."""
    delta: float
    """Positive is better, whatever the statistic's direction."""
    interval: Interval | None
    """None where there is only one row or one group."""
    shared: int
    """The rows that both runs answered."""
    groups: int | None = None
    fixed: int
    broken: int
    """Rows, or a ranking's groups."""
    incomplete: int = 0
    """The number of errors, where they could overturn the delta's sign."""

    @property
    def within_noise(self) -> bool:
        return self.interval is not None and self.interval[0] <= 0 <= self.interval[1]


class SliceDelta(Delta):
    column: str
    value: str
    clearly_worse: bool
    """Even with its interval widened for the number of slices (Bonferroni)."""


def paired_delta(statistic: Statistic, paired: Paired) -> Delta:
    paired.check(statistic)
    return _delta(statistic, paired)[0]


def slice_deltas(statistic: Statistic, paired: Paired) -> list[SliceDelta]:
    """The worst first. A slice is left out if it is tiny, is all the rows, or gives the statistic no value."""
    paired.check(statistic)
    bare = Paired(replace(paired.parent, slices={}), replace(paired.child, slices={}))
    found = []
    for column, values in paired.child.slices.items():
        codes = values.codes[paired.child.firsts]
        for code, size in enumerate(np.bincount(codes)):
            if MIN_SLICE <= size < len(codes):
                with suppress(Undefined):
                    found.append(
                        (column, values.names[code], *_delta(statistic, bare.take(np.flatnonzero(codes == code))))
                    )
    slices = []
    for column, value, delta, spread in found:
        worse = (
            spread is not None and not delta.incomplete and spread.around(delta.delta, alpha=ALPHA / len(found))[1] < 0
        )
        slices.append(SliceDelta(column=column, value=value, clearly_worse=worse, **dict(delta)))
    return sorted(slices, key=lambda own: (not own.clearly_worse, own.delta, own.column, own.value))


def _delta(statistic: Statistic, with_errors: Paired) -> tuple[Delta, Spread | None]:
    paired = with_errors.answered()
    parent, child = paired.parent, paired.child
    if not len(child):
        raise Undefined("Errors left no shared row that both runs answered.")
    old, new = statistic.estimate(parent), statistic.estimate(child)
    delta, gains = _gain(statistic, old.value, new.value), row_gains(statistic, paired)
    influence = by_unit(statistic, child, new.influence) - by_unit(statistic, parent, old.influence)
    spread = jackknife(-influence if statistic.lower_is_better else influence, min(old.step, new.step))
    reach = statistic.bounds[1] - statistic.bounds[0]
    if isinstance(statistic, Accuracy) and child.groups is None:  # so that it equals the delta of a pass rate
        values, counts = np.unique(gains, return_counts=True)
        interval: Interval | None = bonett_price(dict(zip(values.tolist(), counts.tolist(), strict=True)))
    else:
        interval = spread.around(delta, (-reach, reach)) if spread else None
    errors = int(with_errors.parent.errors.sum() + with_errors.child.errors.sum())
    return Delta(
        before=statistic.signed(old.value),
        after=statistic.signed(new.value),
        delta=delta,
        interval=interval,
        shared=child.rows,
        groups=len(influence) if child.groups else None,
        fixed=int((gains > 0).sum()),
        broken=int((gains < 0).sum()),
        incomplete=errors if errors and not _survives_errors(statistic, with_errors, delta) else 0,
    ), spread


def _gain(statistic: Statistic, old: float, new: float) -> float:
    if abs(new - old) <= ROUNDING * max(abs(old), abs(new)):
        return 0.0
    return old - new if statistic.lower_is_better else new - old


def row_gains(statistic: Statistic, paired: Paired) -> Array:
    """Of each row, or of each group of a ranking."""
    old, new = (
        statistic.merits(table)
        if statistic.task == "ranking"
        else table.by_row(statistic.merits(table) * table.weights)
        for table in (paired.parent, paired.child)
    )
    return np.where(abs(new - old) > ROUNDING * abs(old), new - old, 0.0)


def _survives_errors(statistic: Statistic, paired: Paired, delta: float) -> bool:
    """The sign must survive counting every error for the child, and counting every one against it."""
    (old_worst, old_best), (new_worst, new_best) = (_range(statistic, table) for table in (paired.parent, paired.child))
    extremes = _gain(statistic, old_best, new_worst), _gain(statistic, old_worst, new_best)
    return all(np.sign(extreme) == np.sign(delta) for extreme in extremes)


def _range(statistic: Statistic, table: Predictions) -> tuple[float, float]:
    """The value if every error had been wrong, and if every one had been right.

    A wrong answer costs most when it names the positive class or a rare one, as it then spoils that class's precision.
    """
    sizes = np.bincount(table.truth, minlength=len(table.classes)).astype(float)
    sizes[sizes == 0] = np.inf
    if isinstance(statistic, OfClasses) and (positive := statistic.positive_in(table)) is not None:
        sizes[positive] = 0
    costliest, second = [*np.argsort(sizes, kind="stable").tolist(), NO_CLASS][:2]
    wrong = np.where(table.truth == costliest, second, costliest)
    worst, best = (
        statistic.estimate(replace(table, predicted=np.where(table.errors, answers, predicted(table)))).value
        for answers in (wrong, table.truth)
    )
    return worst, best
