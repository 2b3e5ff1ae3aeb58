"""The marks of a status, a verdict, a stage and a hypothesis."""

import htpy as h

from branchmark.model.run import STAGE_NAMES, Stage
from branchmark.model.spec import Hypothesis
from pages.widgets.elements.markup import Colour, badge, tinted

Look = tuple[Colour, str]

STATUS_LOOKS: dict[str, Look] = {
    "queued": ("gray", "schedule"),
    "running": ("blue", "progress_activity"),
    "succeeded": ("green", "check_circle"),
    "partial": ("orange", "warning"),
    "failed": ("red", "cancel"),
    "cancelled": ("gray", "block"),
    "interrupted": ("orange", "pause_circle"),
    "stopped": ("blue", "stop_circle"),
}
_STAGES: dict[Stage, Look] = {
    "validated": ("blue", "verified"),
    "shadow": ("gray", "visibility"),
    "production": ("primary", "rocket_launch"),
    "archived": ("gray", "inventory_2"),
}
_VERDICTS: dict[str | None, Look] = {
    "pass": ("green", "check"),
    "fail": ("red", "close"),
    "error": ("orange", "warning"),
    None: ("gray", "schedule"),
}


def status_badge(status: str, more: str = "") -> h.Element:
    return badge(status.capitalize() + more, *STATUS_LOOKS[status])


def verdict_badge(verdict: str | None) -> h.Element:
    return badge((verdict or "not scored").capitalize(), *_VERDICTS[verdict])


def stage_badge(stage: Stage, prefix: str = "") -> h.Element:
    return badge(prefix + STAGE_NAMES[stage], *_STAGES[stage])


def hypothesis_line(hypothesis: Hypothesis, url: str | None = None) -> h.Element:
    lever = f" · {hypothesis.lever}" if hypothesis.lever else ""
    expected = f"“{hypothesis.expected}”"
    return h.p[
        tinted("gray", f"Hypothesis{lever}: "),
        h.a(href=url)[expected] if url else expected,
        hypothesis.kind == "constraint" and (" ", badge("Constraint")),
    ]
