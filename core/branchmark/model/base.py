"""What all the typed values are built on."""

import ast
import hashlib
import inspect
import re
import secrets
import textwrap
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise
from typing import Annotated, Any

import orjson
from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints

MAX_NAME = 200
CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def _describe_fields(schema: dict[str, Any], model: type[Any]) -> None:
    """Gives each field its docstring. pydantic's own option reads the source of every class as it is imported."""
    for ancestor in reversed(model.__mro__[: model.__mro__.index(Value)]):
        [definition] = ast.parse(textwrap.dedent(inspect.getsource(ancestor))).body
        for pair in pairwise(ast.iter_child_nodes(definition)):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    schema["properties"].get(name, {})["description"] = " ".join(text.split())


class Value(BaseModel):
    """Immutable, and refuses unknown keys. Its schema is built on first use, which keeps the CLI's start quick."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False, json_schema_extra=_describe_fields
    )


def _one_line(name: str) -> str:
    if CONTROL_CHARACTER.search(name):
        raise ValueError("a name cannot hold line breaks or control characters")
    return name


Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME), AfterValidator(_one_line)
]


def is_storable(text: str) -> bool:
    """Whether every database can be asked for it. None takes half a surrogate pair, and PostgreSQL takes no NUL."""
    return "\0" not in text and is_unicode(text)


def is_unicode(text: str) -> bool:
    return text.isascii() or not re.search("[\ud800-\udfff]", text)


def nested(value: Any) -> Iterator[Any]:
    """A JSON value and every value inside it, in document order. It does not recurse, so any depth will do."""
    waiting = [value]
    while waiting:
        yield (part := waiting.pop())
        waiting += reversed(part.values() if isinstance(part, dict) else part if isinstance(part, list) else ())


def new_id() -> str:
    return secrets.token_hex(6)


def now() -> datetime:
    return datetime.now(UTC)


def fingerprint(*parts: object) -> int:
    """A 63-bit hash of JSON-like values, the same in every process and release. It fits a BIGINT column."""
    encoded = orjson.dumps(parts, option=orjson.OPT_SORT_KEYS, default=without_defaults)
    return int.from_bytes(hashlib.blake2b(encoded, digest_size=8).digest()) >> 1


def without_defaults(value: BaseModel) -> object:
    # Without defaults, so that a field added later leaves stored fingerprints valid.
    return value.model_dump(mode="json", exclude_defaults=True)
