"""Making values of the SDKs' reply types, and checking ours against their request types."""

from collections.abc import Iterable, Mapping
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from aiohttp import web
from pydantic import BaseModel
from typing_extensions import get_type_hints, is_typeddict


def choices(kind):
    """The members of a union, or the values of a literal."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return choices(parts[0])
    if origin in (Union, UnionType):
        return [choice for part in parts if part is not type(None) for choice in choices(part)]
    return list(parts) if origin is Literal else [kind]


def listed(model, field):
    model.model_rebuild()
    return choices(model.model_fields[field].annotation)


def least(kind, **given):
    """A value of the type with only what it requires, and what is given."""
    kind = choices(kind)[0]
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        kind.model_rebuild()  # the SDKs resolve their annotations only on first use
        required = {name: field.annotation for name, field in kind.model_fields.items() if field.is_required()}
        return kind(**{name: least(hint) for name, hint in required.items() if name not in given}, **given)
    made = {str: "x", int: 0, float: 0.0, bool: False, list: [], dict: {}, object: {}}
    return made.get(get_origin(kind) or kind, kind)


def as_json(value):
    return value.model_dump(mode="json", by_alias=True)


def as_stream(events, named=True):
    lines = [(f"event: {event.type}\n" if named else "") + f"data: {event.model_dump_json()}\n\n" for event in events]
    return web.Response(text="".join(lines) + "data: [DONE]\n\n" * (not named), content_type="text/event-stream")


def fits(value, kind):
    """Stricter than pydantic, which lets a typed dict have unknown keys and checks an iterable only when it is used."""
    return any(_fits(value, choice) for choice in choices(kind)) or (value is None and type(None) in get_args(kind))


def _fits(value, kind):
    origin, parts = get_origin(kind), get_args(kind)
    if is_typeddict(kind):
        hints, marked = get_type_hints(kind), get_type_hints(kind, include_extras=True)
        required = {name for name, hint in marked.items() if str(get_origin(hint)).endswith(".Required")}
        return (
            isinstance(value, dict)
            and required <= value.keys() <= hints.keys()
            and all(fits(value[name], hints[name]) for name in value)
        )
    if origin and issubclass(origin, Mapping):
        return isinstance(value, dict) and all(fits(item, parts[1]) for item in value.values())
    if origin and issubclass(origin, Iterable):
        return isinstance(value, list) and all(fits(item, parts[0]) for item in value)
    if kind is Any or isinstance(kind, type):
        return kind is Any or isinstance(value, (int, float) if kind is float else kind)
    return value == kind
