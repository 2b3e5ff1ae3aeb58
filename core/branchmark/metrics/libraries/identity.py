"""What makes two of a library's metric objects score alike. Only hashes leave this module."""

import inspect
import re
from collections.abc import Mapping
from enum import Enum
from importlib.metadata import version
from types import FunctionType, MethodType
from typing import Any

from pydantic import BaseModel, SecretStr

from branchmark.endpoints.function import source_of
from branchmark.model.captured.plain import digest, is_secret, library_value
from branchmark.model.captured.walk import values_hash

MAX_DEPTH = 20
_LIBRARIES = ("deepeval", "ragas", "langchain")
# How a model is reached and paid for, and how a metric logs. None of these changes a score.
_NO_PART = re.compile(
    r"(^|_)(url|base|endpoint|proxy|headers|timeout|retries|client|cache|callbacks|organization|run_config)$"
    r"|^(verbose|async_mode|cost_per|model_data)"
)


def hashes_of(metric: Any, library: str) -> dict[str, str]:
    """The library's version counts, as its prompts and even a score's direction change between releases."""
    kind = type(metric)
    settings = {name: value for name, value in _settings(metric).items() if name != "name"}
    return {
        "source_hash": digest([library, version(library), kind.__name__])[:12],
        "values_hash": digest([_own_code(metric), _described(settings, 0, {id(metric)})])[:12],
    }


def _described(value: Any, depth: int, within: set[int]) -> object:
    if value is None or isinstance(value, str | int | float | Enum):
        return repr(value)
    if depth > MAX_DEPTH or id(value) in within:
        return None

    def inner(part: Any) -> object:
        return _described(part, depth + 1, within | {id(value)})

    if isinstance(value, Mapping):
        kept = ((key, at) for key, at in value.items() if not (is_secret(key, at) or isinstance(at, SecretStr)))
        return sorted(repr((inner(key), inner(at))) for key, at in kept)
    if isinstance(value, list | tuple | set | frozenset):
        items = [repr(inner(item)) for item in value]
        return items if isinstance(value, list | tuple) else sorted(items)
    if isinstance(value, type | FunctionType):
        return value.__name__, None if _is_theirs(value) else (source_of(value), values_hash(value, value))
    if hasattr(value, "__dict__") and (isinstance(value, BaseModel) or any(map(_is_theirs, type(value).__mro__))):
        return type(value).__name__, _own_code(value), inner(_settings(value))
    return type(value).__name__, library_value(value)


def _settings(value: Any) -> dict[str, Any]:
    """A DeepEval metric also holds its last measurement, so there only what it was constructed with counts."""
    held = {name: at for name, at in vars(value).items() if not name.startswith("__") and not _NO_PART.search(name)}
    kinds = type(value).__mro__
    is_own_model = _own_classes(value) and any(kind.__module__.startswith("deepeval.models") for kind in kinds)
    if not (is_own_model or any(kind.__module__ == "deepeval.metrics.base_metric" for kind in kinds)):
        return held
    inits = (vars(kind)["__init__"] for kind in kinds[:-1] if "__init__" in vars(kind))
    given = {"threshold", *(name.lstrip("_") for init in inits for name in inspect.signature(init).parameters)}
    return {
        name: at
        for name, at in held.items()
        if name.lstrip("_") in given or (not isinstance(at, BaseModel) and any(map(_is_theirs, type(at).__mro__)))
    }


def _own_code(value: Any) -> list[object]:
    """Of the user's subclass: its attributes and methods, and the helpers and values that those read."""
    found: list[object] = []
    for kind in _own_classes(value):
        members = {name: each for name, each in vars(kind).items() if not name.startswith(("__", "_abc"))}
        methods = [each for each in members.values() if isinstance(each, FunctionType)]
        plain = {name: each for name, each in members.items() if not isinstance(each, FunctionType)}
        # Hashed together, so that what one method writes is no setting of another.
        read = values_hash(tuple(MethodType(each, value) for each in methods), kind)  # type: ignore[arg-type]
        found.append(([source_of(inspect.unwrap(each)) for each in methods], read, _described(plain, 0, {id(value)})))
    return found


def _own_classes(value: Any) -> list[type]:
    """Those that come before the library's own."""
    kinds = type(value).__mro__
    return list(kinds[: next((at for at, kind in enumerate(kinds) if _is_theirs(kind)), 0)])


def _is_theirs(thing: Any) -> bool:
    return str(thing.__module__).startswith(_LIBRARIES)
