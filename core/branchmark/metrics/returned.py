"""Reading what a Python metric returned."""

import math
from collections.abc import Callable, Mapping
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
    value, reason = returned if isinstance(returned, tuple) and len(returned) == 2 else (returned, "")
    if isinstance(value, Mapping):
        return _named(value, str(reason), grade, bounded)
    number = _number(value, bounded, shorten(repr(returned), 80))
    score = grade(number) if 0 <= number <= 1 else Score(None, number)
    score.reason = str(reason)
    return score


def _named(values: Mapping[Any, Any], reason: str, grade: Grade, bounded: bool) -> Score:
    """It passes if every value does, and its own value is their mean. A None is a value that does not apply."""
    parts: Parts = {}
    for key, value in values.items():
        if key == "reason" and isinstance(value, str):
            reason = reason or value
        elif value is not None:
            name = shorten(storable(str(key)).replace("\0", ""), MAX_NAME)
            if not name or name in parts:
                raise MetricError(f"Each of its values needs a name of its own, and one is called {key!r}.")
            parts[name] = _number(value, bounded, f"{shorten(repr(value), 80)} as {quoted(name)}")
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


def _number(value: Any, bounded: bool, shown: str) -> bool | float:
    if getattr(value, "shape", None) == ():  # a NumPy or PyTorch scalar
        value = value.item()
    if isinstance(value, bool):
        return value
    if not (isinstance(value, Real) and abs(float(value)) < MAX_NUMBER):
        raise MetricError(
            f"It returned {shown}. Return True, False, a number from 0 to 1 or a dict of those, "
            "alone or as (value, reason)."
        )
    if bounded and not 0 <= float(value) <= 1:
        raise MetricError(
            f"It returned {shown}. Return a number from 0 to 1. Any other is for a report-only metric "
            "that has no direction and is not the score."
        )
    return float(value)
