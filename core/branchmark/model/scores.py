"""What a run keeps of each selection test, in arrays, so that comparing two runs reads no results."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import orjson

ANY_VARS = -1
OWN_CHECKS = ""  # each has a name of its own, so together they count as one metric
MEASURES = ("latency", "cost", "output_tokens")
NO_VERDICT, NONE_PASS, FEW_PASS, HALF_PASS, MOST_PASS = range(5)  # of a test's repeats

Label = tuple[str | None, str | None]  # behavior and category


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
    """The run's own scores, and which test each is of."""

    positions: "array[int]" = field(default_factory=lambda: array("I"))
    keys: "array[int]" = field(default_factory=lambda: array("q"))  # Test.key
    vars_keys: "array[int]" = field(default_factory=lambda: array("q"))  # Test.vars_key, or ANY_VARS if none were sent
    scorings: "array[int]" = field(default_factory=lambda: array("q"))  # equal where two tests are scored alike
    passing: "array[int]" = field(
        default_factory=lambda: array("B")
    )  # from NO_VERDICT to MOST_PASS, which a graded score does not tell

    def to_bytes(self) -> bytes:
        return b"".join(_columns(self))

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        vector = cls()
        columns = _columns(vector)
        _fill(columns, [len(stored) // sum(column.itemsize for column in columns)] * len(columns), memoryview(stored))
        return vector


@dataclass(slots=True)
class Readings:
    """One entry for each result that has the measure. Latencies ascend."""

    tests: "array[int]" = field(default_factory=lambda: array("I"))
    values: "array[float]" = field(default_factory=lambda: array("d"))


@dataclass(slots=True)
class Parts:
    """What a delta is broken down by. A test has the index that it has in the `Vector`."""

    labels: list[Label] = field(default_factory=list)
    label_of: "array[int]" = field(default_factory=lambda: array("I"))
    rates: dict[str, Scores] = field(default_factory=dict)  # by metric
    values: dict[str, Scores] = field(default_factory=dict)  # only where they differ from the rates
    measures: dict[str, Readings] = field(default_factory=lambda: {name: Readings() for name in MEASURES})

    def to_bytes(self) -> bytes:
        columns = list(self._columns())
        head = self.labels, list(self.rates), list(self.values), list(map(len, columns))
        return b"".join([orjson.dumps(head), b"\n", *columns])

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        end = stored.index(b"\n")
        labels, rates, values, sizes = orjson.loads(stored[:end])
        parts = cls([(behavior, category) for behavior, category in labels])
        parts.rates, parts.values = ({name: Scores() for name in names} for names in (rates, values))
        _fill(list(parts._columns()), sizes, memoryview(stored)[end + 1 :])
        return parts

    def _columns(self) -> Iterator["array[Any]"]:
        yield self.label_of
        for part in (*self.rates.values(), *self.values.values(), *self.measures.values()):
            yield from _columns(part)


def _columns(part: Any) -> list["array[Any]"]:
    return [getattr(part, name) for name in part.__dataclass_fields__]


def _fill(columns: list["array[Any]"], sizes: list[int], stored: memoryview) -> None:
    end = 0
    for column, size in zip(columns, sizes, strict=True):
        column.frombytes(stored[end : (end := end + size * column.itemsize)])
