"""Telling a failed tool call by its result, as OpenAI's form of messages has no mark for one."""

import re
from contextlib import suppress
from typing import Any

import orjson

from branchmark.endpoints.replies import as_text, error_in

_OPENS_AS_ERROR = re.compile(
    r"\s*(?:(?i:error)\s*[:!-]|(?i:error) (?:executing|calling)|\w+(?:Error|Exception):|Traceback \("
    r"|An error occurred while (?:running|parsing)|Tool '[^']+' timed out after)"  # as OpenAI Agents words them
)


def failure_in(result: Any) -> str | None:
    """The error that a tool's result reports, if it reports one."""
    if isinstance(result, str):
        if _OPENS_AS_ERROR.match(result):
            return result
        with suppress(orjson.JSONDecodeError):
            result = orjson.loads(result) if "error" in result or "isError" in result else None
    marked = isinstance(result, dict) and (result.get("status") == "error" or result.get("isError") is True)
    return error_in(result) or (as_text(result) if marked else None)
