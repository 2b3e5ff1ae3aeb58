"""The metric kinds. A class with a `kind` in one of these modules is all that a new one takes."""

import importlib
from functools import lru_cache

import orjson

from branchmark.errors import BadInput, validating
from branchmark.metrics.base import KINDS, Metric
from branchmark.model.metric import MetricDef

# Imported in turn until the kind turns up, so that a run does not pay for the kinds that it has no use for.
_MODULES = (
    *("text", "numeric", "choice", "label", "structure", "limits", "safety", "retrieval", "judges", "code"),
    *("trajectory", "recorded", "weighted", "fields"),
)


def kind_named(kind: str) -> type[Metric] | None:
    for module in _MODULES:
        if kind in KINDS:
            break
        importlib.import_module(f"{__name__}.{module}")
    return KINDS.get(kind)


def all_kinds() -> list[type[Metric]]:
    modules = [importlib.import_module(f"{__name__}.{module}").__name__ for module in _MODULES]
    return [kind for module in modules for kind in KINDS.values() if kind.__module__ == module]


def build(definition: MetricDef) -> Metric:
    """The definition as an object that scores. BadInput where its kind or a field is wrong."""
    try:
        config = orjson.dumps(definition.config)
    except orjson.JSONEncodeError as error:
        raise BadInput(f"Metric {definition.name!r}: {error}.") from None
    return _built(definition.name, definition.kind, config)


def with_field(metric: Metric) -> Metric:
    """The metric as it scores: of its `field` alone, where it has one."""
    if not metric.field:
        return metric
    from branchmark.metrics.field import OneField

    return OneField(metric=metric, path=metric.field)


@lru_cache(maxsize=1024)
def _built(name: str, kind: str, config: bytes) -> Metric:
    found = kind_named(kind)
    if found is None:
        kinds = ", ".join(known.kind for known in all_kinds())
        raise BadInput(f"Metric {name!r}: there is no kind {kind!r}. The kinds are {kinds}.")
    with validating(f"Metric {name!r}"):
        return found.model_validate(orjson.loads(config))
