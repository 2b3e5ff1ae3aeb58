"""A prompt template of chat messages. It is stored as JSON text, as any other template is text."""

from typing import Any

import orjson

from branchmark.model.chat import Message


def template_text(given: Any) -> Any:
    if not isinstance(given, list):
        return given
    try:
        text = orjson.dumps(given, option=orjson.OPT_INDENT_2).decode()
    except TypeError:
        text = ""
    if not chat_items(text):
        raise ValueError("it must be text, or a list of messages such as [{role: user, content: Hello}]")
    return text


def chat_items(text: str) -> list[Any] | None:
    """None for a template of plain text."""
    try:
        items = orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
    match items:
        case [{"role": _, "content": _} | {"messages": str()}, *_]:
            return list(items)
    return None


def plain_messages(items: list[Any]) -> list[Message] | None:
    """None unless each is a role with a text, and no more."""
    messages = []
    for item in items:
        match item:
            case {"role": "system" | "user" | "assistant" as role, "content": str(content), **rest} if not rest:
                messages.append(Message(role, content))
            case _:
                return None
    return messages
