"""OpenAI's Responses API. Each request holds the whole conversation, so it needs nothing stored at the provider."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from branchmark.endpoints.failures import Transient
from branchmark.endpoints.presets.base import Stream, tool_parts
from branchmark.endpoints.presets.messages import arguments_of, with_tool_results
from branchmark.endpoints.presets.openai import OpenAI, set_cache_use, strict_format
from branchmark.endpoints.replies import as_count, as_text
from branchmark.endpoints.transcripts import call_in, hosted_call, result_in
from branchmark.errors import BadInput
from branchmark.model.chat import Message, Reply, Request, Thinking, ToolCallMessage, ToolResultMessage

_OURS_TO_RUN = (
    "function_call",
    "custom_tool_call",
    "computer_call",
    "local_shell_call",
    "shell_call",
    "apply_patch_call",
)


class Responses(OpenAI):
    label = "OpenAI Responses"
    route = "/responses"

    def check_params(self, names: Collection[str]) -> None:
        super().check_params(names)
        if own := sorted({"input", "instructions"}.intersection(names)):
            raise BadInput(f"{own[0]!r} cannot be a parameter: it holds the test, or the run's system prompt.")
        if "background" in names:
            raise BadInput("'background' cannot be a parameter: Branchmark waits for each answer.")

    def body(self, request: Request) -> Any:
        body: dict[str, Any] = {"input": [item for each in with_tool_results(request) for item in _items(each)]}
        if model := request.model or self.config.model:
            body["model"] = model
        if request.system_prompt:
            body["instructions"] = request.system_prompt
        if request.tools:
            body["tools"] = [_tool(tool) for tool in request.tools]
        if request.stream:
            body["stream"] = True
        body.update(request.params)
        if request.schema:
            body["text"] = {"format": {"type": "json_schema", **strict_format(request.schema)}} | (
                body.get("text") or {}
            )
        return body

    def read(self, document: Any) -> Reply:
        return _read(document)

    def stream(self) -> Stream:
        return _Events()


def _items(message: Message) -> Iterator[dict[str, Any]]:
    if isinstance(message, ToolResultMessage):
        yield {"type": "function_call_output", "call_id": message.tool_call_id, "output": message.content}
    elif not isinstance(message, ToolCallMessage):
        yield {"role": message.role, "content": message.content}
    elif items := [item for thinking in message.thinking for item in thinking.items]:
        # Reasoning is taken back only with the items that followed it, and a call only with its result.
        answered = {call.id for call in message.tool_calls} | _results(items).keys()
        yield from (item for item in items if item["type"] not in _OURS_TO_RUN or item.get("call_id") in answered)
    else:
        if message.content:
            yield {"role": "assistant", "content": message.content}
        for call in message.tool_calls:
            arguments = as_text(arguments_of(call))
            yield {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}


def _results(items: list[Any]) -> dict[str, Any]:
    """By call id, the items in which the provider gives the result of a call that it ran itself."""
    return {item["call_id"]: item for item in items if item["type"].endswith("_call_output") and item.get("call_id")}


def _tool(tool: Mapping[str, Any]) -> Mapping[str, Any]:
    """Not strict unless it says so, as in chat completions: this API would otherwise make optional fields required."""
    if not (parts := tool_parts(tool)):
        return tool
    parts.pop("cache_control", None)
    return {"type": "function", "parameters": None, "strict": False, **parts}


def _read(response: Any) -> Reply:
    status, items, usage = response.get("status"), response["output"], response.get("usage") or {}
    if status not in (None, "completed", "incomplete"):
        raise Transient(f"The endpoint gave up on its answer: its status is {as_text(status)}.")
    filtered = (response.get("incomplete_details") or {}).get("reason") == "content_filter"
    messages = [item for item in items if item["type"] == "message"]
    texts = ["".join(part.get("text") or part.get("refusal") or "" for part in each["content"]) for each in messages]
    # What the model says while it works is no part of its answer.
    final = [text for text, item in zip(texts, messages, strict=True) if item.get("phase") != "commentary"]
    reasoning = [item for item in items if item["type"] == "reasoning"]
    reply = Reply(
        "\n\n".join(final or texts),
        "\n\n".join(part["text"] for item in reasoning for part in item.get("content") or item.get("summary") or ()),
        cut_off=status == "incomplete" and not filtered,
        refused=filtered or any(part["type"] == "refusal" for item in messages for part in item["content"]),
        model=as_text(response.get("model")) or None,
        input_tokens=as_count(usage.get("input_tokens")),
        output_tokens=as_count(usage.get("output_tokens")),
        received=texts if 0 < len(final) < len(texts) else [],
    )
    set_cache_use(reply, usage.get("input_tokens_details"))
    results = _results(items)
    for item in items:
        if item["type"].endswith("_call") and item.get("call_id") in results:
            reply.tool_calls.append(call_in(item))
            reply.hosted_results.append(result_in(results[item["call_id"]]))
        elif item["type"] in _OURS_TO_RUN:
            reply.tool_calls.append(call_in(item))
        elif item["type"].endswith("_call"):
            call, result = hosted_call(item)
            reply.tool_calls.append(call)
            reply.hosted_results.append(result)
            reply.context += [found["text"] for found in item.get("results") or () if found.get("text")]
    if reasoning and reply.tool_calls:
        reply.thinking = [Thinking(items=items)]
    return reply


class _Events(Stream):
    """The last event holds the whole response. Some gateways leave its output out, so finished items are kept too."""

    def __init__(self) -> None:
        self._response: dict[str, Any] = {}
        self._items: list[Any] = []

    def add(self, event: Any) -> bool:
        match kind := event.get("type") or "":
            case "response.output_item.done":
                self._items.append(event["item"])
            case "response.completed" | "response.incomplete":
                self._response, self.finished = {"status": kind.removeprefix("response.")} | event["response"], True
        return kind.endswith(".delta") and bool(event.get("delta"))

    def reply(self) -> Reply:
        if not self._response:
            raise Transient("The stream ended before the answer was whole.")
        return _read(self._response | {"output": self._response.get("output") or self._items})
