"""Writes the metric reference from the kinds' own fields."""

import json
import sys
from collections.abc import Iterable, Sequence

from branchmark.metrics.base import Metric
from branchmark.metrics.describe import Setting, about, default_needs, settings_of
from branchmark.metrics.garak import DETECTORS, detector_metric
from branchmark.metrics.kinds import all_kinds
from branchmark.metrics.rubrics import RUBRICS
from branchmark.model.test import Test

_OPENING = """# Metric reference

Every kind with its fields. [Metrics](metrics.md) says how they are chosen and combined. This page is generated:
`python -m branchmark.metrics.reference > docs/metric-reference.md`."""


def reference() -> str:
    kinds = all_kinds()
    parts = [_OPENING, _table(["kind", "passes when", "needs", "graded", "shorthand"], map(_overview, kinds))]
    for kind in kinds:
        parts += [f"## {kind.kind}", about(kind)]
        if settings := settings_of(kind):
            parts.append(_table(["field", "takes", "default", "meaning"], map(_field, settings)))
    parts += ["## Ready rubrics", "Each is a `numeric_judge`, and takes its fields."]
    for name, rubric in RUBRICS.items():
        fields = [f"`{field}`" for field, value in rubric.config.items() if value is True]
        notes = [f"Sets {', '.join(fields)}."] * bool(fields) + ["Multi-Turn only."] * (rubric.scope == "multi_turn")
        text = str(rubric.config["rubric"]).replace("\n", "\n> - ")
        parts += [f"### {name}", " ".join([rubric.about, *notes]), f"> {text}"]
    detectors = [(name, metric) for name in DETECTORS if (metric := detector_metric(name))]
    rows = [(f"`{name}`", f"`{metric.kind}`") for name, metric in detectors]
    return "\n\n".join([*parts, "## garak detectors", _table(["detector", "kind"], rows)]) + "\n"


def _overview(kind: type[Metric]) -> list[str]:
    return [
        f"[`{kind.kind}`](#{kind.kind})",
        (kind.__doc__ or "").partition("\n")[0],
        " and ".join(need.missing(Test()) or "" for need in default_needs(kind) if need.missing),
        "yes" if kind.graded else "",
        f"`{kind.kind}:{kind.argument.upper()}`" if kind.argument else "",
    ]


def _field(setting: Setting) -> list[str]:
    options = ", ".join(f"`{option}`" for option in setting.options)
    takes = {"choice": options, "choices": f"list of {options}", "paragraphs": "text", "list": "list of texts"}
    default = "all" if setting.default == setting.options != [] else f"`{json.dumps(setting.default)}`"
    if setting.default is None:
        default = "required" if setting.required else "none"
    return [f"`{setting.name}`", takes.get(setting.shape, setting.shape), default, setting.about]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


if __name__ == "__main__":
    sys.stdout.buffer.write(reference().encode())
