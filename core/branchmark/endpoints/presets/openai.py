"""OpenAI's chat completions, as OpenAI, Azure, vLLM, Ollama, Gemini and most gateways speak it."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from branchmark.endpoints.failures import Transient
from branchmark.endpoints.presets.base import Preset, Stream, tool_parts
from branchmark.endpoints.presets.messages import openai_messages
from branchmark.endpoints.replies import CUT_OFF, as_count, as_text, as_tool_call, error_in
from branchmark.model.chat import NO_STEPS, Reply, Request, Thinking

_GAVE_UP = ("error", "abort", "network_error", "insufficient_system_resource")
_FILTERED = ("content_filter", "sensitive", "safety", "refusal", "guardrail_intervened")


class OpenAI(Preset):
    label = "OpenAI-compatible"
    route = "/chat/completions"
    example_url = "https://api.openai.com/v1"
    model_hint = "The model's name"
    spent = ("insufficient_quota", "credit_balance_exhausted", "spend_limit_exceeded", "PerDay")  # the last: Gemini

    def path(self, given: str) -> str:
        return (given.rstrip("/") or "/v1").removesuffix(self.route) + self.route

    def body(self, request: Request) -> Any:
        body: dict[str, Any] = {"messages": openai_messages(request)}
        if model := request.model or self.config.model:
            body["model"] = model
        if request.tools:
            body["tools"] = [_tool(tool) for tool in request.tools]
        if request.stream:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        if request.schema:
            body["response_format"] = {"type": "json_schema", "json_schema": strict_format(request.schema)}
        body.update(request.params)
        return body

    def read(self, document: Any) -> Reply:
        return _read(document)

    def stream(self) -> Stream:
        return _Chunks()


class Azure(OpenAI):
    label = "Azure OpenAI"
    example_url = "https://RESOURCE.openai.azure.com"
    model_hint = "The deployment's name"
    key_header = "api-key"

    def path(self, given: str) -> str:
        """The v1 API, unless the URL is a deployment's own, with its `api-version`."""
        return super().path("/openai/v1" if given.rstrip("/") in ("", "/openai") else given)


def strict_format(schema: Mapping[str, Any]) -> dict[str, Any]:
    return {"name": "answer", "strict": True, "schema": schema}


def set_cache_use(reply: Reply, details: Any) -> None:
    """The models that count writes to the cache bill them at 1.25 times the input's price."""
    if details:
        reply.cached_tokens = as_count(details.get("cached_tokens")) or 0
        if written := as_count(details.get("cache_write_tokens")):
            reply.cache_surcharge = written / 4


def _tool(tool: Mapping[str, Any]) -> Mapping[str, Any]:
    if not (parts := tool_parts(tool)):
        return tool
    if "input_schema" in tool:  # Anthropic's form has further fields, such as `cache_control`
        parts = {key: parts[key] for key in ("name", "description", "parameters", "strict") if key in parts}
    return {"type": "function", "function": parts}


def _read(document: Any) -> Reply:
    choice = document["choices"][0]
    finish = as_text(choice.get("finish_reason")).partition(":")[0].lower()  # Gemini adds its reason after a colon
    if finish in _GAVE_UP:
        raise Transient(f"The endpoint gave up on its answer: {error_in(choice) or finish}")
    message = choice.get("message") or {} if finish in _FILTERED or finish in CUT_OFF else choice["message"]
    refusal = message.get("refusal")
    reply = Reply(
        as_text(refusal) if refusal else _text(message.get("content")),
        as_text(message.get("reasoning_content") or message.get("reasoning")),
        cut_off=finish in CUT_OFF,
        refused=bool(refusal) or finish in _FILTERED,
        model=as_text(document.get("model")) or None,
    )
    if refusal and (begun := _text(message.get("content"))):
        reply.received = [begun, reply.output]
    if calls := message.get("tool_calls") or (message.get("function_call") and [message["function_call"]]):
        reply.tool_calls = [as_tool_call(call) for call in calls]
        reply.thinking = _thinking(message, calls[0])
    elif finish in ("tool_calls", "function_call"):  # a server or gateway could not read the call, or dropped it
        reply.unmatched = [NO_STEPS]
    if usage := document.get("usage"):
        reply.input_tokens = as_count(usage.get("prompt_tokens"))
        reply.output_tokens = as_count(usage.get("completion_tokens"))
        set_cache_use(reply, usage.get("prompt_tokens_details"))
        reply.cached_tokens = reply.cached_tokens or as_count(usage.get("prompt_cache_hit_tokens")) or 0  # DeepSeek
        if reply.input_tokens and (total := as_count(usage.get("total_tokens"))):
            # Gemini bills its thinking as output, and counts it only in the total.
            reply.output_tokens = max(reply.output_tokens or 0, total - reply.input_tokens)
    return reply


def _thinking(message: Any, first_call: Any) -> list[Thinking]:
    text, signature = as_text(message.get("reasoning_content")), ""
    match first_call:
        case {"extra_content": {"google": {"thought_signature": str(given)}}}:
            signature = given
    return [Thinking(text, signature)] if text or signature else []


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part.get("text") or "" for part in content)
    return as_text(content)


class _Chunks(Stream):
    def __init__(self) -> None:
        self._texts: dict[str, list[str]] = defaultdict(list)
        self._calls: list[dict[str, Any]] = []
        self._open: dict[Any, dict[str, Any]] = {}
        self._choice: dict[str, Any] = {}
        self._document: dict[str, Any] = {"choices": [self._choice]}

    def add(self, event: Any) -> bool:
        for key in ("model", "usage"):
            if event.get(key):
                self._document[key] = event[key]
        wrote = False
        for choice in event.get("choices") or ():
            if choice.get("index"):
                continue
            delta = choice.get("delta") or {}
            self._choice.setdefault("message", {})
            if choice.get("finish_reason"):
                self._choice["finish_reason"], self.finished = choice["finish_reason"], True
            for key in ("content", "refusal", "reasoning_content", "reasoning"):
                if delta.get(key):
                    self._texts[key].append(_text(delta[key]))
                    wrote = True
            for piece in delta.get("tool_calls") or ():
                self._add_call(piece)
                wrote = True
            if function := delta.get("function_call"):  # the older form of one call
                self._add_call({"index": 0, "function": function})
                wrote = True
        return wrote

    def _add_call(self, piece: Any) -> None:
        index, function = piece.get("index"), piece.get("function") or {}
        call = self._open.get(index)
        # Some servers send whole calls, all with one index or none.
        if call is None or (function.get("name") and (index is None or piece.get("id") not in (None, "", call["id"]))):
            call = self._open[index] = {"id": piece.get("id"), "name": "", "arguments": ""}
            self._calls.append(call)
        call["name"] = function.get("name") or call["name"]
        call["extra_content"] = piece.get("extra_content") or call.get("extra_content")
        call["arguments"] += as_text(function.get("arguments"))

    def reply(self) -> Reply:
        self._choice["message"] |= {key: "".join(pieces) for key, pieces in self._texts.items()}
        self._choice["message"]["tool_calls"] = self._calls
        return _read(self._document)
