"""`FILE.py:FUNCTION` in a run spec. Here such a reference is only text: `sdk/code_files.py` alone loads one."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

from branchmark.model.tools import FUNCTION

Role = Literal["endpoint", "metric", "tool", "tool result"]
Use = tuple[Role, str]

# A path has no colon but its drive's, so `contains_any:main.py:run` stays a metric with an argument.
_REFERENCE = re.compile(r"([A-Za-z]:[\\/])?[^:\x00-\x1f\ud800-\udfff]+\.py:[\w.]+")


def is_reference(given: object) -> bool:
    return isinstance(given, str) and ".py:" in given and bool(_REFERENCE.fullmatch(given.strip()))


def project_root() -> Path:
    """The git checkout that holds the current folder, or else that folder. Stored references start from it."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)


def stored_form(folder: Path, reference: str) -> str:
    """Of a reference that starts from `folder`. It is the same in every checkout."""
    file, _, name = reference.strip().rpartition(":")
    path, root = Path(os.path.realpath(folder / file)), project_root()
    return f"{Path(os.path.relpath(path, root) if path.drive == root.drive else path).as_posix()}:{name}"


def from_folder(folder: Path, fields: Mapping[str, Any]) -> dict[str, Any]:
    """With each reference in its stored form."""
    return _with_references(fields, lambda _, reference: stored_form(folder, reference))


def uses_in(fields: Mapping[str, Any]) -> list[Use]:
    found: list[Use] = []

    def note(role: Role, reference: str) -> str:
        found.append((role, reference))
        return reference

    _with_references(fields, note)
    return list(dict.fromkeys(found))


def _with_references(fields: Mapping[str, Any], change: Callable[[Role, str], str]) -> dict[str, Any]:
    """`fields` are a run spec's as they were written, so what is malformed is left for its validation."""

    def text(role: Role, given: Any) -> Any:
        return change(role, given) if is_reference(given) else given

    def under(key: str, role: Role, given: Any) -> Any:
        return given | {key: text(role, given[key])} if isinstance(given, dict) and key in given else given

    def items(given: Any, each: Callable[[Any], Any]) -> Any:
        return list(map(each, given)) if isinstance(given, list | tuple) else given

    def values(given: Any, each: Callable[[Any], Any]) -> Any:
        return {key: each(value) for key, value in given.items()} if isinstance(given, dict) else given

    def metric(given: Any) -> Any:
        if not (isinstance(given, dict) and given.get("kind") == "python"):
            return text("metric", given)
        nested = {"config": under("function", "metric", given["config"])} if "config" in given else {}
        return under("function", "metric", given) | nested

    def grid(given: Any) -> Any:
        """An axis lists endpoints, or variants that may each have one."""
        axes = values(given, lambda axis: items(axis, lambda variant: under("endpoint", "endpoint", variant)))
        has_endpoints = isinstance(axes, dict) and "endpoint" in axes
        return axes | {"endpoint": items(axes["endpoint"], readers["endpoint"])} if has_endpoints else axes

    readers: dict[str, Callable[[Any], Any]] = {
        "endpoint": lambda given: text("endpoint", given),
        "metrics": lambda given: items(given, metric),
        "behavior_metrics": lambda given: values(given, lambda own: items(own, metric)),
        "tools": lambda given: items(
            given, lambda tool: under(FUNCTION, "tool", {FUNCTION: tool} if is_reference(tool) else tool)
        ),
        "tool_results": lambda given: values(given, lambda result: under(FUNCTION, "tool result", result)),
        "grid": grid,
    }
    return {name: readers[name](given) if name in readers else given for name, given in fields.items()}
