"""The hash of what a function depends on besides its own source: the values and helpers that it reaches.

Nothing of the user's is called. What the code itself changes is state, and no setting; nor is a secret one.
Nor is what only decides whether the function raises: that gives no result, and mending it must let a run resume.
"""

import hashlib
import inspect
import os
import re
import sys
import sysconfig
from argparse import Namespace
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from datetime import date, time, timedelta
from enum import Enum
from functools import cached_property, lru_cache, partial
from numbers import Number
from pathlib import PurePath
from string import Template
from types import (
    BuiltinMethodType,
    CellType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import orjson
from pydantic import BaseModel

from branchmark.model.address import looks_like_key
from branchmark.model.effects import ANY, MUTATORS, Route, effects_of

MAX_DEPTH = 60
MANY = 1000  # items, from which a collection is first tried as JSON

_SECRET_NAME = re.compile(
    r"((api|access|auth|private|secret|subscription)[-_]?(key|token)|client[-_]?secret|authorization|passw(or)?d)$",
    re.IGNORECASE,
)
_MAYBE_SECRET_NAME = re.compile(r"(key|token|secret|auth|cookie|credential)s?$", re.IGNORECASE)
_RANDOM = re.compile(r"(?=.*\d)(?=.*[a-zA-Z])[\w.+/=-]{16,}|(sk|hf|key|tok|token|secret)[-_]\S+")
_SECRET_IN_URL = re.compile(r"(?<=://)[^/@\s]+@|(?<=[?&])(api[-_]?)?(key|token|sig)=[^&\s]+", re.IGNORECASE)

_SET_UP = {"__init__", "__post_init__"}  # what these did to an instance that exists is in its attributes
_MAPPINGS = (dict, MappingProxyType)
_COLLECTIONS = (list, tuple, deque, set, frozenset)

_Slot = tuple[int, object]  # the id of what holds a value, and its key there; with ANY, all that it holds


def values_hash(fn: Callable[..., Any], subject: Any) -> str | None:
    """None where it captures nothing. `subject` is the function or class whose source is hashed already."""
    walk = _Walk(fn, subject)
    while True:  # the code that one pass finds may name more attributes, or show a value to be state
        known = len(walk.attributes), len(walk.state)
        described = walk.once()
        if known == (len(walk.attributes), len(walk.state)):
            return _digest(described)[:12] if described else None


class _Walk:
    def __init__(self, fn: Callable[..., Any], subject: Any) -> None:
        self._fn = fn
        outermost = fn.func if isinstance(fn, partial) else fn
        self._outermost = getattr(
            outermost if inspect.isroutine(outermost) else type(outermost).__call__, "__code__", None
        )
        self.attributes = {"__call__", "__getitem__", "__contains__"}  # others count only where some code names them
        self.state: set[_Slot] = set()
        own = vars(subject).values() if isinstance(subject, type) else [subject]
        self._hashed = {getattr(inspect.unwrap(each), "__code__", None) for each in own if callable(each)}
        self._package = (getattr(subject, "__module__", None) or "").partition(".")[0]
        self._folder = PurePath(_file_of(subject) or "").parent
        self._followed: set[tuple[int, ...]] = set()
        self._as_json: dict[int, str | None] = {}

    def once(self) -> list[str]:
        self._described: dict[int, tuple[object, str]] = {}  # holding each value keeps its id its own
        self._functions: list[FunctionType] = []
        found: list[object] = [own] if (own := self._describe(self._fn, 0)) else []
        for function in self._functions:  # which grows meanwhile, so a long chain of calls is not a deep one
            effects, scope = effects_of(function.__code__), function.__globals__
            names = (effects.globals & scope.keys()) - self._guards(function)
            read = {name: scope[name] for name in names if not name.startswith("__")}
            values = self._entries([scope], {name: at for name, at in read.items() if not self._is_import(name, at)}, 0)
            set_there = {f"${name}": os.environ[name] for name in effects.environment & os.environ.keys()}
            if values := values + self._entries([], set_there, 0):
                found.append((function.__name__ if function.__code__ not in self._hashed else "", values))
        return sorted(set(map(repr, found)))

    def _describe(self, value: Any, depth: int) -> str:
        """Empty where there is nothing to tell."""
        if isinstance(value, str | PurePath):
            return repr(self._text(str(value)))
        if value is None or isinstance(value, bool | Enum | bytes | range | date | time | timedelta):
            return repr(value)
        if isinstance(value, int):
            return hex(value)  # which has no limit on digits
        if isinstance(value, Number):
            return str(value)
        if (id(value), ANY) in self.state:
            return ""
        if id(value) not in self._described and depth < MAX_DEPTH:
            self._described[id(value)] = value, ""  # for a value that holds itself
            parts = self._parts(value, depth + 1)
            self._described[id(value)] = value, _digest(parts) if any(parts) else ""
        return self._described.get(id(value), (None, ""))[1]

    def _parts(self, value: Any, depth: int) -> list[object]:
        def inner(part: object) -> str:
            return self._describe(part, depth)

        if isinstance(value, FunctionType):
            return self._function(value, depth)
        if isinstance(value, MethodType):
            self._follow(value)
            return [inner(value.__func__), inner(value.__self__)]
        if isinstance(value, partial):
            self._follow(value.func, value.args, value.keywords)
            given = self._entries([], {**dict(enumerate(value.args)), **value.keywords}, depth)
            return [inner(value.func), given]
        if isinstance(value, BuiltinMethodType):
            if value.__name__ in MUTATORS:
                self._write(value.__self__, (ANY,))
            return [value.__name__, inner(value.__self__)]
        if isinstance(value, (*_MAPPINGS, *_COLLECTIONS)):
            return self._collection(value, depth)
        if isinstance(value, type | ModuleType) and not self._is_own(value):
            return [value.__name__]
        if isinstance(value, type | ModuleType | SimpleNamespace | Namespace) or self._is_own(type(value)):
            return self._object(value, depth)
        if isinstance(value, staticmethod | classmethod):
            return [inner(value.__func__)]
        if wrapped := _wrapped(value):
            return [inner(wrapped)]
        return [type(value).__name__, _library_value(value)]

    def _function(self, function: FunctionType, depth: int) -> list[object]:
        if not self._is_own(function):
            wrapped = _wrapped(function)
            return [self._describe(wrapped, depth) if wrapped else function.__qualname__]
        effects = effects_of(function.__code__)
        self._functions.append(function)
        guards = self._guards(function)
        self.attributes |= (effects.attributes - guards) | (effects.texts if "getattr" in effects.globals else set())
        if "vars" in effects.globals:
            self.attributes.add("__dict__")
        self._follow(function)
        is_hashed = function.__code__ in self._hashed and not effects.shares_line
        read = {name: value for name, value in _closed_over(function).items() if name not in guards}
        closed = self._entries(list(_cells(function).values()), read, depth)
        defaults = self._entries([], _defaults(function), depth)
        return ["" if is_hashed else effects.source, closed, defaults]

    def _guards(self, function: FunctionType) -> set[str]:
        """What any other function raises, its caller may catch and turn into an answer."""
        return effects_of(function.__code__).guards if function.__code__ is self._outermost else set()

    def _collection(self, value: Any, depth: int) -> list[object]:
        if len(value) >= MANY and all(holder != id(value) for holder, _ in self.state):
            if id(value) not in self._as_json:
                self._as_json[id(value)] = _as_json(value)
            if encoded := self._as_json[id(value)]:
                return [encoded]
        if isinstance(value, set | frozenset):
            return ["set", sorted(self._describe(item, depth) for item in list(value))]
        if not isinstance(value, _MAPPINGS):
            return ["list", self._entries([value], dict(enumerate(value)), depth)]
        if isinstance(value, defaultdict):  # merely reading it adds entries
            filled = {key: at for key, at in dict(value).items() if not isinstance(at, (Number, *_COLLECTIONS)) or at}
            return [self._describe(value.default_factory, depth), self._entries([value], filled, depth)]
        return ["dict", self._entries([value], dict(value), depth)]

    def _object(self, value: Any, depth: int) -> list[object]:
        classes = (value if isinstance(value, type) else type(value)).__mro__
        own = [each for each in classes if self._is_own(each)]
        wanted = self.attributes | _SET_UP if isinstance(value, type) else self.attributes - _SET_UP
        held, inherited = _attributes(value), []
        for owner in own:
            members = {name: at for name, at in vars(owner).items() if name in wanted}
            for name, member in list(members.items()):
                if isinstance(member, cached_property):
                    held.pop(name, None)
                if isinstance(member, property | cached_property):
                    members[name] = member.fget if isinstance(member, property) else member.func
                elif isinstance(member, MemberDescriptorType) or (name.startswith("__") and not callable(member)):
                    del members[name]
                instance = None if isinstance(value, type) else value
                self._follow(members.get(name), [classes[0] if isinstance(member, classmethod) else instance])
            inherited += self._entries([value, owner], members, depth)
        is_record = is_dataclass(value) or isinstance(value, BaseModel | SimpleNamespace | Namespace)
        # A record is often used whole. Of any other object, only what the code names can matter.
        whole = (is_record and not callable(value)) or "__dict__" in self.attributes
        read = {name: at for name, at in held.items() if (whole or name in wanted) and not name.startswith("__")}
        holder = vars(value) if isinstance(value, ModuleType) else value
        return [inherited, self._entries([holder], read, depth)]

    def _entries(self, holders: list[Any], values: Mapping[Any, Any], depth: int) -> list[tuple[str, str]]:
        """Those that are settings, in an order that is the same in every process."""
        found = []
        for key, value in values.items():
            is_state = any((id(holder), key) in self.state for holder in holders)
            if not is_state and not _is_secret(key, value) and (described := self._describe(value, depth)):
                found.append((self._describe(key, depth), described))
        return sorted(found)

    def _text(self, text: str) -> str:
        """Without what tells only where the project is checked out, or who connects."""
        for folder in (self._folder, *self._folder.parents[:2]):
            if len(folder.parts) > 2 and text.startswith(f"{folder}{os.sep}"):
                return os.path.relpath(text, self._folder).replace(os.sep, "/")
        return _SECRET_IN_URL.sub("", text) if "://" in text else text

    def _is_own(self, thing: Any) -> bool:
        module = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", None) or ""
        package = str(module).partition(".")[0]
        if isinstance(thing, FunctionType):  # a wrapper takes the module's name of what it wraps
            package = str(thing.__globals__.get("__name__")).partition(".")[0]
        file = _file_of(thing)
        if package == "branchmark" or (package in sys.stdlib_module_names and (not file or _is_installed(file))):
            return False
        return package == self._package or bool(file and not _is_installed(file))

    def _is_import(self, name: str, value: Any) -> bool:
        """A library's module, or its function or class under its own name. The source tells as much."""
        is_named = isinstance(value, type | FunctionType | BuiltinMethodType) and value.__name__ == name
        return (is_named or isinstance(value, ModuleType)) and not (self._is_own(value) or _wrapped(value))

    def _follow(self, called: Any, given: Iterable[Any] = (), named: Mapping[str, Any] = {}) -> None:
        """Notes the state that a call with these arguments changes."""
        if isinstance(called, MethodType):
            called, given = called.__func__, [called.__self__, *given]
        function = called.__func__ if isinstance(called, classmethod) else called
        if not isinstance(called, staticmethod) and (wrapped := _wrapped(function)):
            self._follow(wrapped, given, named)
        if not isinstance(function, FunctionType) or not self._is_own(function):
            return
        code = function.__code__
        passed = {**dict(zip(code.co_varnames[: code.co_argcount], given, strict=False)), **named}
        call = (id(function), *(hash((name, id(value))) for name, value in passed.items()))
        if call in self._followed:
            return
        self._followed.add(call)
        effects, closed = effects_of(code), _closed_over(function)
        scope = dict.fromkeys(code.co_varnames) | closed | _defaults(function) | passed

        def reached(route: Route) -> list[Any]:
            name = str(route[0]) if route else ""
            found = [scope[name] if name in scope else function.__globals__.get(name)]
            for step in route[1:]:
                found = [part for holder in found for part in self._step(holder, step)]
            return found

        for route in filter(None, effects.writes):
            if len(route) > 1:
                self._write(reached(route[:1])[0], route[1:])
            elif route[0] in code.co_freevars:
                self.state.add((id(_cells(function)[str(route[0])]), route[0]))
            else:
                self.state.add((id(function.__globals__), route[0]))
        for route, routes, by_name in effects.calls:
            values = [next(iter(reached(each)), None) for each in routes]
            keywords = {name: next(iter(reached(each)), None) for name, each in by_name.items()}
            if any(value is not None for value in (*values, *keywords.values())):
                for callee in reached(route):
                    self._follow(callee, values, keywords)
                if values:  # as in pool.submit(record, calls)
                    self._follow(values[0], values[1:], keywords)

    def _step(self, holder: Any, step: object) -> list[Any]:
        if step == "__class__":
            return [type(holder)]
        if isinstance(holder, (*_MAPPINGS, list, tuple, deque)):
            items = holder if isinstance(holder, _MAPPINGS) else dict(enumerate(holder))
            return list(items.values()) if step is ANY else [items[step]] if step in items else []
        found = inspect.getattr_static(holder, step, None) if isinstance(step, str) else None
        if isinstance(found, MemberDescriptorType):
            found = _attributes(holder).get(found.__name__)
        elif isinstance(found, FunctionType) and not isinstance(holder, type | ModuleType) and holder is not None:
            found = MethodType(found, holder)
        return [] if found is None else [found]

    def _write(self, holder: Any, route: Route) -> None:
        step, rest = route[0], route[1:]
        is_table = hasattr(type(holder), "shape")  # NumPy's and pandas' are written to through views
        if is_table or (isinstance(holder, defaultdict) and step is ANY):
            self.state.add((id(holder), ANY))
        elif rest and not (isinstance(holder, defaultdict) and step not in holder):
            for part in self._step(holder, step):
                self._write(part, rest)
        elif step is not ANY or isinstance(holder, dict | list | set | deque):
            self.state.add((id(vars(holder) if isinstance(holder, ModuleType) else holder), step))


def _digest(parts: object) -> str:
    return hashlib.sha256(parts if isinstance(parts, bytes) else ascii(parts).encode()).hexdigest()


def _as_json(value: Any) -> str | None:
    try:
        options = orjson.OPT_SORT_KEYS | orjson.OPT_NON_STR_KEYS | orjson.OPT_PASSTHROUGH_DATACLASS
        return _digest(orjson.dumps(value, option=options | orjson.OPT_SERIALIZE_NUMPY))
    except orjson.JSONEncodeError:
        return None


def _library_value(value: Any) -> object:
    """Of a library's objects only these are plain. A client or a model counts by its type."""
    package, kind = type(value).__module__.partition(".")[0], type(value).__name__
    if kind == "Pattern" and package in ("re", "regex", "_regex"):
        return value.pattern, value.flags
    if isinstance(value, Template):
        return value.template
    if package == "numpy" and hasattr(value, "tobytes"):
        return value.shape, _as_json(value.tolist()) if value.dtype.hasobject else _digest(value.tobytes())
    if package == "pandas" and kind in ("DataFrame", "Series"):
        table = value.to_json(orient="split", date_format="iso", default_handler=lambda cell: type(cell).__name__)
        return _digest(table)
    return None


def _is_secret(name: object, value: object) -> bool:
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


def _attributes(value: Any) -> dict[str, Any]:
    """Those that it holds itself, read without its own `__getattr__`."""
    if isinstance(value, type):
        return {}
    held: dict[str, Any] = {}
    for owner in type(value).__mro__:
        for name, member in vars(owner).items() if "__slots__" in vars(owner) else ():
            if isinstance(member, MemberDescriptorType):
                with suppress(AttributeError):
                    held[name] = member.__get__(value)
    with suppress(AttributeError):
        held |= object.__getattribute__(value, "__dict__")
    return held


def _cells(function: FunctionType) -> dict[str, CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def _closed_over(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in _cells(function).items():
        with suppress(ValueError):  # not assigned yet
            values[name] = cell.cell_contents
    values.pop("__class__", None)  # which `super()` adds
    return values


def _defaults(function: FunctionType) -> dict[str, Any]:
    code = function.__code__
    last_first = zip(
        reversed(code.co_varnames[: code.co_argcount]), reversed(function.__defaults__ or ()), strict=False
    )
    return dict(last_first) | (function.__kwdefaults__ or {})


def _wrapped(value: Any) -> Any:
    return inspect.getattr_static(value, "__wrapped__", None)


def _file_of(thing: Any) -> str | None:
    if isinstance(thing, FunctionType):
        return thing.__code__.co_filename
    module = thing if isinstance(thing, ModuleType) else sys.modules.get(getattr(thing, "__module__", None) or "")
    known = vars(module) if module else {}
    return known.get("__file__") or next(iter(known.get("__path__", ())), None)


@lru_cache(maxsize=4096)
def _is_installed(file: str) -> bool:
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(PurePath(file).parts)
    return in_packages or file.startswith((sysconfig.get_path("stdlib"), "<frozen"))
