"""What a run keeps of each selection test, in arrays, so that comparing two runs reads no results."""

from array import array
from dataclasses import dataclass, field, fields
from typing import Any, Self, TypeVar

from branchmark.model.arrays import Arrays, pack, unpack
from branchmark.model.tool_use import ToolCounts

VERSION = 1  # of the stored arrays
ANY_VARS = -1
OWN_CHECKS = ""  # tests' own checks all have different names, so they are counted together as one metric
MEASURES = ("latency", "cost", "output_tokens")
NO_VERDICT, NONE_PASS, FEW_PASS, HALF_PASS, MOST_PASS = range(5)  # of a test's repeats

Label = tuple[str | None, str | None]  # behavior and category
T = TypeVar("T", bound="Scores | Readings | ToolCounts")


@dataclass(slots=True)
class Scores:
    """One entry for each test: all that a delta needs."""

    scored: "array[int]" = field(default_factory=lambda: array("I"))  # repeats that have a score
    errors: "array[int]" = field(default_factory=lambda: array("I"))  # repeats that have none
    sums: "array[float]" = field(default_factory=lambda: array("d"))  # of the scores

    @classmethod
    def zeros(cls, tests: int) -> Self:
        return cls(array("I", [0]) * tests, array("I", [0]) * tests, array("d", [0]) * tests)

    def __len__(self) -> int:
        return len(self.scored)

    def count(self, index: int, score: float | None) -> None:
        if score is None:
            self.errors[index] += 1
        else:
            self.scored[index] += 1
            self.sums[index] += score


@dataclass(slots=True)
class Vector(Scores):
    """The run's own scores, and the test that each belongs to."""

    positions: "array[int]" = field(default_factory=lambda: array("I"))
    keys: "array[int]" = field(default_factory=lambda: array("q"))  # Test.key
    vars_keys: "array[int]" = field(default_factory=lambda: array("q"))  # Test.vars_key, or ANY_VARS if none were sent
    scorings: "array[int]" = field(default_factory=lambda: array("q"))  # equal where two tests are scored alike
    # From NO_VERDICT to MOST_PASS. A graded score does not say how many repeats passed.
    passing: "array[int]" = field(default_factory=lambda: array("B"))
    # The classes that a `label` metric read, packed by `evidence.storing`, with the tests' positions as ids.
    answers: "array[int]" = field(default_factory=lambda: array("B"))

    def to_bytes(self) -> bytes:
        named = {name: values for name, values in _named(self).items() if values or name != "answers"}
        return pack(named, version=VERSION)

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        arrays = unpack(stored, version=VERSION)
        arrays.setdefault("answers", array("B"))
        return _filled(cls, arrays)


@dataclass(slots=True)
class Readings:
    """One entry for each result that has the measure or the part. Latencies ascend."""

    tests: "array[int]" = field(default_factory=lambda: array("I"))
    values: "array[float]" = field(default_factory=lambda: array("d"))

    def by_test(self, tests: int) -> Scores:
        scores = Scores.zeros(tests)
        for index, value in zip(self.tests, self.values, strict=True):
            scores.scored[index] += 1
            scores.sums[index] += value
        return scores


@dataclass(slots=True)
class BreakdownScores:
    """What a delta is broken down by. A test has the index that it has in the `Vector`."""

    labels: list[Label] = field(default_factory=list)
    label_of: "array[int]" = field(default_factory=lambda: array("I"))
    rates: dict[str, Scores] = field(default_factory=dict)  # by metric
    values: dict[str, Scores] = field(default_factory=dict)  # only where they differ from the rates
    measures: dict[str, Readings] = field(default_factory=lambda: {name: Readings() for name in MEASURES})
    tools: dict[str, ToolCounts] | None = field(default=None, compare=False)  # None in runs of an earlier release
    parts: dict[str, Readings] = field(default_factory=dict)  # by `part_key`; those that are shares
    numbers: dict[str, Readings] = field(default_factory=dict)  # the other parts

    def to_bytes(self) -> bytes:
        arrays, metadata = {"label_of": self.label_of}, dict[str, Any](labels=self.labels)
        for group in (group for group in _GROUPS if getattr(self, group) is not None):
            metadata[group] = list(getattr(self, group))
            for name, columns in getattr(self, group).items():
                arrays |= _named(columns, f"{group}/{name}/")
        return pack(arrays, version=VERSION, metadata=metadata)

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        arrays = unpack(stored, version=VERSION)
        groups = {
            group: {name: _filled(shape, arrays, f"{group}/{name}/") for name in arrays.metadata[group]}
            for group, shape in _GROUPS.items()
            if group in arrays.metadata
        }
        return cls(list(map(tuple, arrays.metadata["labels"])), arrays["label_of"], **groups)


_GROUPS: dict[str, Any] = {"rates": Scores, "values": Scores, "measures": Readings, "tools": ToolCounts}
_GROUPS |= {"parts": Readings, "numbers": Readings}


OWN_NUMBER = "value"  # the part as which a report-only metric's one plain number is kept


def part_key(metric: str, part: str) -> str:
    return f"{metric}\n{part}"  # a metric's name holds no line break


def number_name(metric: str, part: str) -> str:
    """As people read a plain number's name."""
    return metric if part == OWN_NUMBER else f"{metric}: {part}"


def split_part_key(key: str) -> tuple[str, str]:
    metric, _, part = key.partition("\n")
    return metric, part


def pack_positions(positions: "array[int]") -> bytes:
    return pack({"positions": positions}, version=VERSION)


def unpack_positions(stored: bytes) -> "array[int]":
    return unpack(stored, version=VERSION)["positions"]


def _named(columns: Scores | Readings | ToolCounts, prefix: str = "") -> dict[str, "array[Any]"]:
    return {prefix + column.name: getattr(columns, column.name) for column in fields(columns)}


def _filled(shape: type[T], arrays: Arrays, prefix: str = "") -> T:
    return shape(**{column.name: arrays[prefix + column.name] for column in fields(shape)})
