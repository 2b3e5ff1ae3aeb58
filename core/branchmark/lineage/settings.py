"""A run's settings as named values, and the differences between two runs' settings."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from branchmark.formats import shorten
from branchmark.model.spec import Lever

_encode = json.JSONEncoder(sort_keys=True, default=to_jsonable_python).encode


@dataclass(frozen=True, slots=True)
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


@dataclass(frozen=True, slots=True)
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
    plain = _plain(value)
    return repr(plain) if type(plain) in (int, float) else _encode(plain)


def differences(lever: Lever, parent: list[Setting], child: list[Setting]) -> list[Change]:
    before, after = _by_name(parent), _by_name(child)
    changes: list[Change] = []
    same_name: list[Change] = []
    for name, either in (before | after).items():
        old, new = before.get(name), after.get(name)
        if old and new and old.compared != new.compared:
            if canonical(old.value) == canonical(new.value):
                same_name.append(Change(lever, name, old.value, f"another {value_text(new.value)}"))
            changes += _leaf_changes(lever, name, old.value, new.value)
        elif not (old and new) and not either.only_if_both:
            changes += _leaf_changes(lever, name, old and old.value, new and new.value)
    return changes or same_name


def value_text(value: Any, width: int | None = None) -> str:
    if value is None:
        text = "unset"
    elif isinstance(value, str):
        text = value or '""'
    elif isinstance(value, list) and value and all(isinstance(item, str) for item in value):
        text = ", ".join(value)
    else:
        text = json.dumps(value, ensure_ascii=False, default=to_jsonable_python)
    return text if width is None else shorten(text, width)


def _by_name(settings: list[Setting]) -> dict[str, Setting]:
    return {setting.name: setting for setting in settings if setting.value is not None}


def _leaf_changes(lever: Lever, name: str, before: Any, after: Any) -> Iterator[Change]:
    """Nested settings are compared key by key."""
    if all(side is None or isinstance(side, dict) for side in (before, after)):
        before, after = before or {}, after or {}
        for key in before | after:
            yield from _leaf_changes(lever, f"{name}.{key}", before.get(key), after.get(key))
    elif canonical(before) != canonical(after):
        yield Change(lever, name, before, after)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
