"""Chat messages that were written elsewhere, as typed messages, as steps and as a reply.

The forms are those of OpenAI (chat completions and Responses), Anthropic, Gemini, Bedrock, OpenTelemetry, Pydantic AI,
LangChain and the AI SDK. A tool call in any other form is unreadable: as text, it would pass for one that was not made.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

from branchmark.endpoints.failures import Unreadable
from branchmark.endpoints.replies import as_json, as_text, as_tool_call, without_repeats
from branchmark.formats import shorten
from branchmark.model.chat import Message, Reply, Step, ToolCall, ToolCallMessage, ToolResultMessage

Role = Literal["system", "user", "assistant", "tool"]

USAGE = ("input_tokens", "output_tokens", "cost")
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "request"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "response"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_CALLS = ("tool_use", "tool_call", "tool-call", "function_call")  # how the types of such parts end
_RESULTS = ("tool_result", "tool_call_response", "tool-return", "tool-result", "tool-error", "_call_output")
# The parts of Gemini and Bedrock have no type, but a key that says what they hold.
_WRAPPED = {
    **dict.fromkeys(("functionCall", "function_call", "toolUse"), "tool_call"),
    **dict.fromkeys(("functionResponse", "function_response", "toolResult"), "tool_result"),
}
_TEXTS = ("text", "input_text", "output_text", "refusal", "user-prompt", "system-prompt", "retry-prompt")
_UNSPOKEN = (
    *("thinking", "redacted_thinking", "reasoning", "reasoning_deadline", "compaction", "configuration_update"),
    *("mcp_list_tools", "mcp_approval_request", "mcp_approval_response", "tool_search_output", "additional_tools"),
    *("current_time_reminder", "program", "program_output"),
)
_FAILED_OUTCOMES = ("failed", "retried", "interrupted")  # of a tool's result in Pydantic AI
_FINAL_RESULT = "Final result processed."  # Pydantic AI's result for the call in which a model gives a typed answer


def read_messages(given: Any) -> list[Message]:
    """Each result follows its call and has that call's id. Raises `Unreadable`, naming the message at fault."""
    if not isinstance(given, list):
        raise Unreadable(f"The messages must be a list, but are {shorten(as_text(given), 60)!r}.")
    messages: list[Message] = []
    waiting: list[ToolCall] = []  # calls without a result yet
    for number, item in enumerate(given, 1):
        try:
            for message in messages_in(item):
                if isinstance(message, ToolCallMessage):
                    for index, call in enumerate(message.tool_calls):
                        call.id = call.id or f"c{number:04}{index:04}"
                    # In the Responses API, each call of one answer is an item of its own.
                    if "role" not in item and _kind(item).endswith("_call") and _ends_with_answer(messages):
                        earlier = messages.pop()
                        calls = [*getattr(earlier, "tool_calls", ()), *message.tool_calls]
                        message = ToolCallMessage("assistant", earlier.content, calls)
                    waiting = [*message.tool_calls, *(call for call in waiting if not _among(call, message.tool_calls))]
                elif isinstance(message, ToolResultMessage):
                    message.tool_call_id = _take_call(waiting, message.tool_call_id, item.get("name"))
                    if message.content == _FINAL_RESULT:
                        _make_call_the_answer(messages, message.tool_call_id)
                        continue
                messages.append(message)
        except Unreadable as problem:
            raise Unreadable(f"Message {number} {problem}.") from None
    return messages


def steps_of(messages: Iterable[Message]) -> list[Step]:
    """A model step for each of the assistant's messages, then a tool step for each of its calls, with its result."""
    steps: list[Step] = []
    waiting: dict[str | None, list[Step]] = {}
    for message in messages:
        if isinstance(message, ToolResultMessage):
            if same_id := waiting.get(message.tool_call_id):
                same_id.pop(0).set_result(message)
        elif message.role == "assistant":
            calls = message.tool_calls if isinstance(message, ToolCallMessage) else []
            made = list(map(step_of, calls))
            steps += Step("model", output=message.content), *made
            for step in reversed(made):  # logs reuse ids, and a result then answers the latest call
                waiting.setdefault(step.tool_call_id, []).insert(0, step)
    return steps


def reply_of(messages: Sequence[Message]) -> Reply:
    """The assistant's last message is the answer. It has no transcript, which only a conversation's reply has."""
    said = [message.content for message in messages if message.role == "assistant"]
    reply = with_steps(Reply(said[-1] if said else ""), steps_of(messages))
    return with_said(reply, said)


def with_said(reply: Reply, said: list[str]) -> Reply:
    """Keeps the assistant's messages that led to the answer, for the metrics of what must not be said."""
    earlier = said[:-1] if said[-1:] == [reply.output] else said
    if any(earlier):
        reply.received = [*earlier, *reply.said]
    return reply


def with_steps(reply: Reply, steps: list[Step]) -> Reply:
    """Gives a reply its steps, and from them whatever it does not say itself: calls, passages, tokens and cost."""
    made = calls_among(steps)
    stepless = calls_beyond(reply.tool_calls, made)
    reply.recorded_steps = [*steps, *map(step_of, stepless)] if steps and stepless else steps
    if calls_beyond(made, reply.tool_calls):  # its own list may hold only the last message's
        reply.tool_calls = [*made, *stepless]
    found = (step.output for step in steps if step.kind == "retrieval" and step.output)
    passages = (list(map(as_text, output if isinstance(output, list) else [output])) for output in found)
    reply.context = reply.context or without_repeats(passages)
    for name in USAGE:
        if getattr(reply, name) is None:
            setattr(reply, name, total_of(steps, name))
    return reply


def step_of(call: ToolCall) -> Step:
    return Step("tool", call.name, call.arguments, tool_call_id=call.id)


def calls_among(steps: Iterable[Step]) -> list[ToolCall]:
    return [ToolCall(step.name or "", step.input, step.tool_call_id) for step in steps if step.kind == "tool"]


def calls_beyond(calls: Iterable[ToolCall], known: Sequence[ToolCall]) -> list[ToolCall]:
    """Those that are left once each known one has stood for a call of its tool: if it can, one with its arguments."""
    left = list(calls)
    if not (left and known):
        return left
    spare = Counter(call.name for call in known)
    if Counter(call.name for call in left) <= spare:
        return []
    same = Counter((call.name, as_json(call.arguments)) for call in known)
    left = [
        call for call in left if not (_take(same, (call.name, as_json(call.arguments))) and _take(spare, call.name))
    ]
    return [call for call in left if not _take(spare, call.name)]


def _take(stock: Counter[Any], key: object) -> bool:
    stock[key] -= 1
    return stock[key] >= 0


def total_of(parts: Iterable[Step | Reply], name: str) -> Any:
    known = [amount for part in parts if (amount := getattr(part, name)) is not None]
    return sum(known) if known else None


def is_message(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    kind = _kind(item)
    return "role" in item or kind in _ROLES or kind in _UNSPOKEN or kind.endswith(("_call", "_call_output"))


def _kind(item: dict[str, Any]) -> str:
    return as_text(item.get("type") or item.get("part_kind") or item.get("kind"))


def _among(call: ToolCall, calls: list[ToolCall]) -> bool:
    return any(call is other for other in calls)


def _ends_with_answer(messages: list[Message]) -> bool:
    return bool(messages) and messages[-1].role == "assistant"


def _make_call_the_answer(messages: list[Message], call_id: str) -> None:
    for index, message in reversed(list(enumerate(messages))):
        calls = message.tool_calls if isinstance(message, ToolCallMessage) else []
        for call in calls:
            if call.id == call_id:
                text, others = as_text(call.arguments), [each for each in calls if each is not call]
                messages[index] = ToolCallMessage("assistant", text, others) if others else Message("assistant", text)
                return


def _take_call(waiting: list[ToolCall], call_id: str, name: Any) -> str:
    """Older logs have no ids, and pair a result with its call by the tool's name, or by their order."""
    for index, call in enumerate(waiting):
        if call.id == call_id if call_id else name in (None, call.name):
            return str(waiting.pop(index).id)
    raise Unreadable(f"is the result of a tool call{f' {call_id!r}' if call_id else ''} that no earlier message makes")


def messages_in(item: Any) -> Iterator[Message]:
    if not is_message(item):
        raise Unreadable(f"has no role: {shorten(as_text(item), 60)!r}")
    if _kind(item) in _UNSPOKEN or ("role" not in item and _kind(item) not in _ROLES):
        yield from _from_parts("assistant", [item], [])
        return
    named = as_text(item.get("role") or _kind(item))
    if (role := _ROLES.get(named.casefold())) is None:
        raise Unreadable(f"is from {shorten(named, 60)!r}. Roles are system, user, assistant and tool")
    if "content" not in item and isinstance(item.get("data"), dict):  # as LangChain saves a message
        item = item["data"]
    content = item.get("parts", item.get("content"))
    if role == "tool" and "parts" not in item and not _holds_results(content):
        yield result_in(item)
        return
    parts = content if isinstance(content, list) else [as_text(content if content is not None else item.get("refusal"))]
    yield from _from_parts(role, parts, calls_listed_in(item))


def calls_listed_in(item: dict[str, Any]) -> list[ToolCall]:
    """Those that a message or a step has beside its content."""
    calls = item.get("tool_calls") or item.get("toolCalls") or item.get("toolInvocations")
    calls = calls or ([item["function_call"]] if item.get("function_call") else [])
    if not isinstance(calls, list):
        raise Unreadable("has `tool_calls` that are not a list")
    if not calls and isinstance(further := item.get("additional_kwargs"), dict):
        return calls_listed_in(further)
    return list(map(as_tool_call, calls))


def _holds_results(content: Any) -> bool:
    """The AI SDK has the results of several calls in one message."""
    return isinstance(content, list) and any(isinstance(part, dict) and "toolCallId" in part for part in content)


def _unwrapped(part: Any) -> Any:
    if isinstance(part, dict) and not _kind(part):
        for key, kind in _WRAPPED.items():
            if isinstance(inner := part.get(key), dict):
                return {"id": inner.get("toolUseId"), **inner, "type": kind}
        if part.get("thought") is True or "reasoningContent" in part:
            return {"type": "thinking"}
    return part


def _from_parts(role: Role, parts: list[Any], listed: list[ToolCall]) -> Iterator[Message]:
    texts: list[str] = []
    calls, spare = list(listed), Counter(call.name for call in listed)
    for part in map(_unwrapped, parts):
        kind = _kind(part) if isinstance(part, dict) else "text"
        if kind.endswith(_RESULTS) or (kind == "retry-prompt" and part.get("tool_name")):
            if calls:  # a provider ran this tool in the middle of its answer
                yield ToolCallMessage("assistant", "\n".join(texts), calls)
                texts, calls = [], []
            yield result_in(part)
        elif kind.endswith(_CALLS) or (kind.endswith("_call") and part.get("call_id")):
            if not _take(spare, (call := call_in(part)).name):  # LangChain has them in both places
                calls.append(call)
        elif kind.endswith("_call"):  # a tool that OpenAI runs itself
            call, result = hosted_call(part)
            yield ToolCallMessage("assistant", "", [call])
            yield result
        elif kind not in _UNSPOKEN:
            if "tool" in kind.casefold():
                raise Unreadable(f"has a tool's part of the unknown type {shorten(kind, 60)!r}")
            texts.append(_text(part))
    if calls:
        yield ToolCallMessage("assistant", "\n".join(texts), calls)
    elif texts or not parts:
        yield Message("user" if role == "tool" else role, "\n".join(texts))


def hosted_call(item: dict[str, Any]) -> tuple[ToolCall, ToolResultMessage]:
    """An item of the Responses API that holds both a call and its result, such as `web_search_call`."""
    given = {key: item[key] for key in ("action", "queries", "code") if item.get(key)}
    call = as_tool_call({"arguments": given, "name": _kind(item).removesuffix("_call")} | item)
    failed = bool(item.get("error")) or item.get("status") == "failed"
    result = next((item[key] for key in ("error", "output", "outputs", "results", "status") if item.get(key)), "")
    return call, ToolResultMessage("tool", as_text(result), call.id or "", failed)


def call_in(part: dict[str, Any]) -> ToolCall:
    """A built-in tool of the Responses API, such as `shell_call`, has only its type for a name."""
    built_in = {"name": _kind(part).removesuffix("_call"), "parameters": part.get("action") or part.get("operation")}
    named = {"name": part["tool_name"], "id": part.get("tool_call_id")} if "tool_name" in part else {}
    return as_tool_call(built_in | part | named)


def result_in(part: dict[str, Any]) -> ToolResultMessage:
    ids = ("tool_call_id", "toolCallId", "tool_use_id", "call_id", "id")
    call_id = next((part[key] for key in ids if part.get(key)), "")
    value = next((part[key] for key in ("content", "output", "result", "response") if key in part), None)
    match value:
        case [{"text": str()} as first, *_] if _kind(first) in ("text", "input_text") or len(first) == 1:
            text = "\n".join(map(_text, value))
        case _:
            text = as_text(value)
    return ToolResultMessage("tool", text, as_text(call_id), is_marked_failed(part))


def is_marked_failed(part: dict[str, Any]) -> bool:
    """Of a tool's result, or of a step."""
    output = part.get("output")
    return (
        bool(part.get("is_error") or part.get("isError"))
        or part.get("success") is False
        or part.get("status") in ("error", "failed")
        or part.get("outcome") in _FAILED_OUTCOMES
        or _kind(part) in ("retry-prompt", "tool-error")
        or (isinstance(output, dict) and _kind(output) in ("error-text", "error-json"))
    )


def _text(part: Any) -> str:
    """A part that is not text, such as an image, stands as its type in brackets."""
    if not isinstance(part, dict):
        return as_text(part)
    if _kind(part) not in (*_TEXTS, ""):
        return f"[{_kind(part)}]"
    return as_text(next((part[key] for key in ("text", "content", "refusal") if key in part), part))
