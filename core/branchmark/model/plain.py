"""Turning what training code holds into plain JSON values."""

import math
from collections.abc import Mapping, Set
from enum import Enum
from typing import Any

from pydantic import JsonValue

MAX_DEPTH = 20


def plain(value: Any, depth: int = 0) -> JsonValue:
    """The same for equal values in every process, so no memory address ever shows as a changed setting."""
    if depth > MAX_DEPTH:
        raise ValueError(f"values can nest {MAX_DEPTH} deep at most")
    if type(value) is str and value.isascii():
        return value
    if (type(value) is int or type(value) is float) and abs(value) < 2**63:
        return value
    if isinstance(value, Enum):
        return plain(value.value, depth)
    if not isinstance(value, type) and hasattr(value, "tolist"):  # NumPy, pandas and PyTorch
        value = unpacked(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, int):
        return value if abs(value) < 2**63 else str(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, Mapping):
        return {str(plain(key)): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, Set):
        return sorted((plain(item, depth + 1) for item in value), key=str)
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    if hasattr(value, "__qualname__"):
        return str(value.__qualname__)
    return type(value).__name__ if " at 0x" in (text := str(value)) else text


def unpacked(value: Any) -> Any:
    # Widening a float32 of 0.1 gives 0.10000000149; its own text is what the user wrote.
    if str(getattr(value, "dtype", "")) in ("float16", "float32") and hasattr(value, "astype"):
        return value.astype(str).astype(float).tolist()
    return value.tolist()
