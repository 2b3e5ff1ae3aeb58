"""Branchmark's Python API. Each name's module is imported on first use, so that the CLI starts quickly."""

# ruff: noqa: F401 - the imports are for editors and type checkers
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from branchmark.errors import BranchmarkError
    from branchmark.metrics.python import metric
    from branchmark.sdk.analysis import compare, export, follow, gate, helped, review, slices, troubled
    from branchmark.sdk.artifacts import curves, files
    from branchmark.sdk.audits import audit, unreviewed
    from branchmark.sdk.definitions import save_behavior, save_endpoint, save_metric
    from branchmark.sdk.diagnostics import diagnose
    from branchmark.sdk.evaluate import estimate, evaluate, evaluate_grid, get_run, rescore, resume
    from branchmark.sdk.inspect_logs import import_inspect
    from branchmark.sdk.searches import log_search
    from branchmark.sdk.track import track

_MODULES = {
    "BranchmarkError": "errors",
    "diagnose": "sdk.diagnostics",
    "import_inspect": "sdk.inspect_logs",
    "metric": "metrics.python",
    "track": "sdk.track",
    "log_search": "sdk.searches",
    **dict.fromkeys(("audit", "unreviewed"), "sdk.audits"),
    **dict.fromkeys(("curves", "files"), "sdk.artifacts"),
    **dict.fromkeys(("estimate", "evaluate", "evaluate_grid", "get_run", "rescore", "resume"), "sdk.evaluate"),
    **dict.fromkeys(("save_behavior", "save_endpoint", "save_metric"), "sdk.definitions"),
    **dict.fromkeys(("compare", "export", "follow", "gate", "helped", "review", "slices", "troubled"), "sdk.analysis"),
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'branchmark' has no attribute {name!r}")
    return getattr(import_module(f"branchmark.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
