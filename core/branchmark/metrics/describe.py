"""Metrics in words: one line for a definition, and each kind's fields for its form and its docs."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from branchmark.errors import BadInput
from branchmark.metrics.base import OUTPUT, Metric, Need
from branchmark.metrics.kinds import build
from branchmark.model.metric import MetricDef, Scope

SCOPE_NAMES: dict[Scope, str] = {"both": "Both", "single_turn": "Single-Turn", "multi_turn": "Multi-Turn"}

_LABELS = {"negate": "Pass on the opposite", "exact": "No other arguments"}

Shape = Literal["boolean", "integer", "number", "text", "paragraphs", "list", "choice", "choices", "JSON"]


@dataclass(frozen=True)
class Setting:
    """One field of a kind."""

    name: str
    label: str
    about: str
    shape: Shape
    options: list[str]
    default: Any
    required: bool
    optional: bool  # may be left empty
    advanced: bool


def describe(definition: MetricDef) -> str:
    """When it passes, in one short line."""
    try:
        line = in_words(build(definition))
    except BadInput:
        line = definition.kind
    return f"{line} Report only." if definition.report_only else line


def in_words(metric: Metric) -> str:
    return f"{metric.field}: {metric.summary()}" if metric.field else metric.summary()


def about(kind: type[Metric]) -> str:
    """The kind's docstring as one paragraph."""
    return " ".join((inspect.getdoc(kind) or "").split())


def default_needs(kind: type[Metric], field: str | None = None) -> Sequence[Need]:
    """What the kind needs before any of its own fields is filled in."""
    required: dict[str, Any] = {name: "" for name, own in kind.model_fields.items() if own.is_required()}
    return kind.model_construct(field=field, **required).needs


@cache
def settings_of(kind: type[Metric]) -> list[Setting]:
    """The fields that a user gives."""
    schemas = kind.model_json_schema()["properties"]
    settings = []
    for name, field in sorted(kind.model_fields.items(), key=lambda item: item[0] == "field"):
        if name not in schemas or (name == "field" and OUTPUT not in default_needs(kind, "$")):
            continue
        schema = schemas[name].get("anyOf", [{}])[0] | schemas[name]
        settings.append(
            Setting(
                name=name,
                label=field.title or _LABELS.get(name) or name.replace("_", " ").capitalize(),
                about=schema.get("description", ""),
                shape=_shape(schema),
                options=schema.get("items", schema).get("enum", []),
                default=None if field.is_required() else field.default,
                required=field.is_required(),
                optional="anyOf" in schema,
                advanced=schema.get("advanced", False),
            )
        )
    return settings


def _shape(schema: dict[str, Any]) -> Shape:
    if schema["type"] == "array":
        return "choices" if "enum" in schema["items"] else "list"
    if schema["type"] == "string":
        return "choice" if "enum" in schema else "paragraphs" if schema.get("multiline") else "text"
    shapes: dict[str, Shape] = {"boolean": "boolean", "integer": "integer", "number": "number", "object": "JSON"}
    return shapes[schema["type"]]
