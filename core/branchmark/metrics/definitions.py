"""Validating a metric's definition, and the short ways to write one."""

from branchmark.errors import BadInput, validating
from branchmark.formats import shorten
from branchmark.metrics.installed import installed_metrics, load_installed, options_of
from branchmark.metrics.kinds import build, kind_named
from branchmark.metrics.rubrics import RUBRICS
from branchmark.model.base import MAX_NAME
from branchmark.model.metric import MetricDef

_LISTS = ("strings", "look_for")


def check_definition(definition: MetricDef) -> MetricDef:
    """Validated, with a ready rubric written out and without the fields that are at their defaults."""
    if rubric := RUBRICS.get(definition.kind):
        scope = rubric.scope if definition.scope == "both" else definition.scope
        definition = definition.model_copy(
            update={"kind": rubric.kind, "config": rubric.config | definition.config, "scope": scope}
        )
    config = build(definition).pinned().model_dump(mode="json", exclude_defaults=True)
    return definition.model_copy(update={"config": config})


def define(name: str, kind: str, /, **fields: object) -> MetricDef:
    """`fields` are the kind's own, and `scope` and `report_only`."""
    with validating(f"Metric {name!r}" if name.strip() else "The metric"):
        return check_definition(MetricDef.model_validate({**fields, "name": name, "kind": kind}))


def from_shorthand(text: str) -> MetricDef | None:
    """A kind or a ready rubric, alone or with one argument: `valid_json`, `regex:^a`, `correctness:my-judge`."""
    kind, colon, argument = text.partition(":")
    found = kind_named(RUBRICS[kind].kind if kind in RUBRICS else kind)
    if found is None:
        return installed_function(text) if text in installed_metrics() else None
    if not colon:
        if found.argument and kind not in RUBRICS and found.model_fields[found.argument].is_required():
            raise BadInput(f"Metric {kind!r} needs an argument: write {kind}:{found.argument.upper()}.")
        return define(kind, kind)
    if found.argument is None:
        raise BadInput(f"Metric {text!r}: {kind} takes no argument.")
    if kind in RUBRICS:
        return define(kind, kind, endpoint=argument.strip())
    value = [part.strip() for part in argument.split(",") if part.strip()] if found.argument in _LISTS else argument
    return define(shorten(text, MAX_NAME), kind, **{found.argument: value})


def installed_function(name: str) -> MetricDef:
    """The definition of an entry point, with the options that its function gives."""
    options = {key: value for key, value in options_of(load_installed(name)).items() if key != "name"}
    return define(name, "python", entry_point=name, **options)
