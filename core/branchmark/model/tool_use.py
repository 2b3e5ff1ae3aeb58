"""What a run keeps of its calls to one tool."""

from array import array
from dataclasses import dataclass, field, fields

from branchmark.model.base import Value


class ToolUse(Value):
    calls: int = 0
    errors: int = 0
    per_result: float = 0
    """The mean number of calls, which does not grow with tests or repeats."""
    seconds: float | None = None
    """The total of the calls whose time is known."""
    latency: float | None = None
    """Their mean."""


@dataclass(slots=True)
class ToolCounts:
    """Entries for the tests that called the tool. A test has its index in the `Vector`, and may have several."""

    tests: "array[int]" = field(default_factory=lambda: array("I"))
    calls: "array[int]" = field(default_factory=lambda: array("I"))
    errors: "array[int]" = field(default_factory=lambda: array("I"))
    timed: "array[int]" = field(default_factory=lambda: array("I"))  # calls whose time is known
    seconds: "array[float]" = field(default_factory=lambda: array("d"))

    def count(self, test: int, failed: bool, latency: float | None) -> None:
        if not self.tests or self.tests[-1] != test:
            self.tests.append(test)
            for column in (self.calls, self.errors, self.timed, self.seconds):
                column.append(0)
        self.calls[-1] += 1
        self.errors[-1] += failed
        self.timed[-1] += latency is not None
        self.seconds[-1] += latency or 0

    def extend(self, other: "ToolCounts") -> None:
        for column in fields(self):
            getattr(self, column.name).extend(getattr(other, column.name))
