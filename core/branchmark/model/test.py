"""A test, and its identity."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydantic import JsonValue

from branchmark.model.base import Value, fingerprint
from branchmark.model.chat import AnyMessage
from branchmark.model.metric import MetricDef

TestType = Literal["single_turn", "multi_turn"]
TYPE_NAMES: dict[TestType, str] = {"single_turn": "Single-Turn", "multi_turn": "Multi-Turn"}


class Simulation(Value):
    """The brief of a model that plays the user."""

    goal: str
    instructions: str = ""
    restrictions: str = ""
    scenario: str = ""
    min_turns: int = 1
    max_turns: int = 10


class ExpectedCall(Value):
    name: str
    arguments: dict[str, JsonValue] = {}


@dataclass(slots=True)
class Test:
    """A dataclass with tuples, not a pydantic model: a million of them must fit in memory."""

    id: str = ""
    prompt: str = ""
    history: tuple[AnyMessage, ...] = ()  # given messages that precede the prompt of a single-turn test
    turns: tuple[str, ...] = ()  # the user's side of a scripted conversation
    simulation: Simulation | None = None
    expected: tuple[str, ...] = ()  # the answers that are right; any one will do
    context: tuple[str, ...] = ()  # reference passages, for a judge
    sources: tuple[str, ...] = ()  # what retrieval should find
    checks: tuple[MetricDef, ...] = ()  # the test's own metrics
    behavior: str | None = None
    category: str | None = None
    holdout: bool = False
    vars: dict[str, Any] = field(default_factory=dict)  # the file's other columns
    metadata: dict[str, Any] = field(default_factory=dict)  # never sent; only `triggers` is scored
    tool_results: dict[str, Any] = field(default_factory=dict)  # by tool; they come before the run's
    expected_calls: tuple[ExpectedCall, ...] | None = None  # empty where no call is expected
    per_repeat: tuple[dict[str, Any], ...] = ()  # of a log with repeats: each one's values of the columns that differ

    @property
    def type(self) -> TestType:
        return "multi_turn" if self.turns or self.simulation else "single_turn"

    @property
    def text(self) -> str:
        """What stands for the test in a list."""
        if self.simulation:
            return self.simulation.goal
        if not self.prompt and self.starts_midway:
            return next((each.content for each in reversed(self.history) if each.role == "user"), "")
        return self.prompt or "\n".join(self.turns) or "\n".join(f"{key}: {value}" for key, value in self.vars.items())

    @property
    def starts_midway(self) -> bool:
        """It has no prompt, as its history ends with a tool's result. The agent's next step is what it tests."""
        return not self.prompt and bool(self.history) and self.history[-1].role == "tool"

    def in_repeat(self, repeat: int) -> "Test":
        """With that repeat's own values among its variables."""
        return replace(self, vars=self.vars | self.per_repeat[repeat]) if repeat < len(self.per_repeat) else self

    @property
    def input_key(self) -> int:
        """Ids, hold-outs and samples hash this, so duplicates stay together."""
        own = (self.prompt, self.history, self.turns, self.simulation)
        return fingerprint(own if any(own) else self.vars)

    @property
    def key(self) -> int:
        """Two runs share a test when this is equal and, where both send variables, `vars_key` too.

        Variables count only where they reach the endpoint: otherwise a column of stored outputs or of timestamps
        would make every batch a different set of tests.
        """
        return self.key_with(self.input_key)

    def key_with(self, input_key: int) -> int:
        """`key`, for a caller that has hashed the input already."""
        triggers = self.metadata.get("triggers")
        if self.tool_results:
            input_key = fingerprint(input_key, self.tool_results)
        if self.expected_calls is not None:
            input_key = fingerprint(input_key, "expected_calls", self.expected_calls)
        return fingerprint(self.id, input_key, self.expected, self.context, self.sources, self.checks, triggers)

    @property
    def vars_key(self) -> int:
        return fingerprint(self.vars) if self.vars else 0

    @property
    def calls(self) -> int:
        """To the endpoint for one repeat, at most."""
        return self.simulation.max_turns if self.simulation else len(self.turns) or 1


class SavedColumns(Value):
    """What a test set remembers of the file that it was last imported from."""

    header: list[str] = []
    mapping: dict[str, str] = {}
    """The column that a person chose for a field. An empty one gives it none."""
