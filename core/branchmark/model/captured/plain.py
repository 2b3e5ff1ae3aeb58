"""Plain values as they are hashed: the same on every machine, and without secrets."""

import hashlib
import os
import re
from collections.abc import Callable
from pathlib import PurePath
from string import Template
from typing import Any

import orjson

from branchmark.model.address import looks_like_key

_SECRET_NAME = re.compile(
    r"((api|access|auth|private|secret|subscription)[-_]?(key|token)|client[-_]?secret|authorization|passw(or)?d)$",
    re.IGNORECASE,
)
_MAYBE_SECRET_NAME = re.compile(r"(key|token|secret|auth|cookie|credential)s?$", re.IGNORECASE)
_RANDOM = re.compile(r"(?=.*\d)(?=.*[a-zA-Z])[\w.+/=-]{16,}|(sk|hf|key|tok|token|secret)[-_]\S+")
_SECRET_IN_URL = re.compile(r"(?<=://)[^/@\s]+@|(?<=[?&])(api[-_]?)?(key|token|sig)=[^&\s]+", re.IGNORECASE)


def digest(parts: object) -> str:
    return hashlib.sha256(parts if isinstance(parts, bytes) else ascii(parts).encode()).hexdigest()


def as_json(value: Any, fields: Callable[[Any], object] = lambda other: type(other).__name__) -> str | None:
    """A quick digest of much data. `fields` gives what stands for an object in it."""
    try:
        options = orjson.OPT_SORT_KEYS | orjson.OPT_NON_STR_KEYS | orjson.OPT_PASSTHROUGH_DATACLASS
        return digest(orjson.dumps(value, fields, option=options | orjson.OPT_SERIALIZE_NUMPY))
    except orjson.JSONEncodeError:
        return None


def library_value(value: Any) -> object:
    """Of a library's objects only these are plain. A client or a model counts by its type."""
    package, kind = type(value).__module__.partition(".")[0], type(value).__name__
    if kind == "Pattern" and package in ("re", "regex", "_regex"):
        return value.pattern, value.flags
    if isinstance(value, Template):
        return value.template
    if package == "numpy" and hasattr(value, "tobytes"):
        return value.shape, as_json(value.tolist()) if value.dtype.hasobject else digest(value.tobytes())
    if package == "pandas" and kind in ("DataFrame", "Series"):
        frame = value.to_frame() if kind == "Series" else value
        columns = [frame.index, *(column for _, column in frame.items())]
        return as_json(list(frame.columns)), [library_value(column.to_numpy()) for column in columns]
    return None


def is_secret(name: object, value: object) -> bool:
    if isinstance(value, str) and (value.count(" ") > 1 or looks_like_key(value)):
        return value.count(" ") <= 1  # a prompt is a setting, whatever it is called and quotes
    if not (isinstance(name, str) and isinstance(value, str | bytes | None)):
        return False
    if _SECRET_NAME.search(name):
        return True
    # `answer_key` and `stop_token` are settings.
    return bool(_MAYBE_SECRET_NAME.search(name)) and (
        name.startswith("$") or (isinstance(value, str) and bool(_RANDOM.fullmatch(value)))
    )


def portable(text: str, home: PurePath) -> str:
    """Without what tells only where the project is checked out, or who connects."""
    for folder in (home, *home.parents[:2]):
        if len(folder.parts) > 2 and text.startswith(f"{folder}{os.sep}"):
            return os.path.relpath(text, home).replace(os.sep, "/")
    return _SECRET_IN_URL.sub("", text) if "://" in text else text
