"""Turning the loose values of a reply into typed ones, for every kind of endpoint."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import orjson

from branchmark.model.chat import Reply, ToolCall

MAX_TOKENS = 10**12
ERROR_EVENTS = ("error", "response.failed", "RUN_ERROR")  # the last two: OpenAI's Responses API, and AG-UI
# Why an answer ended before the model had finished, as the providers name it.
CUT_OFF = ("length", "model_length", "max_tokens", "model_context_window_exceeded", "pause_turn", "server_timeout")
_SUCCESS = ("0", "200", "ok", "success")
_REASONING_TAG = re.compile(r"</?(?:think|thinking|thought|reasoning|seed:think)>|\[/?THINK\]")


def parse_json(raw: bytes | str) -> Any:
    """Raises ValueError. Servers written in Python send NaN, and a cut-off reply may end in half a character."""
    try:
        return orjson.loads(raw)
    except orjson.JSONDecodeError:
        try:
            loose = json.loads(raw, parse_constant=lambda _: None)
            return orjson.loads(whole_characters(json.dumps(loose, ensure_ascii=False)))
        except RecursionError:
            raise ValueError("nested too deeply") from None


def whole_characters(text: str) -> str:
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def as_text(value: Any, indent: int | None = None) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False, indent=indent, default=str)


def as_json(value: Any) -> str:
    try:
        return orjson.dumps(value, default=_written).decode()
    except orjson.JSONEncodeError:  # an integer of over 64 bits, or half a surrogate pair
        return (
            json.dumps(value, default=str, ensure_ascii=False, separators=(",", ":")).encode(errors="replace").decode()
        )


def _written(value: object) -> object:
    return orjson.Fragment(str(value)) if isinstance(value, float) else str(value)


def as_count(value: Any) -> int | None:
    if isinstance(value, str) and value.isdecimal() and len(value) < 12:
        return int(value)
    return int(value) if type(value) in (int, float) and 0 <= value < MAX_TOKENS else None


def as_tool_call(call: Any) -> ToolCall:
    """From OpenAI's, Anthropic's, Gemini's, LangChain's or the AI SDK's form, or a bare name."""
    if not isinstance(call, dict):
        return ToolCall(as_text(call))
    inner = next((call[key] for key in ("function", "custom", "functionCall") if isinstance(call.get(key), dict)), call)
    arguments = next((inner[key] for key in ("arguments", "input", "args", "parameters") if key in inner), None)
    if isinstance(arguments, str):
        with suppress(ValueError):
            arguments = parse_json(arguments.strip() or "{}")
    call_id = as_text(call.get("call_id") or call.get("toolCallId") or call.get("id") or inner.get("id"))
    return ToolCall(
        as_text(inner.get("toolName") or inner.get("tool_name") or inner.get("name") or inner.get("tool")),
        arguments,
        call_id or None,
    )


def without_repeats(events: Iterable[list[Any]], identity: Callable[[Any], str | None] = str) -> list[Any]:
    """The items of each event, without those that an earlier event held. Items with no identity all stay."""
    kept: list[Any] = []
    seen: set[str | None] = set()
    for items in events:
        kept += [item for item in items if identity(item) not in seen]
        seen |= set(map(identity, items)) - {None}
    return kept


def error_in(document: Any) -> str | None:
    """The message of a reply or event that reports an error."""
    error = reported_error(document)
    return as_text((isinstance(error, dict) and error.get("message")) or error) if error else None


def reported_error(document: Any) -> Any:
    if isinstance(document, list) and len(document) == 1:  # as Gemini wraps it
        document = document[0]
    if not isinstance(document, dict):
        return None
    error = document.get("error")
    get = document.get
    if get("object") in ERROR_EVENTS or get("type") in ERROR_EVENTS or get("event") in ERROR_EVENTS:
        response = document.get("response")
        error = error or (isinstance(response, dict) and response.get("error")) or document
    elif error and len(document) > 1 and _means_success(error):
        return None
    return error


def _means_success(error: Any) -> bool:
    """Some APIs fill in `error` beside every answer."""
    if isinstance(error, dict):
        return not any(error.values()) or ("code" in error and str(error["code"]).lower() in _SUCCESS)
    return str(error).lower() in (*_SUCCESS, "none", "null", "false")


def is_web_page(text: str, content_type: str) -> bool:
    """Flask and Express call any text HTML, so the content type alone does not tell."""
    text = text.lstrip()
    if "html" in content_type:
        return bool(re.match(r"<[!?A-Za-z]", text)) and not _REASONING_TAG.match(text)
    return bool(re.match(r"(?:<[?!][^>]*>\s*){,9}<(?:!doctype html|html)", text, re.IGNORECASE))


def set_reasoning_apart(reply: Reply) -> None:
    """Splits off the reasoning that opens an output. A reply that has been through here stays as it is."""
    if (reply.received and reply.received[-1] != reply.output) or not _REASONING_TAG.search(reply.output):
        return
    thoughts, text, start = [reply.reasoning], reply.output, 0
    while tag := _REASONING_TAG.search(text, start):
        before, closes = text[start : tag.start()].strip(), "/" in tag[0]
        if closes and not (before and (start or reply.reasoning)):  # some chat templates write the opening tag
            thoughts.append(before)
            start = tag.end()
        elif not closes and not before:
            closing = f"{tag[0][0]}/{tag[0][1:]}"
            end = text.find(closing, tag.end())
            end = len(text) if end < 0 else end  # a cut-off reply lacks the closing tag
            thoughts.append(text[tag.end() : end].strip())
            start = end + len(closing)
        else:  # the answer only speaks of the tag
            break
    if start:
        reply.received = reply.said
        reply.reasoning, reply.output = "\n\n".join(filter(None, thoughts)), text[start:].lstrip()
