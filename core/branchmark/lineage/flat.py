"""A run's settings as single values, for tables that show many runs."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from branchmark.lineage.levers import LEVERS, Executed
from branchmark.model.experiment import Experiment
from branchmark.model.spec import Lever


class FlatSetting(NamedTuple):
    lever: Lever
    value: Any


def flat_settings(run: Experiment | Executed) -> dict[str, FlatSetting]:
    """By name, the biggest lever first. A nested setting gives one for each key, such as `optimizer.lr`."""
    found: dict[str, FlatSetting] = {}
    for lever, rule in LEVERS.items():
        for setting in rule.read(run):
            for name, value in _leaves(setting.name, setting.value):
                found[f"{name} ({lever})" if name in found else name] = FlatSetting(lever, value)
    return found


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(f"{name}.{key}", inner)
    elif value is not None:
        yield name, value
