"""A run's settings as named values, and the differences between two runs' settings."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from branchmark.formats import shorten
from branchmark.model.spec import Lever

_encode = json.JSONEncoder(sort_keys=True, default=to_jsonable_python).encode
_NESTED = (dict, type(None))
_SIMPLE = {str, int, float}  # not bool, as Python holds true equal to 1


@dataclass(slots=True)
class Change:
    """One setting that differs. None stands for a setting that a run does not have."""

    lever: Lever
    setting: str
    before: Any
    after: Any

    @property
    def added(self) -> list[str]:
        """For a list of names, such as fitted columns."""
        return sorted(set(self.after or ()) - set(self.before or ()))

    @property
    def removed(self) -> list[str]:
        return sorted(set(self.before or ()) - set(self.after or ()))


@dataclass(slots=True)  # not frozen, which would double the time to make one
class Setting:
    name: str
    value: Any
    identity: Any = None
    """Compared in place of `value`, if given. An endpoint's id, for example, so that renaming it is not a change."""
    only_if_both: bool = False
    """The setting counts as changed only if both runs recorded it."""

    @property
    def compared(self) -> str:
        return canonical(self.value if self.identity is None else self.identity)


def each(values: Mapping[str, Any], prefix: str = "") -> list[Setting]:
    return [Setting(prefix + name, value) for name, value in values.items()]


def canonical(value: Any) -> str:
    """Equal for equal settings: 1 is 1.0 but not true, and the order of keys does not count."""
    if type(value) is int or type(value) is float:
        return repr(int(value) if value % 1 == 0 else value)
    return _encode(value if type(value) is str else _plain(value))


def differences(lever: Lever, parent: list[Setting], child: list[Setting]) -> list[Change]:
    """Between settings that have values."""
    before, after = {one.name: one for one in parent}, {one.name: one for one in child}
    changes: list[Change] = []
    same_name: list[Change] = []
    for name, either in (before | after).items():
        old, new = before.get(name), after.get(name)
        if not (old and new):
            if not either.only_if_both:
                changes += _leaf_changes(lever, name, old and old.value, new and new.value)
        elif old.identity is None and new.identity is None:
            changes += _leaf_changes(lever, name, old.value, new.value)
        elif old.compared != new.compared:
            if _same(old.value, new.value):
                same_name.append(Change(lever, name, old.value, f"another {value_text(new.value)}"))
            changes += _leaf_changes(lever, name, old.value, new.value)
    return changes or same_name


def value_text(value: Any, width: int | None = None) -> str:
    if value is None:
        text = "unset"
    elif isinstance(value, str):
        text = value or '""'
    elif isinstance(value, list) and value and all(isinstance(item, str) for item in value):
        text = ", ".join(value)
    elif type(value) is int or (type(value) is float and math.isfinite(value)):
        text = repr(value)
    else:
        text = json.dumps(value, ensure_ascii=False, default=to_jsonable_python)
    return text if width is None else shorten(text, width)


def _leaf_changes(lever: Lever, name: str, before: Any, after: Any) -> list[Change]:
    """Nested settings are compared key by key."""
    if not (isinstance(before, _NESTED) and isinstance(after, _NESTED)):
        return [] if _same(before, after) else [Change(lever, name, before, after)]
    old, new = before or {}, after or {}
    return [change for key in old | new for change in _leaf_changes(lever, f"{name}.{key}", old.get(key), new.get(key))]


def _same(one: Any, other: Any) -> bool:
    if type(one) in _SIMPLE and type(other) in _SIMPLE:
        return bool(one == other)
    return canonical(one) == canonical(other)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
