"""The hash of what a function depends on besides its own source: the values and helpers that it reaches.

None of the user's code is called. The hash leaves out secrets, state that the code itself changes, and values that
only decide whether the function raises: such a call gives no result, and a run must be able to resume after a fix.
"""

import inspect
import os
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date, time, timedelta
from enum import Enum
from functools import cached_property, partial
from numbers import Number
from pathlib import PurePath
from types import (
    BuiltinMethodType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

from pydantic import BaseModel, PydanticUserError

from branchmark.model.captured.effects import ANY, MUTATORS, effects_of
from branchmark.model.captured.members import (
    COLLECTIONS,
    MAPPINGS,
    attributes_of,
    cells_of,
    closed_over,
    defaults_of,
    file_of,
    is_own,
    unproxied,
    wrapped_by,
)
from branchmark.model.captured.plain import as_json, digest, is_secret, library_value, portable
from branchmark.model.captured.state import State

MAX_DEPTH = 60
MANY = 1000  # items, from which a collection is first tried as JSON

_SET_UP = {"__init__", "__post_init__"}  # what these did to an instance that exists is in its attributes


def values_hash(fn: Callable[..., Any], subject: Any) -> str | None:
    """None where it captures nothing. `subject` is the function or class whose source is hashed already."""
    walk = _Walk(fn, subject)
    while True:  # the code that one pass finds may name more attributes, or show a value to be state
        known = len(walk.attributes), len(walk.state)
        described = walk.once()
        if known == (len(walk.attributes), len(walk.state)):
            return digest(described)[:12] if described else None


class _Walk:
    def __init__(self, fn: Callable[..., Any], subject: Any) -> None:
        self._fn = fn
        outermost = fn.func if isinstance(fn, partial) else fn
        self._outermost = getattr(
            outermost if inspect.isroutine(outermost) else type(outermost).__call__, "__code__", None
        )
        self.attributes = {"__call__", "__getitem__", "__contains__"}  # others count only where some code names them
        own = vars(subject).values() if isinstance(subject, type) else [subject]
        self._hashed = {getattr(inspect.unwrap(each), "__code__", None) for each in own if callable(each)}
        self._package = (getattr(subject, "__module__", None) or "").partition(".")[0]
        self._folder = PurePath(file_of(subject) or "").parent
        self.state = State(self._package)
        self._large: dict[tuple[int, int], object] = {}  # what is too slow to hash again in each pass

    def once(self) -> list[str]:
        self._described: dict[int, tuple[object, str]] = {}  # holding each value keeps its id its own
        self._functions: list[FunctionType] = []
        found: list[object] = [own] if (own := self._describe(self._fn, 0)) else []
        for function in self._functions:  # which grows meanwhile, so a long chain of calls is not a deep one
            effects, scope = effects_of(function.__code__), function.__globals__
            names = (effects.globals & scope.keys()) - self._guards(function)
            read = {name: unproxied(scope[name]) for name in names if not name.startswith("__")}
            values = self._entries([scope], {name: at for name, at in read.items() if not self._is_import(name, at)}, 0)
            set_there = {f"${name}": os.environ[name] for name in effects.environment & os.environ.keys()}
            if values := values + self._entries([], set_there, 0):
                found.append((function.__name__ if function.__code__ not in self._hashed else "", values))
        return sorted(set(map(repr, found)))

    def _describe(self, value: Any, depth: int) -> str:
        """A text that identifies the value, or an empty one if it adds nothing to the hash."""
        if isinstance(value, str | PurePath):
            return repr(portable(str(value), self._folder))
        if value is None or isinstance(value, bool | Enum | bytes | bytearray | range | date | time | timedelta):
            return repr(value)
        if isinstance(value, int):
            return hex(value)  # which has no limit on digits
        if isinstance(value, Number):
            return str(value)
        if self.state.holds(value):
            return ""
        if id(value) not in self._described and depth < MAX_DEPTH:
            self._described[id(value)] = value, ""  # for a value that holds itself
            parts = self._parts(value, depth + 1)
            self._described[id(value)] = value, digest(parts) if any(parts) else ""
        return self._described.get(id(value), (None, ""))[1]

    def _parts(self, value: Any, depth: int) -> list[object]:
        def inner(part: object) -> str:
            return self._describe(part, depth)

        if isinstance(value, FunctionType):
            return self._function(value, depth)
        if isinstance(value, MethodType):
            self.state.follow(value)
            return [inner(value.__func__), inner(value.__self__)]
        if isinstance(value, partial):
            self.state.follow(value.func, value.args, value.keywords)
            given = self._entries([], {**dict(enumerate(value.args)), **value.keywords}, depth)
            return [inner(value.func), given]
        if isinstance(value, BuiltinMethodType):
            if value.__name__ in MUTATORS:
                self.state.write(value.__self__, (ANY,))
            return [value.__name__, inner(value.__self__)]
        if isinstance(value, (*MAPPINGS, *COLLECTIONS)):
            return self._collection(value, depth)
        if isinstance(value, type | ModuleType) and not self._is_own(value):
            return [value.__name__]
        if isinstance(value, type | ModuleType | SimpleNamespace | Namespace) or self._is_own(type(value)):
            return self._object(value, depth)
        if isinstance(value, staticmethod | classmethod):
            return [inner(value.__func__)]
        if wrapped := wrapped_by(value):
            return [inner(wrapped)]
        if (id(value), 0) not in self._large:
            self._large[id(value), 0] = library_value(value)
        return [type(value).__name__, self._large[id(value), 0]]

    def _function(self, function: FunctionType, depth: int) -> list[object]:
        if not self._is_own(function):
            wrapped = wrapped_by(function)
            return [self._describe(wrapped, depth) if wrapped else function.__qualname__]
        effects = effects_of(function.__code__)
        self._functions.append(function)
        guards = self._guards(function)
        self.attributes |= (effects.attributes - guards) | (effects.texts if "getattr" in effects.globals else set())
        if "vars" in effects.globals:
            self.attributes.add("__dict__")
        self.state.follow(function)
        is_hashed = function.__code__ in self._hashed and not effects.shares_line
        is_generated = function.__code__.co_qualname.startswith("__create_fn__")  # by dataclasses
        read = {name: value for name, value in closed_over(function).items() if name not in guards}
        closed = self._entries(list(cells_of(function).values()), read, depth)
        defaults = self._entries([], defaults_of(function), depth)
        return ["" if is_hashed or is_generated else effects.source, closed, defaults]

    def _guards(self, function: FunctionType) -> set[str]:
        """What any other function raises, its caller may catch and turn into an answer."""
        return effects_of(function.__code__).guards if function.__code__ is self._outermost else set()

    def _collection(self, value: Any, depth: int) -> list[object]:
        if len(value) >= MANY and (bulk := self._in_bulk(value, depth)):
            return bulk
        if isinstance(value, set | frozenset):
            return ["set", sorted(self._describe(item, depth) for item in list(value))]
        if not isinstance(value, MAPPINGS):
            return ["list", self._entries([value], dict(enumerate(value)), depth)]
        if isinstance(value, defaultdict):  # merely reading it adds entries
            filled = {key: at for key, at in dict(value).items() if not isinstance(at, (Number, *COLLECTIONS)) or at}
            return [self._describe(value.default_factory, depth), self._entries([value], filled, depth)]
        return ["dict", self._entries([value], dict(value), depth)]

    def _in_bulk(self, value: Any, depth: int) -> list[object]:
        """The first item stands for the code of them all. Empty where they must be read one by one."""
        if isinstance(value, set | frozenset):
            return [as_json(sorted(value))] if set(map(type, value)) in ({str}, {int}) else []
        first = unproxied(next(iter(value.values() if isinstance(value, MAPPINGS) else value)))
        code = self._describe(first, depth) if self._is_own(type(first)) else ""
        if self.state.is_inside(value) or self.state.is_inside(first):
            return []
        key = id(value), len(self.attributes) if code else 0
        if key not in self._large:
            self._large[key] = as_json(value, lambda item: self._read(item) or type(item).__name__)
        return [self._large[key], code] if self._large[key] else []

    def _read(self, value: Any) -> dict[str, Any]:
        """A record is often used whole. Of any other object, only what the code names can matter."""
        kind = type(value)
        is_record = hasattr(kind, "__dataclass_fields__") or issubclass(kind, BaseModel | SimpleNamespace | Namespace)
        whole = (is_record and not callable(value)) or "__dict__" in self.attributes
        held = attributes_of(value).items()
        return {name: at for name, at in held if (whole or name in self.attributes) and not name.startswith("__")}

    def _object(self, value: Any, depth: int) -> list[object]:
        classes = (value if isinstance(value, type) else type(value)).__mro__
        own = [each for each in classes if self._is_own(each)]
        wanted = self.attributes | _SET_UP if isinstance(value, type) else self.attributes - _SET_UP
        held, inherited = self._read(value), []
        for owner in own:
            members = {name: at for name, at in vars(owner).items() if name in wanted or _is_validator(value, at)}
            for name, member in list(members.items()):
                if isinstance(member, cached_property):
                    held.pop(name, None)
                if isinstance(member, property | cached_property):
                    members[name] = member.fget if isinstance(member, property) else member.func
                elif isinstance(member, MemberDescriptorType) or (name.startswith("__") and not callable(member)):
                    del members[name]
                instance = None if isinstance(value, type) else value
                self.state.follow(members.get(name), [classes[0] if isinstance(member, classmethod) else instance])
            inherited += self._entries([value, owner], members, depth)
        holder = vars(value) if isinstance(value, ModuleType) else value
        return [inherited, self._entries([holder], held, depth), _declared(value)]

    def _entries(self, holders: list[Any], values: Mapping[Any, Any], depth: int) -> list[tuple[str, str]]:
        """Those that are settings, in an order that is the same in every process."""
        found = []
        for key, given in values.items():
            value = unproxied(given)
            is_state = any(self.state.holds(holder, key) for holder in holders)
            if not is_state and not is_secret(key, value) and (described := self._describe(value, depth)):
                found.append((self._describe(key, depth), described))
        return sorted(found)

    def _is_own(self, thing: Any) -> bool:
        return is_own(thing, self._package)

    def _is_import(self, name: str, value: Any) -> bool:
        """A library's module, or its function or class under its own name. The source tells as much."""
        is_named = isinstance(value, type | FunctionType | BuiltinMethodType) and value.__name__ == name
        return (is_named or isinstance(value, ModuleType)) and not (self._is_own(value) or wrapped_by(value))


def _is_validator(owner: Any, member: Any) -> bool:
    """pydantic calls a model's validators, so no code of the user's names them."""
    return isinstance(owner, type) and issubclass(owner, BaseModel) and isinstance(member, FunctionType | classmethod)


def _declared(value: Any) -> object:
    """What a class that is there to check values allows."""
    if isinstance(value, type) and issubclass(value, Enum):
        return [repr(member) for member in value]
    if isinstance(value, type) and issubclass(value, BaseModel):
        with suppress(PydanticUserError):  # some fields have no schema
            return as_json(value.model_json_schema())
        return list(value.model_fields)
    return None
