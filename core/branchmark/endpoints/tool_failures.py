"""Telling a failed tool call by its result, as OpenAI's form of messages has no mark for one."""

import ast
import re
from contextlib import suppress
from typing import Any

import orjson

from branchmark.endpoints.replies import as_text, error_in

_OPENS_AS_ERROR = re.compile(
    r"\s*(?:(?i:error)\s*[:!-]|(?i:error) (?:executing|calling)|\w+(?:Error|Exception):|Traceback \("
    r"|An error occurred while (?:running|parsing)|Tool '[^']+' timed out after)"  # as OpenAI Agents words them
)
_SIGN = re.compile(r"""[eE]rror|["'](?:success|ok)["']""")  # found far more quickly than a text is parsed
_MAX_LITERAL = 10_000  # characters


def failure_in(result: Any) -> str | None:
    """The error that a tool's result reports, if it reports one."""
    if isinstance(result, str):
        if _OPENS_AS_ERROR.match(result):
            return result
        result = _parsed(result) if _SIGN.search(result) else None
    match result:
        case {"type": "json" | "text", "value": value}:  # as the AI SDK wraps it
            return failure_in(value)
    return error_in(result) or (as_text(result) if isinstance(result, dict) and _says_failed(result) else None)


def _says_failed(result: dict[str, Any]) -> bool:
    """A count of errors is data, and so is the `status: failed` of a payment that was looked up."""
    get = result.get
    if get("status") == "error" or get("isError") is True or get("is_error") is True:
        return True
    if get("success") is False or get("ok") is False:
        return True
    succeeded = get("success") is True or get("ok") is True
    return not succeeded and isinstance(get("errors"), list | dict) and bool(get("errors"))


def _parsed(text: str) -> Any:
    """From JSON, or from a dict that was given to `str`."""
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(text)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if text.startswith("{'") and len(text) <= _MAX_LITERAL:
            return orjson.loads(orjson.dumps(ast.literal_eval(text), default=str, option=orjson.OPT_NON_STR_KEYS))
    return None
