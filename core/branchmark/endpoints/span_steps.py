"""Spans as steps, by OpenTelemetry's GenAI conventions and by OpenInference."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal

from branchmark.endpoints.failures import Unreadable
from branchmark.endpoints.replies import as_count, as_text, as_tool_call, parse_json, whole_characters
from branchmark.endpoints.steps import as_arguments
from branchmark.endpoints.transcripts import messages_in
from branchmark.model.chat import MAX_AMOUNT, Message, Step, ToolCall, ToolCallMessage, ToolResultMessage

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import ReadableSpan

Attributes = Mapping[str, Any]

# Spans of agents and chains only hold others, and repeat their tokens.
_KINDS: dict[str, Literal["model", "tool", "retrieval", "other"]] = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "LLM"), "model"),
    **dict.fromkeys(("execute_tool", "TOOL"), "tool"),
    **dict.fromkeys(("retrieval", "RETRIEVER"), "retrieval"),
    **dict.fromkeys(("embeddings", "EMBEDDING", "RERANKER", "GUARDRAIL"), "other"),
}
_OUTPUT_TOOL = "final_result"  # the call in which Pydantic AI has a model give a typed answer
_NUMBERED = re.compile(r"(\d+)\.(.+)")


def steps_from(spans: Sequence["ReadableSpan"]) -> list[Step]:
    """In the order in which they began. A call that a model made is a step even where its tool has no span."""
    ordered = sorted(spans, key=lambda span: span.start_time or 0)
    parents = {span.context.span_id: span.parent.span_id for span in ordered if span.context and span.parent}
    by_span: dict[int, Step] = {}
    found: list[tuple[Step, list[ToolCall]]] = []
    results: dict[str | None, ToolResultMessage] = {}
    began = None
    for span in ordered:
        attributes = {key: _plain(value) for key, value in (span.attributes or {}).items()}
        if not span.context or not (step := _step(span, attributes)):
            continue
        above = parents.get(span.context.span_id)
        while above is not None and above not in by_span:
            above = parents.get(above)
        if above is not None and _is_same(by_span[above], step):  # two libraries report one call
            continue
        by_span[span.context.span_id], began = step, began or span.start_time or 0
        step.started = ((span.start_time or 0) - began) / 1e9
        written = _messages(attributes, "output") if step.kind == "model" else []
        if written:
            step.output = "\n".join(each.content for each in written if each.content and each.role != "tool")
        for each in (*_messages(attributes, "input"), *written) if step.kind == "model" else ():
            if isinstance(each, ToolResultMessage):
                results[each.tool_call_id] = each
        found.append((step, [call for each in written for call in getattr(each, "tool_calls", ())]))
    return _with_calls(found, results)


def _plain(value: Any) -> Any:
    return whole_characters(value) if isinstance(value, str) else parse_json(as_text([value]))[0]


def _is_same(outer: Step, inner: Step) -> bool:
    return outer.kind == inner.kind and (outer.kind == "model" or (outer.kind == "tool" and outer.name == inner.name))


def _with_calls(
    found: list[tuple[Step, list[ToolCall]]], results: Mapping[str | None, ToolResultMessage]
) -> list[Step]:
    steps: list[Step] = []
    paired: set[int] = set()
    for index, (step, calls) in enumerate(found):
        steps.append(step)
        for call in calls:
            later = [
                tool
                for tool, _ in found[index + 1 :]
                if tool.kind == "tool" and tool.name == call.name and id(tool) not in paired
                if not (tool.tool_call_id and call.id) or tool.tool_call_id == call.id
            ]
            tool = next((each for each in later if each.input == call.arguments), later[0] if later else None)
            if tool is None and call.name.startswith(_OUTPUT_TOOL) and call.id not in results:
                step.output = as_text(call.arguments)
                continue
            if tool is None:
                steps.append(tool := Step("tool", call.name))
            paired.add(id(tool))
            tool.input = call.arguments if tool.input is None else tool.input
            tool.tool_call_id = tool.tool_call_id or call.id
            if tool.output is None and tool.error is None and call.id in results:
                tool.set_result(results[call.id])
    return steps


def _step(span: "ReadableSpan", attributes: Attributes) -> Step | None:
    def first(*names: str) -> Any:
        return next((attributes[name] for name in names if attributes.get(name) is not None), None)

    kind = _KINDS.get(as_text(first("gen_ai.operation.name"))) or _KINDS.get(as_text(first("openinference.span.kind")))
    if kind is None and first("gen_ai.tool.name"):  # from before tools had an operation's name
        kind = "tool"
    if kind == "tool" and span.name.startswith("handoff") and not first("gen_ai.tool.name", "tool.name"):
        kind = "other"  # OpenAI Agents reports it beside the model's call that asked for it
    if kind is None:
        return None
    step = Step(kind, span.name, latency=((span.end_time or 0) - (span.start_time or 0)) / 1e9, error=_error(span))
    if kind == "model":
        step.name = first("gen_ai.response.model", "gen_ai.request.model", "llm.model_name") or span.name
        tokens_in = first("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
        tokens_out = first("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion")
        step.input_tokens, step.output_tokens = as_count(tokens_in), as_count(tokens_out)
        cost = first("operation.cost", "llm.cost.total")
        step.cost = cost if type(cost) in (int, float) and 0 <= cost < MAX_AMOUNT else None
    elif kind == "tool":
        step.name = as_text(first("gen_ai.tool.name", "tool.name")) or span.name
        step.input = as_arguments(first("gen_ai.tool.call.arguments", "tool_arguments", "input.value"))
        step.output = None if step.error else first("gen_ai.tool.call.result", "tool_response", "output.value")
        step.tool_call_id = as_text(first("gen_ai.tool.call.id", "tool.id", "tool_call.id")) or None
    elif kind == "retrieval":
        step.input = first("gen_ai.retrieval.query.text", "input.value")
        documents = _json_list(first("gen_ai.retrieval.documents")) or _numbered(attributes, "retrieval.documents.")
        step.output = [_passage(document) for document in documents]
    return step


def _passage(document: Any) -> str:
    return as_text(
        (isinstance(document, dict) and (document.get("document.content") or document.get("content"))) or document
    )


def _error(span: "ReadableSpan") -> str | None:
    if span.status.is_ok:
        return None
    raised = (each.attributes.get("exception.message") for each in span.events if each.attributes)
    return whole_characters(as_text(span.status.description or next(filter(None, raised), "It failed.")))


def _messages(attributes: Attributes, side: Literal["input", "output"]) -> list[Message]:
    messages: list[Message] = []
    for item in _json_list(attributes.get(f"gen_ai.{side}.messages")):
        with suppress(Unreadable):
            messages += messages_in(item)
    for item in () if messages else _numbered(attributes, f"llm.{side}_messages."):
        parts = (part.get("message_content.text") for part in _numbered(item, "message.contents."))
        text = as_text(item.get("message.content")) or "".join(map(as_text, parts))
        if item.get("message.role") == "tool":
            messages.append(ToolResultMessage("tool", text, as_text(item.get("message.tool_call_id"))))
        else:
            messages.append(
                ToolCallMessage("assistant", text, list(map(_call, _numbered(item, "message.tool_calls."))))
            )
    return messages


def _call(flat: Attributes) -> ToolCall:
    return as_tool_call({key.rpartition(".")[2]: value for key, value in flat.items()})


def _numbered(attributes: Attributes, prefix: str) -> list[dict[str, Any]]:
    """OpenInference writes a list as `prefix.0.key`, `prefix.1.key` and so on."""
    items: dict[int, dict[str, Any]] = defaultdict(dict)
    for key, value in attributes.items():
        if key.startswith(prefix) and (found := _NUMBERED.fullmatch(key, len(prefix))):
            items[int(found[1])][found[2]] = value
    return [items[number] for number in sorted(items)]


def _json_list(value: Any) -> list[Any]:
    with suppress(ValueError):
        value = parse_json(value if isinstance(value, str) else as_text(value))
    return value if isinstance(value, list) else []
