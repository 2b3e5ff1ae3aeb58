"""A Python function as a metric: the decorator that gives it options, and its definition."""

from collections.abc import Callable
from typing import Any, TypedDict, TypeVar, Unpack, overload

from branchmark.errors import BadInput
from branchmark.metrics.definitions import define
from branchmark.metrics.installed import OPTIONS, options_of
from branchmark.metrics.libraries import adapter_for, is_metric
from branchmark.model.metric import MetricDef, Scope

F = TypeVar("F")


class Options(TypedDict, total=False):
    name: str | None
    threshold: float
    lower_is_better: bool
    report_only: bool
    scope: Scope
    field: str | None


@overload
def metric(fn: F, /, **options: Unpack[Options]) -> F: ...
@overload
def metric(**options: Unpack[Options]) -> Callable[[F], F]: ...
def metric(fn: Any = None, /, **options: Unpack[Options]) -> Any:
    """Gives a metric function, or a DeepEval or Ragas metric, its options. It is otherwise unchanged.

    They are `name`, `threshold` (0.5), `lower_is_better`, `report_only`, `scope` and `field`.
    """
    if unknown := options.keys() - Options.__annotations__.keys():
        raise BadInput(
            f"@branchmark.metric has no option {min(unknown)!r}. It has {', '.join(Options.__annotations__)}."
        )

    def mark(fn: F) -> F:
        if not is_metric(fn):
            raise BadInput("@branchmark.metric takes its options by keyword, as in @branchmark.metric(name='tone').")
        setattr(fn, OPTIONS, options)
        return fn

    return mark if fn is None else mark(fn)


def function_metric(fn: Callable[..., Any], name: str | None = None) -> MetricDef:
    """The definition under whose name a `Scorer` looks for `fn` in its `functions`."""
    from branchmark.metrics.kinds.code import facts_of

    options = options_of(fn)
    given, adapter = options.pop("name", None), adapter_for(fn)
    own = adapter.name if adapter else getattr(getattr(fn, "func", fn), "__name__", type(fn).__name__)
    return define((given or name or own).strip("<>"), "python", **options, **facts_of(fn))
