"""Reading what a Python metric returned."""

import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

from branchmark.formats import shorten
from branchmark.metrics.base import MetricError, Score, quoted, storable
from branchmark.model.base import MAX_NAME
from branchmark.model.metric import MAX_NUMBER, Parts

MAX_VALUES = 100

Grade = Callable[[bool | float], Score]  # by the metric's threshold and direction


def read_returned(returned: Any, grade: Grade, *, bounded: bool) -> Score:
    """A metric is `bounded` to 0..1 if it has a direction, or decides a verdict or the score."""
    value, reason = _with_reason(returned)
    if isinstance(value, Mapping):
        return _named(value, reason, grade, bounded)
    number = _number(value, bounded)
    score = grade(number) if 0 <= number <= 1 else Score(None, number)
    score.reason = reason
    return score


def _with_reason(returned: Any) -> tuple[Any, str]:
    """`(0.9, False)` and `(precision, recall)` must not pass by their first half alone."""
    if not (isinstance(returned, tuple) and len(returned) == 2):
        return returned, ""
    value, reason = map(_plain, returned)
    if isinstance(reason, bool) or (isinstance(reason, Real) and not isinstance(value, bool)):
        raise MetricError(
            f"It returned {shorten(repr(returned), 80)}, whose second half is no reason. "
            "Return several values as a dict, by name."
        )
    return value, "" if reason is None else str(reason)


def _plain(value: Any) -> Any:
    """A NumPy or PyTorch scalar as Python's."""
    return value.item() if getattr(value, "shape", None) == () else value


def _named(values: Mapping[Any, Any], reason: str, grade: Grade, bounded: bool) -> Score:
    """It passes if every value does, and its own value is their mean.

    A None is left out only where nothing hangs on it, as `re.search(...) and True` gives one for a wrong answer.
    """
    parts: Parts = {}
    for key, value in values.items():
        if key == "reason" and isinstance(value, str | None):
            reason = reason or value or ""
        elif value is not None or bounded:
            name = shorten(storable(str(key)).replace("\0", ""), MAX_NAME)
            if not name or name in parts:
                raise MetricError(f"Each of its values needs a name of its own, and one is called {key!r}.")
            parts[name] = _number(value, bounded, name)
    if not 1 <= len(parts) <= MAX_VALUES:
        raise MetricError(f"It returned {len(parts):,} named values. Return from 1 to {MAX_VALUES}.")
    if not (bounded or all(isinstance(value, bool) for value in parts.values())):
        return Score(None, None, reason, parts=parts)
    scores = {name: grade(value) for name, value in parts.items()}
    shares = {name: score.value or 0.0 for name, score in scores.items()}
    failed = [name for name, score in scores.items() if not score.passed]
    parts = {name: bool(shares[name]) if isinstance(value, bool) else shares[name] for name, value in parts.items()}
    reason = reason or (f"It failed on {quoted(*failed)}." if failed else "")
    return Score(not failed, math.fsum(shares.values()) / len(shares), reason, parts=parts)


def _number(given: Any, bounded: bool, name: str | None = None) -> bool | float:
    if isinstance(value := _plain(given), bool):
        return value
    if not (isinstance(value, Real | Decimal) and abs(float(value)) < MAX_NUMBER):
        advice = "True, False, a number from 0 to 1 or a dict of those, alone or as (value, reason)."
        advice = "True, False or a number from 0 to 1, or leave that name out." if name else advice
    elif bounded and not 0 <= float(value) <= 1:
        advice = (
            "a number from 0 to 1. Any other is for a report-only metric that has no direction and is not the score."
        )
    else:
        return float(value)
    raise MetricError(f"It returned {shorten(repr(given), 80)}{f' as {quoted(name)}' if name else ''}. Return {advice}")
