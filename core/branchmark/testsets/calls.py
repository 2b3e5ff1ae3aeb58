"""A test's tool calls in a file: those that it expects, and those in its history or its log."""

import re
from collections.abc import Sequence
from typing import Any

from branchmark.endpoints.failures import Unreadable
from branchmark.model.chat import Message, ToolCall, ToolCallMessage, ToolResultMessage
from branchmark.model.test import ExpectedCall
from branchmark.model.tools import checked_results
from branchmark.testsets import cells
from branchmark.testsets.limits import MAX_EXPECTED_CALLS
from branchmark.testsets.table import BadRow

_NAME_KEYS = ("name", "tool", "tool_name")
_ARGUMENT_KEYS = ("arguments", "args", "kwargs", "input", "parameters", "tool_input", "input_parameters")
_OTHER_KEYS = ("id", "type", "call_id", "index")
_TOOL_NAME = re.compile(r"[^\W\d][\w.:/-]*")
CALLS_SHAPE = 'a list of calls such as [{"name": "refund", "arguments": {"order": 7}}], or tools\' names'


def is_count(value: Any) -> bool:
    """A column of this name may say how many calls are expected. It is then a variable."""
    return isinstance(value, int | float) or (isinstance(value, str) and bool(re.fullmatch(r"\s*[\d.,]+\s*", value)))


def is_tool_name(value: Any) -> bool:
    return isinstance(value, str) and _TOOL_NAME.fullmatch(value) is not None


def listed_calls(value: Any) -> list[Any]:
    """The items of a list, of one call, or of names as people type them: `a, b` or `a -> b`."""
    given = cells.spelled_out(value)
    if isinstance(given, str):
        given = re.split(r"->|[,;\n>→]", given)
        given = [name.strip() for name in given if name.strip()] or [value]
    return given if isinstance(given, list) else [given]


def expected_calls(value: Any) -> tuple[ExpectedCall, ...]:
    calls = listed_calls(value)
    if len(calls) > MAX_EXPECTED_CALLS:
        raise BadRow(f"has {len(calls):,} calls. The limit is {MAX_EXPECTED_CALLS}")
    return tuple(map(_expected_call, calls))


def _expected_call(given: Any) -> ExpectedCall:
    if is_tool_name(given):
        return ExpectedCall(name=given)
    if isinstance(given, dict) and isinstance(given.get("function"), dict):
        given = {key: value for key, value in given.items() if key != "function"} | given["function"]
    filled = {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else {}
    names, arguments = ([filled.pop(key) for key in keys if key in filled] for keys in (_NAME_KEYS, _ARGUMENT_KEYS))
    if len(names) != 1 or len(arguments) > 1 or not (isinstance(names[0], str) and names[0].strip()):
        raise BadRow(f"must be {CALLS_SHAPE}, but holds {cells.shown(given)}")
    if unknown := filled.keys() - _OTHER_KEYS:
        raise BadRow(f"has a call with {cells.shown(min(unknown))}, which would not be checked. Give `arguments`")
    wanted = cells.spelled_out(arguments[0] or {}) if arguments else {}
    if not isinstance(wanted, dict):
        raise BadRow(f"has a call whose arguments are no JSON object: {cells.shown(wanted)}")
    return ExpectedCall(name=names[0].strip(), arguments=wanted)


def tool_results(given: dict[str, Any]) -> dict[str, Any]:
    try:
        return checked_results(given)
    except ValueError as problem:
        raise BadRow(f"cannot be used: {problem}") from None


def chat_messages(given: list[dict[str, Any]]) -> tuple[Message, ...]:
    """Text, tool calls and their results. Anything else could not be sent as it was."""
    if not any(map(_is_about_tools, given)):
        return cells.messages(given)
    for part in (part for message in given for part in _parts(message)):
        if part.get("type") not in ("text", "tool_use", "tool_result", "thinking", "redacted_thinking"):
            raise BadRow("has a message that is not only text, tool calls and their results")
    return tuple(_read_messages(given))


def logged_messages(cell: Any) -> list[Message]:
    """A transcript: a list of messages, or an object that has them under `messages`, as a request does."""
    given = cells.spelled_out(cell)
    if isinstance(given, dict) and isinstance(given.get("messages"), list):
        system = [{"role": "system", "content": given["system"]}] if given.get("system") else []
        return _read_messages(given["messages"], system)
    if not isinstance(given, list):
        raise BadRow(
            f'must be a list of messages such as [{{"role": "user", "content": "Hi"}}], but is {cells.shown(cell)}'
        )
    return _read_messages(given)


def first_question(transcript: Any) -> str:
    asked = (message.content for message in logged_messages(transcript) if message.role == "user")
    if not (question := next(filter(str.strip, asked), "")):
        raise BadRow("has no message from the user, and the file has no column of prompts")
    return question


def _read_messages(given: list[Any], system: Sequence[Any] = ()) -> list[Message]:
    from branchmark.endpoints.transcripts import read_messages

    try:
        return read_messages(list(system)) + read_messages(given)
    except Unreadable as problem:
        raise BadRow(f"cannot be read: {str(problem).rstrip('.')}") from None


def _parts(message: dict[str, Any]) -> list[dict[str, Any]]:
    content = message.get("content")
    return [part for part in content if isinstance(part, dict)] if isinstance(content, list) else []


def _is_about_tools(message: dict[str, Any]) -> bool:
    blocks = any(part.get("type") in ("tool_use", "tool_result") for part in _parts(message))
    return blocks or message["role"] in ("tool", "function") or any(map(message.get, ("tool_calls", "function_call")))


def require_results(history: Sequence[Message]) -> None:
    """Providers refuse a history in which a call is not followed by its result."""
    waiting: dict[str | None, str] = {}
    for message in (*history, Message("user", "")):
        if isinstance(message, ToolResultMessage):
            waiting.pop(message.tool_call_id, None)
        elif waiting:
            raise BadRow(f"its history calls {cells.shown(min(waiting.values()))}, and no result of that follows")
        elif isinstance(message, ToolCallMessage):
            waiting = {call.id: call.name for call in message.tool_calls}


def message_record(message: Message) -> dict[str, Any]:
    """In OpenAI's form, with Anthropic's mark for a result that is an error."""
    record: dict[str, Any] = {"role": message.role, "content": message.content}
    if isinstance(message, ToolCallMessage):
        record["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.tool_calls
        ]
    elif isinstance(message, ToolResultMessage):
        record |= {"tool_call_id": message.tool_call_id} | ({"is_error": True} if message.is_error else {})
    return record


def calls_text(calls: Sequence[ExpectedCall | ToolCall] | None) -> str:
    """For people, one call on each line."""
    if calls is None:
        return ""
    return "\n".join(f"{call.name}({cells.text(call.arguments) if call.arguments else ''})" for call in calls) or "None"


def message_text(message: Message) -> str:
    if isinstance(message, ToolCallMessage):
        return f"{message.content}\n{calls_text(message.tool_calls)}".strip()
    return message.content
