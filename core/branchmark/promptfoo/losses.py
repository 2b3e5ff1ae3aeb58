"""What a conversion cannot carry over, and where the config has it."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from branchmark.errors import BadInput
from branchmark.formats import shorten

Part = Literal["setting", "provider", "prompt", "test", "assertion"]


class Lost(Exception):
    """Why a part cannot be carried over. A fault in the config is `BadInput`, and cannot be left out."""


@dataclass(frozen=True)
class Loss:
    part: Part  # what has to be left out
    reason: str
    places: list[str]

    def __str__(self) -> str:
        more = f" and {len(self.places) - 2:,} more" if len(self.places) > 2 else ""
        return f"{self.part} {', '.join(self.places[:2])}{more}: {self.reason}"


class Losses:
    def __init__(self) -> None:
        self._places: dict[tuple[Part, str], dict[str, None]] = {}

    def add(self, part: Part, place: str, reason: object) -> None:
        self._places.setdefault((part, str(reason).rstrip(".") + "."), {})[place] = None

    @contextmanager
    def of(self, part: Part, place: str) -> Iterator[None]:
        """Ends the block at the first thing that is lost, and notes it."""
        try:
            yield
        except Lost as reason:
            self.add(part, place, reason)

    def all(self) -> list[Loss]:
        return [Loss(part, reason, list(places)) for (part, reason), places in self._places.items()]


def require_known(given: Mapping[str, Any], known: Collection[str], within: str = "") -> None:
    if other := [f"`{within}{shorten(key, 60)}`" for key in given if key not in known and given[key] is not None]:
        raise Lost(f"{', '.join(other)} {'has' if len(other) == 1 else 'have'} no counterpart")


def as_mapping(given: Any, place: str) -> dict[str, Any]:
    if not isinstance(given, dict | None):
        raise BadInput(f"{place} must hold keys and values.")
    return given or {}


def as_list(given: Any) -> list[Any]:
    return [] if given is None else given if isinstance(given, list) else [given]


def map_texts(value: Any, change: Callable[[str], Any]) -> Any:
    """A copy in which each text is changed, at any depth. Keys stay as they are."""
    if isinstance(value, dict):
        return {key: map_texts(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [map_texts(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


def as_number(given: Any, place: str) -> float:
    if type(given) not in (int, float):
        raise BadInput(f"{place} must be a number.")
    return float(given)
