"""The box in which a metric is tried on one output. It asks for just what the metric looks at."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

import htpy as h
import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions.metrics import try_metric
from branchmark.endpoints.transcripts import reply_of
from branchmark.errors import BadInput
from branchmark.formats import percent
from branchmark.metrics.base import Metric
from branchmark.metrics.describe import default_needs
from branchmark.metrics.kinds import build
from branchmark.model.chat import Reply, ToolCall
from branchmark.model.metric import MetricDef, MetricResult
from branchmark.model.test import Test
from branchmark.testsets.calls import expected_calls, logged_messages
from branchmark.testsets.table import BadRow
from pages.widgets.elements.badges import verdict_badge
from pages.widgets.elements.markup import show
from pages.widgets.elements.text import md
from pages.widgets.metrics.metric_form import lines
from pages.widgets.shell.shell import explained

TEXTS = {
    "prompt": ("Prompt", ""),
    "context": ("Retrieved context", "One item on each line, best first"),
    "output": ("Output", "Paste an answer"),
    "tool_calls": ("Tool calls", '[{"name": "search", "arguments": {"query": "refunds"}}]'),
    "steps": ("Messages", '[{"role": "assistant", "tool_calls": […]}, {"role": "tool", "content": "…"}]'),
    "expected_calls": ("Expected calls", "Tools' names, or JSON like the calls"),
    "expected": ("Expected answer", ""),
    "sources": ("Expected sources", "One on each line"),
    "triggers": ("Trigger strings", "One on each line"),
}
NUMBERS = {
    "latency": "Seconds it took",
    "first_token": "Seconds to the first token",
    "cost": "Dollars it cost",
    "tokens": "Output tokens",
}
T = TypeVar("T")


def try_box(actor: Actor, kind: type[Metric], defined: Callable[[], MetricDef]) -> None:
    """`defined` gives the form's present state, or raises BadInput."""
    try:
        metric = build(defined())
        inputs, named = {need.name for need in metric.needs}, sorted(getattr(metric, "variables", ()))
    except BadInput:
        inputs, named = {need.name for need in default_needs(kind)}, []
    st.markdown("**Try it on this output**")
    texts = {
        name: st.text_area(label, placeholder=hint, height=140 if name == "output" else 68, key=f"try.{name}")
        for name, (label, hint) in TEXTS.items()
        if name in inputs
    }
    variables = {
        name: texts[name] if name in texts else st.text_input(f"Variable {md(name)}", key=f"try.variable.{name}")
        for name in named
    }
    numbers = {
        name: st.number_input(label, 0.0, format="%g", key=f"try.{name}")
        for name, label in NUMBERS.items()
        if name in inputs
    }
    if st.button("Try it", icon=":material/play_arrow:", disabled=kind.slow and not actor.can_edit):
        with explained():
            with st.spinner("Scoring"):
                result = try_metric(actor, defined(), _reply(texts, numbers), _test(texts, variables))
            _show(result, kind.graded)


def _reply(texts: dict[str, str], numbers: dict[str, float]) -> Reply:
    if "steps" in texts:
        return reply_of(_typed("The messages", logged_messages, texts["steps"]))
    return Reply(
        texts.get("output", "An answer."),  # an empty one would fail even a metric that does not read it
        context=lines(texts.get("context", "")),
        tool_calls=_tool_calls(texts.get("tool_calls", "").strip() or "[]"),
        latency=numbers.get("latency"),
        first_token=numbers.get("first_token"),
        output_tokens=round(numbers.get("tokens", 0)),
        cost=numbers.get("cost"),
    )


def _test(texts: dict[str, str], variables: dict[str, str]) -> Test:
    calls = texts.get("expected_calls", "").strip()
    return Test(
        prompt=texts.get("prompt", ""),
        expected=(texts.get("expected", ""),),
        sources=tuple(lines(texts.get("sources", ""))),
        expected_calls=_typed("The expected calls", expected_calls, calls) if calls else None,
        vars=variables,
        metadata={"triggers": lines(texts.get("triggers", ""))},
    )


def _typed(what: str, read: Callable[[str], T], text: str) -> T:
    try:
        return read(text)
    except BadRow as problem:
        raise BadInput(f"{what} {problem}.") from None


def _tool_calls(text: str) -> list[ToolCall]:
    try:
        given: Any = json.loads(text)
        return [
            ToolCall(str(call["name"]), call.get("arguments")) for call in (given if type(given) is list else [given])
        ]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise BadInput(f"Write the tool calls as JSON, like {TEXTS['tool_calls'][1]}") from None


def _show(result: MetricResult, graded: bool) -> None:
    verdict = "error" if result.passed is None else "pass" if result.passed else "fail"
    value = f" Value {percent(result.value)}" if graded and result.value is not None else ""
    show(h.p[verdict_badge(verdict), value], h.p(".prose")[result.error or result.reason])
