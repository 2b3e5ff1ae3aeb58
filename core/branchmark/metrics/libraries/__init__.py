"""DeepEval's and Ragas's metric objects, used as they are. A library is imported only once its object is given."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from branchmark.metrics.libraries.adapter import Adapter

_BASES = {"deepeval": {"BaseMetric", "BaseConversationalMetric"}, "ragas": {"Metric", "SimpleBaseMetric"}}


def is_metric(given: object) -> bool:
    """Whether it can be the function of a Python metric."""
    return callable(given) or _library_of(type(given)) is not None


def adapter_for(given: object) -> "Adapter | None":
    """None for a plain function."""
    library = _library_of(type(given))
    return import_module(f"{__name__}.{library}").adapt(given) if library else None


def _library_of(kind: type) -> str | None:
    packages = ((base.__module__.partition(".")[0], base.__name__) for base in kind.__mro__)
    return next((package for package, name in packages if name in _BASES.get(package, ())), None)
