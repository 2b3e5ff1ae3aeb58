"""A Python function as a metric: the decorator that gives it options, and its definition."""

from collections.abc import Callable
from typing import Any, TypeVar, overload

from branchmark.errors import BadInput
from branchmark.metrics.definitions import define
from branchmark.metrics.installed import OPTIONS
from branchmark.model.metric import MetricDef, Scope

F = TypeVar("F", bound=Callable[..., Any])


@overload
def metric(fn: F, /) -> F: ...
@overload
def metric(
    *, name: str | None = None, threshold: float = 0.5, report_only: bool = False, scope: Scope = "both"
) -> Callable[[F], F]: ...
def metric(
    fn: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    threshold: float = 0.5,
    report_only: bool = False,
    scope: Scope = "both",
) -> Callable[..., Any]:
    """Gives a metric function its options. The function itself is unchanged."""

    def mark(fn: F) -> F:
        if not callable(fn):
            raise BadInput("@branchmark.metric takes its options by keyword, as in @branchmark.metric(name='tone').")
        setattr(fn, OPTIONS, {"name": name, "threshold": threshold, "report_only": report_only, "scope": scope})
        return fn

    return mark if fn is None else mark(fn)


def function_metric(fn: Callable[..., Any], name: str | None = None) -> MetricDef:
    """The definition under whose name a `Scorer` looks for `fn` in its `functions`."""
    from branchmark.metrics.kinds.code import facts_of

    options = dict(getattr(fn, OPTIONS, {}))
    name = options.pop("name", None) or name or getattr(getattr(fn, "func", fn), "__name__", type(fn).__name__)
    return define(name.strip("<>"), "python", **options, **facts_of(fn))
