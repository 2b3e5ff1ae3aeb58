"""Anthropic's Messages API."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from branchmark.endpoints.failures import Transient
from branchmark.endpoints.presets.base import Preset, Stream, tool_parts
from branchmark.endpoints.presets.messages import arguments_of, with_tool_results
from branchmark.endpoints.replies import CUT_OFF, as_count, as_text, as_tool_call
from branchmark.model.chat import Message, Reply, Request, Thinking, ToolCallMessage, ToolResultMessage

DEFAULT_MAX_TOKENS = 4096  # the API has no default
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_DELTA_FIELDS = {"text": "text", "thinking": "thinking", "signature": "signature", "partial_json": "input"}


class Anthropic(Preset):
    label = "Anthropic"
    example_url = "https://api.anthropic.com"
    model_hint = "The model's name"
    key_header = "x-api-key"
    headers = {"anthropic-version": "2023-06-01"}
    needs_model = True
    spent = ("enforced_spend_limit_reached", "API usage limits", "credit balance is too low")

    def path(self, given: str) -> str:
        return given.rstrip("/").removesuffix("/messages").removesuffix("/v1") + "/v1/messages"

    def body(self, request: Request) -> Any:
        body: dict[str, Any] = {
            "model": request.model or self.config.model,
            "max_tokens": DEFAULT_MAX_TOKENS,
            "messages": _turns(with_tool_results(request)),
        }
        prompts = [request.system_prompt, *(each.content for each in request.messages if each.role == "system")]
        if system := "\n\n".join(filter(None, prompts)):
            body["system"] = system
        if request.tools:
            body["tools"] = [_tool(tool) for tool in request.tools]
        if request.stream:
            body["stream"] = True
        body.update(request.params)
        if request.schema:
            ours = {"format": {"type": "json_schema", "schema": request.schema}}
            body["output_config"] = ours | (body.get("output_config") or {})
        return body

    def read(self, document: Any) -> Reply:
        return _read(document)

    def stream(self) -> Stream:
        return _Events()


def _turns(messages: Iterable[Message]) -> list[dict[str, Any]]:
    """The API refuses an empty turn, which a model's own earlier answer can be, so that is left out."""
    turns: list[dict[str, Any]] = []
    for are_results, group in groupby(messages, lambda each: each.role == "tool"):
        if are_results:  # those of parallel calls share one turn
            turns.append({"role": "user", "content": [block for each in group for block in _blocks(each)]})
            continue
        for each in group:
            if isinstance(each, ToolCallMessage):
                turns.append({"role": "assistant", "content": list(_blocks(each))})
            elif each.role == "user" or (each.role == "assistant" and each.content.strip()):
                turns.append({"role": each.role, "content": each.content})
    return turns


def _blocks(message: Message) -> Iterator[dict[str, Any]]:
    if isinstance(message, ToolResultMessage):
        result = {"tool_use_id": message.tool_call_id, "content": message.content, "is_error": message.is_error}
        yield {"type": "tool_result", **result}
    elif isinstance(message, ToolCallMessage):
        for thinking in message.thinking:
            if thinking.redacted:
                yield {"type": "redacted_thinking", "data": thinking.redacted}
            else:
                yield {"type": "thinking", "thinking": thinking.text, "signature": thinking.signature}
        if message.content.strip():
            yield {"type": "text", "text": message.content}
        for call in message.tool_calls:
            yield {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_of(call)}


def _tool(tool: Mapping[str, Any]) -> Mapping[str, Any]:
    if (parts := tool_parts(tool)) is None:
        return tool
    schema = parts.pop("parameters", None) or {"type": "object"}
    return {**parts, "input_schema": schema}


def _read(message: Any) -> Reply:
    blocks, usage, stop = message["content"], message.get("usage") or {}, message.get("stop_reason")
    if stop == "schema_enforcement_failed":
        raise Transient("The endpoint gave up on its answer: it could not keep to the schema.")
    inputs = [count for key in _INPUT_COUNTS if (count := as_count(usage.get(key))) is not None]
    written = as_count(usage.get("cache_creation_input_tokens")) or 0
    for_an_hour = as_count((usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens")) or 0
    calls = [as_tool_call(block) for block in blocks if block["type"].endswith("tool_use")]
    reply = Reply(
        output="".join(block["text"] for block in blocks if block["type"] == "text"),
        reasoning="".join(block["thinking"] for block in blocks if block["type"] == "thinking"),
        tool_calls=calls,
        thinking=[_thinking(block) for block in blocks if calls and block["type"].endswith("thinking")],
        cut_off=stop in CUT_OFF,
        refused=stop == "refusal",
        model=as_text(message.get("model")) or None,
        input_tokens=sum(inputs) if inputs else None,
        output_tokens=as_count(usage.get("output_tokens")),
        cached_tokens=as_count(usage.get("cache_read_input_tokens")) or 0,
        # Writing to the cache costs 1.25 times the input's price, or twice it for an hour.
        cache_surcharge=max(written - for_an_hour, 0) / 4 + for_an_hour,
    )
    for block in blocks:
        if block["type"].endswith("_tool_result"):
            failed = block.get("is_error") or (isinstance(block["content"], dict) and "error_code" in block["content"])
            result = ToolResultMessage("tool", as_text(block["content"]), block["tool_use_id"], bool(failed))
            reply.hosted_results.append(result)
    return reply


def _thinking(block: Any) -> Thinking:
    return Thinking(as_text(block.get("thinking")), as_text(block.get("signature")), as_text(block.get("data")))


class _Events(Stream):
    def __init__(self) -> None:
        self._message: dict[str, Any] = {}
        self._usage: dict[str, Any] = {}
        self._blocks: dict[int, dict[str, Any]] = {}
        self._pieces: dict[tuple[int, str], list[str]] = defaultdict(list)

    def add(self, event: Any) -> bool:
        match event.get("type"):
            case "message_start":
                self._message = event["message"]
                self._usage = self._message.get("usage") or {}
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                for key, field in _DELTA_FIELDS.items():
                    if piece := event["delta"].get(key):
                        self._pieces[event["index"], field].append(piece)
                        return True
            case "message_delta":  # its counts are totals so far
                self._message |= event["delta"]
                self._usage |= {key: count for key, count in (event.get("usage") or {}).items() if count is not None}
            case "message_stop":
                self.finished = True
        return False

    def reply(self) -> Reply:
        for (index, field), pieces in self._pieces.items():
            self._blocks[index][field] = "".join(pieces)
        return _read(self._message | {"content": list(self._blocks.values()), "usage": self._usage})
