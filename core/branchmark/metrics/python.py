"""A team's own metric: a Python function, handed to the Python API or installed as an entry point."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar, overload

from branchmark.errors import BadInput
from branchmark.metrics.definitions import define
from branchmark.model.metric import MetricDef, Scope

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "branchmark.metrics"
OPTIONS = "__branchmark_metric__"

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


def function_metric(fn: Callable[..., Any]) -> MetricDef:
    """The definition under whose name a `Scorer` looks for `fn` in its `functions`."""
    from branchmark.metrics.kinds.code import facts_of

    options = dict(getattr(fn, OPTIONS, {}))
    name = options.pop("name", None) or getattr(getattr(fn, "func", fn), "__name__", type(fn).__name__)
    return define(name.strip("<>"), "python", **options, **facts_of(fn))


def installed_function(name: str) -> MetricDef:
    """The definition of an entry point, with the options that its function gives."""
    options = {key: value for key, value in getattr(load_installed(name), OPTIONS, {}).items() if key != "name"}
    return define(name, "python", entry_point=name, **options)


@cache
def installed_metrics() -> dict[str, "EntryPoint"]:
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=GROUP)}


def load_installed(name: str) -> Callable[..., Any]:
    """Only what someone installed on this machine can be named, so a name from a browser runs no code of its own."""
    point = installed_metrics().get(name)
    if point is None:
        raise BadInput(f"No installed package offers the metric {name!r} in the entry point group {GROUP}.")
    try:
        loaded: Callable[..., Any] = point.load()
    except Exception as error:
        raise BadInput(f"The installed metric {name!r} cannot be loaded: {type(error).__name__}: {error}") from None
    if not callable(loaded):
        raise BadInput(f"The installed metric {name!r} is not a function.")
    return loaded
