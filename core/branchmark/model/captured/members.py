"""What functions and objects hold, read without running any code of theirs."""

import inspect
import sys
import sysconfig
from collections import deque
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePath
from types import (
    CellType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    ModuleType,
)
from typing import Any

MAPPINGS = (dict, MappingProxyType)
COLLECTIONS = (list, tuple, deque, set, frozenset)


def unproxied(value: Any) -> Any:
    """A lazy proxy would do its work, or fail, when asked what it is. Its type's name stands for it."""
    return type(value).__name__ if _is_proxy(type(value)) else value  # type: ignore[arg-type]


@lru_cache(maxsize=1024)
def _is_proxy(kind: type) -> bool:
    return any("__class__" in vars(owner) for owner in kind.__mro__[:-1])


def is_own(thing: Any, home: str) -> bool:
    """Whether a function, class or module is the user's: not installed, or of the package `home`."""
    module = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", None) or ""
    package = str(module).partition(".")[0]
    if isinstance(thing, FunctionType):  # a wrapper takes the module's name of what it wraps
        package = str(thing.__globals__.get("__name__")).partition(".")[0]
    file = file_of(thing)
    if package == "branchmark" or (package in sys.stdlib_module_names and (not file or _is_installed(file))):
        return False
    return package == home or bool(file and not _is_installed(file))


def attributes_of(value: Any) -> dict[str, Any]:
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


def cells_of(function: FunctionType) -> dict[str, CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def closed_over(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in cells_of(function).items():
        with suppress(ValueError):  # not assigned yet
            values[name] = unproxied(cell.cell_contents)
    values.pop("__class__", None)  # which `super()` adds
    return values


def defaults_of(function: FunctionType) -> dict[str, Any]:
    code = function.__code__
    last_first = zip(
        reversed(code.co_varnames[: code.co_argcount]), reversed(function.__defaults__ or ()), strict=False
    )
    return {name: unproxied(value) for name, value in (dict(last_first) | (function.__kwdefaults__ or {})).items()}


def wrapped_by(value: Any) -> Any:
    return inspect.getattr_static(value, "__wrapped__", None)


def file_of(thing: Any) -> str | None:
    if isinstance(thing, FunctionType):
        return thing.__code__.co_filename
    module = thing if isinstance(thing, ModuleType) else sys.modules.get(getattr(thing, "__module__", None) or "")
    known = vars(module) if module else {}
    return known.get("__file__") or next(iter(known.get("__path__", ())), None)


@lru_cache(maxsize=4096)
def _is_installed(file: str) -> bool:
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(PurePath(file).parts)
    return in_packages or file.startswith((sysconfig.get_path("stdlib"), "<frozen"))
