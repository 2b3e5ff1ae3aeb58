"""A conversation's history as it is sent. OpenAI's form also serves body templates and Python functions."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from typing import Any

from branchmark.endpoints.presets.base import tool_parts
from branchmark.endpoints.replies import as_text
from branchmark.model.chat import Message, Request, ToolCall, ToolCallMessage, ToolResultMessage

NO_RESULT = "No result is available."
NO_TEXT = "(no text)"


def with_tool_results(request: Request) -> Iterator[Message]:
    """The request's messages, with a result after each tool call, as providers refuse a call that has none.

    A call without a result is left out if the run does not offer its tool: the endpoint ran that one itself.
    """
    for index, message in enumerate(request.messages):
        if not isinstance(message, ToolCallMessage):
            yield message
            continue
        offered = {parts.get("name") for parts in map(tool_parts, request.tools) if parts}
        results = takewhile(lambda each: each.role == "tool", request.messages[index + 1 :])
        answered = {each.tool_call_id for each in results if isinstance(each, ToolResultMessage)}
        # Mistral takes only ids of nine letters and digits.
        calls = [replace(call, id=call.id or f"c{index:04}{n:04}") for n, call in enumerate(message.tool_calls)]
        calls = [call for call in calls if call.id in answered or call.name in offered]
        yield replace(message, tool_calls=calls) if calls else Message("assistant", message.content)
        yield from (ToolResultMessage("tool", NO_RESULT, str(call.id)) for call in calls if call.id not in answered)
        if calls and not answered:  # Mistral also refuses a user's message straight after a tool's
            yield Message("assistant", NO_TEXT)


def arguments_of(call: ToolCall) -> dict[str, Any]:
    """Providers take only an object here, whatever the model wrote."""
    return call.arguments if isinstance(call.arguments, dict) else {}


def openai_messages(request: Request, *, system_prompt: bool = True) -> list[dict[str, Any]]:
    opening = [Message("system", request.system_prompt)] if system_prompt and request.system_prompt else []
    return [_openai_message(message) for message in (*opening, *with_tool_results(request))]


def _openai_message(message: Message) -> dict[str, Any]:
    sent: dict[str, Any] = {"role": message.role, "content": message.content}
    if isinstance(message, ToolResultMessage):
        sent["tool_call_id"] = message.tool_call_id
    elif isinstance(message, ToolCallMessage):
        sent["tool_calls"] = [_openai_call(call) for call in message.tool_calls]
        for thinking in message.thinking:
            if thinking.text:  # DeepSeek and Kimi
                sent["reasoning_content"] = thinking.text
            if thinking.signature:  # Gemini
                sent["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": thinking.signature}}
    return sent


def _openai_call(call: ToolCall) -> dict[str, Any]:
    function = {"name": call.name, "arguments": as_text(arguments_of(call))}
    return {"id": call.id, "type": "function", "function": function}
