"""Collecting a Python agent's OpenTelemetry spans, test by test. Only a program that has the SDK imports this."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from weakref import WeakSet

from opentelemetry import context, trace
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor, TracerProvider

from branchmark.endpoints.trace_ids import new_span_id


@dataclass(eq=False)
class _Call:
    traces: list[int]
    spans: list[ReadableSpan] = field(default_factory=list)
    ended: bool = False


_current: ContextVar[_Call | None] = ContextVar("branchmark_call", default=None)
_by_trace: dict[int, _Call] = {}
_watched: WeakSet[TracerProvider] = WeakSet()


class _Collector(SpanProcessor):
    """A span belongs to the call whose trace it is in. A new trace belongs to the call whose code begins it."""

    def on_start(self, span: Span, parent_context: context.Context | None = None) -> None:
        if span.parent is None and (call := _current.get()) and not call.ended:
            call.traces.append(span.context.trace_id)
            _by_trace[span.context.trace_id] = call

    def on_end(self, span: ReadableSpan) -> None:
        if span.context and (call := _by_trace.get(span.context.trace_id)):
            call.spans.append(span)


def watch_providers(*, set_one: bool) -> None:
    """Many programs hand a provider of their own to their instrumentation, and nothing lists those."""
    if set_one and isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        trace.set_tracer_provider(TracerProvider())
    for found in gc.get_objects():
        if TracerProvider in type(found).__mro__:
            _watch(found)


def _watch(provider: TracerProvider) -> None:
    if provider not in _watched:
        _watched.add(provider)
        TracerProvider.add_span_processor(provider, _Collector())  # Phoenix's own method would drop its exporter


@contextmanager
def collecting(trace_id: str) -> Iterator[list[ReadableSpan]]:
    """The spans that end meanwhile. They get a sampled parent, as from a `traceparent`, so a sampler keeps them."""
    if isinstance(provider := trace.get_tracer_provider(), TracerProvider):
        _watch(provider)
    sampled = trace.TraceFlags(trace.TraceFlags.SAMPLED)
    parent = trace.SpanContext(int(trace_id, 16), int(new_span_id(), 16), is_remote=True, trace_flags=sampled)
    call = _by_trace[parent.trace_id] = _Call([parent.trace_id])
    current, attached = _current.set(call), context.attach(trace.set_span_in_context(trace.NonRecordingSpan(parent)))
    try:
        yield call.spans
    finally:
        call.ended = True
        context.detach(attached)
        _current.reset(current)
        for each in call.traces:
            _by_trace.pop(each, None)
