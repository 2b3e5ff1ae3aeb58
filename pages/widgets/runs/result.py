"""One result in full: what was asked, what came back, and what each metric said."""

from collections.abc import Iterator, Sequence
from functools import partial

import htpy as h
import streamlit as st

from branchmark.analysis.alignment import has_actions
from branchmark.formats import amount, count, duration, money
from branchmark.model.chat import Message, Reply
from branchmark.model.metric import MetricResult
from branchmark.model.result import Result
from branchmark.model.test import Test
from branchmark.testsets.calls import calls_text, message_text
from pages.widgets.elements.badges import verdict_badge
from pages.widgets.elements.markup import badge, card, icon, joined, note, row, show, tinted
from pages.widgets.elements.text import block, titled
from pages.widgets.runs.timeline import timeline

SHOWN_AT_FIRST = 5000  # characters of a text
SHOWN_PASSAGES = 20
OFFERED_FILES = 4
_SPEAKERS = {"user": "person", "assistant": "smart_toy"}


class _Texts:
    """Cuts long texts short, and keeps them for those who want more."""

    def __init__(self, *, whole: bool) -> None:
        self.whole = whole
        self.long: list[tuple[str, str]] = []

    def shown(self, label: str, text: str) -> str:
        if len(text) <= SHOWN_AT_FIRST:
            return text
        self.long.append((label, text))
        return text if self.whole else text[:SHOWN_AT_FIRST] + "…"

    def part(self, label: str, text: str) -> h.Element:
        return titled(label, self.shown(label, text))


def result_view(result: Result, *, look: str = "stack", blind: bool = False) -> None:
    """`blind` shows nothing that scoring added."""
    if blind:
        result = Result(result.position, result.repeat, result.test, result.reply)
    key = f"result.{result.position}.{result.repeat}"
    texts = _Texts(whole=st.session_state.get(key, False))
    parts = list(_parts(result, texts, blind))
    if texts.long:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.toggle(f"Show more of its {sum(len(text) for _, text in texts.long):,} characters", key=key)
            for index, (label, text) in enumerate(texts.long[:OFFERED_FILES]):
                file = partial(str, text)
                st.download_button(
                    f"Download: {label}", file, "text.txt", key=f"{key}.{index}", type="tertiary", on_click="ignore"
                )
    show(h.div(class_=f"{look} roomy")[parts])


def _parts(result: Result, texts: _Texts, blind: bool) -> Iterator[h.Node]:
    test, reply = result.test, result.reply or result.fragment
    yield _badges(result, not blind and verdict_badge(result.verdict))
    if result.error and not any(metric.error for metric in result.metrics):
        yield texts.part("Error", result.error)
    for name in ("goal", "instructions", "restrictions", "scenario") if test.simulation else ():
        if text := getattr(test.simulation, name):
            yield texts.part(name.capitalize(), text)
    if reply and reply.transcript:
        yield _chat("Conversation" if result.reply else "The conversation until it broke off", reply.transcript, texts)
    else:
        yield from _exchange(test, reply, texts)
    if reply and has_actions(reply):
        yield timeline(reply.steps, whole=texts.whole, long=texts.long)
    if test.expected:
        label = "Expected answer" if len(test.expected) == 1 else "Any of these is expected"
        yield texts.part(label, "\n".join(test.expected))
    if test.expected_calls is not None:
        yield texts.part("Expected calls", calls_text(test.expected_calls))
    if result.metrics:
        yield h.div(".stack")[h.h4["Metrics"], [_metric(metric) for metric in result.metrics]]
    yield from _background(test, reply, texts)
    yield note(" · ".join(_facts(result)))
    if result.trace_url and result.trace_url.startswith(("http://", "https://")):  # an upload may hold any text here
        link = h.a(href=result.trace_url, target="_blank", rel="noopener noreferrer")
        yield link[icon("open_in_new"), " Open its trace"]


def _badges(result: Result, verdict: h.Node) -> h.Element:
    test, reply = result.test, result.reply
    marks = {
        "Held out": test.holdout,
        "Reused output": reply and reply.reused_from,
        "Cut off": reply and reply.cut_off,
        "Marked as a refusal": reply and reply.refused,
    }
    names = [badge(name) for name in (test.behavior, test.category) if name]
    return row(verdict, names, [badge(mark, "orange") for mark, shown in marks.items() if shown])


def _exchange(test: Test, reply: Reply | None, texts: _Texts) -> Iterator[h.Node]:
    if test.history:
        yield _chat("Earlier messages", test.history, texts)
    if test.turns:
        yield _chat("The user's turns", [Message("user", turn) for turn in test.turns], texts)
    elif not (test.simulation or test.starts_midway):
        yield texts.part("Prompt", test.text)
    if reply and (reply.output or not reply.tool_calls):
        yield texts.part("Output", reply.output)


def _chat(label: str, messages: Sequence[Message], texts: _Texts) -> h.Element:
    said = [
        h.div(class_=["message", {"user": message.role == "user"}])[
            note(icon(_SPEAKERS.get(message.role, "settings")), message.role.capitalize()),
            h.p(".prose")[texts.shown(f"Message {number}", message_text(message))],
        ]
        for number, message in enumerate(messages, 1)
    ]
    return h.div(".stack")[h.h4[label], said]


def _metric(metric: MetricResult) -> h.Element:
    verdict = "error" if metric.error else None if metric.passed is None else "pass" if metric.passed else "fail"
    value = metric.value not in (None, float(bool(metric.passed))) and f"{metric.value:.2f}"
    if verdict is None and metric.value is not None:
        value = amount(metric.value)
    notes = tinted("gray", joined([value, metric.report_only and "report only"]))
    said = (metric.error or metric.reason or "")[:SHOWN_AT_FIRST]
    numbers = {name: part for name, part in (metric.parts or {}).items() if verdict is None or type(part) is not bool}
    named = [f"{name}: {part if type(part) is bool else amount(part)}" for name, part in numbers.items()]
    heading = row(verdict and verdict_badge(verdict), h.b[metric.name], notes)
    return card(heading, bool(named) and note(joined(named)), said and h.p(".prose")[said])


def _background(test: Test, reply: Reply | None, texts: _Texts) -> Iterator[h.Node]:
    variables = [f"{name}: {value}" for name, value in test.vars.items() if not reply or value not in reply.said]
    parts = {
        "Reasoning": [reply.reasoning] if reply and reply.reasoning else [],
        "Retrieved context": reply.context if reply else [],
        "Expected sources": ["\n".join(test.sources)] if test.sources else [],
        "Reference context": test.context,
        "Variables": variables,
    }
    for label, found in parts.items():
        if found:
            yield h.details[
                h.summary[f"{label} ({len(found):,})" if len(found) > 1 else label],
                [block(texts.shown(label, text)) for text in found[:SHOWN_PASSAGES]],
                len(found) > SHOWN_PASSAGES and note(f"The first {SHOWN_PASSAGES}. An export has them all."),
            ]


def _facts(result: Result) -> list[str]:
    reply = result.reply or result.fragment or Reply("")
    judged = result.judge_input_tokens + result.judge_output_tokens
    facts = [
        f"Test {result.test.id}",
        result.repeat and f"repeat {result.repeat + 1}",
        reply.model,
        reply.latency is not None and duration(reply.latency),
        reply.first_token is not None and f"first token after {duration(reply.first_token)}",
        reply.input_tokens is not None and f"{count(reply.input_tokens, 'token')} in",
        reply.output_tokens is not None and f"{count(reply.output_tokens, 'token')} out",
        reply.cached_tokens and f"{reply.cached_tokens:,} cached",
        reply.cost is not None and money(reply.cost, at_most=reply.cost_at_most),
        result.trace_id and f"trace {result.trace_id}",
        judged and f"judges: {count(judged, 'token')}",
    ]
    return [str(fact) for fact in facts if fact]
