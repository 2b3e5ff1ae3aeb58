"""Metric functions that installed packages offer as entry points."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from branchmark.errors import BadInput

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "branchmark.metrics"
OPTIONS = "__branchmark_metric__"  # the attribute in which `@branchmark.metric` leaves a function's options


@cache
def installed_metrics() -> dict[str, "EntryPoint"]:
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=GROUP)}


def options_of(fn: object) -> dict[str, Any]:
    """Those that `@branchmark.metric` gave it, over those that a library's metric has by itself."""
    from branchmark.metrics.libraries import adapter_for

    return (adapter.options() if (adapter := adapter_for(fn)) else {}) | dict(getattr(fn, OPTIONS, {}))


def load_installed(name: str) -> Callable[..., Any]:
    """Only what someone installed on this machine can be named, so a name from a browser runs no code of its own."""
    point = installed_metrics().get(name)
    if point is None:
        raise BadInput(f"No installed package offers the metric {name!r} in the entry point group {GROUP}.")
    try:
        loaded: Callable[..., Any] = point.load()
    except Exception as error:
        raise BadInput(f"The installed metric {name!r} cannot be loaded: {type(error).__name__}: {error}") from None
    from branchmark.metrics.libraries import is_metric

    if not is_metric(loaded):
        raise BadInput(f"The installed metric {name!r} is not a function.")
    return loaded
