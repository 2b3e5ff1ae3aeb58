"""Reading one value as text, a flag, a list or chat messages. A value of the wrong shape is a `BadRow`."""

import math
import re
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, Literal
from uuid import UUID

import orjson
from pydantic_core import from_json

from branchmark.formats import shorten
from branchmark.model.base import CONTROL_CHARACTER
from branchmark.model.chat import Message
from branchmark.model.literals import python_literal
from branchmark.model.plain import unpacked
from branchmark.testsets.limits import MAX_LABEL, MAX_NESTING
from branchmark.testsets.table import BadRow

# Excel writes its booleans in the language of the computer.
_YES = {"true", "yes", "y", "1", "1.0", "x", "wahr", "vrai", "verdadero", "vero", "waar"}
_NO = {"false", "no", "n", "0", "0.0", "falsch", "faux", "falso", "onwaar"}
_ROLES: dict[str, Literal["system", "user", "assistant"]] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
}


def plain(value: Any, depth: int = 0) -> Any:
    """The value as JSON can hold it."""
    if value is None or type(value) in (str, bool):
        return value
    if depth > MAX_NESTING:
        raise BadRow(f"is nested more than {MAX_NESTING} levels deep, which is the limit")
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' gaps, of which NaT passes for a datetime
        return None
    match value:
        case float():
            if math.isinf(value):
                return "Infinity" if value > 0 else "-Infinity"
            return None if math.isnan(value) else float(value)
        case int():
            return int(value) if -(2**63) <= value < 2**64 else str(value)
        case Mapping():
            return {str(key): plain(item, depth + 1) for key, item in value.items()}
        case list() | tuple():
            return [plain(item, depth + 1) for item in value]
        case datetime():
            return str(value).removesuffix(" 00:00:00")
        case str() | date() | time() | timedelta() | Decimal() | UUID():
            return str(value)
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers
        dtype = getattr(value, "dtype", None)
        if (kind := getattr(dtype, "kind", None)) in ("M", "m") and not hasattr(dtype, "tz"):
            value = value.astype(f"{kind}8[us]")  # nanoseconds would come out as a bare number
        return plain(unpacked(value), depth + 1)
    raise BadRow(f"holds a value of type {type(value).__name__}, which is not text, a number, a list or an object")


def text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def scalar(value: Any) -> str:
    if isinstance(value, list | dict):
        raise BadRow(f"must be text, but is {shown(value)}")
    return text(value)


def label(value: Any) -> str:
    found = scalar(value).strip()
    if len(found) > MAX_LABEL or CONTROL_CHARACTER.search(found):
        raise BadRow(f"must be one line of at most {MAX_LABEL} characters, but is {shown(value)}")
    return found


def texts(value: Any) -> tuple[str, ...]:
    """One or several. A blank one would be found in every output, so it is left out."""
    items = value if isinstance(value, list) else (value,)
    return tuple(found for item in items if item is not None and (found := text(item)).strip())


def flag(value: Any) -> bool:
    word = text(value).strip().casefold()
    if word not in _YES and word not in _NO:
        raise BadRow(f"must be true or false, but is {shown(value)}")
    return word in _YES


def whole_number(value: Any) -> int:
    found = re.fullmatch(r"(\d{1,9})(?:[.,]0*)?", text(value).strip())
    if not found:
        raise BadRow(f"must be a whole number, but is {shown(value)}")
    return int(found[1])


def spelled_out(value: Any) -> Any:
    """The list or object that a cell spells, in JSON or as pandas writes it. Any other value comes back as it is."""
    if not isinstance(value, str) or not value.lstrip().startswith(("[", "{")):
        return value
    try:
        return plain(from_json(value))
    except ValueError:
        literal = python_literal(value)
    return value if literal is None else plain(literal)


def is_chat(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(m, dict) and "role" in m for m in value)


def messages(value: list[dict[str, Any]]) -> tuple[Message, ...]:
    return tuple(map(_message, value))


def _message(given: dict[str, Any]) -> Message:
    role, content = _ROLES.get(text(given["role"]).casefold()), given.get("content")
    if role is None:
        raise BadRow(f"has a message from {shown(given['role'])}. Roles are system, user and assistant")
    if isinstance(content, list) and all(isinstance(p, dict) and isinstance(p.get("text"), str) for p in content):
        content = "\n".join(part["text"] for part in content)
    if not isinstance(content, str) or given.get("tool_calls"):
        raise BadRow("has a message that is not only text")
    return Message(role, content)


def shown(value: Any) -> str:
    return repr(shorten(text(value), 50))
