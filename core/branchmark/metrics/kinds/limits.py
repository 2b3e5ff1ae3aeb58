"""Metrics that hold an answer to a budget."""

from collections.abc import Sequence
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from branchmark.formats import count, duration
from branchmark.metrics.base import OUTPUT, Case, Metric, MetricError, Need, Score


class Answered(Metric):
    """There is an answer, and it was not cut off.

    It says nothing of quality. Use it for tests with no right answer, and let a judge choose between two runs.
    """

    kind: ClassVar = "answered"
    title: ClassVar = "Answered"

    async def score(self, case: Case) -> Score:
        """An empty answer has failed before any metric sees it."""
        cut_off = case.reply.cut_off
        return Score.of(not cut_off, "The answer was cut off." if cut_off else "There is an answer.")


class Length(Metric):
    """The output's length is within limits."""

    kind: ClassVar = "length"
    title: ClassVar = "Length"
    argument: ClassVar = "at_most"
    at_least: int | None = Field(None, ge=0)
    """The shortest that passes."""
    at_most: int | None = Field(None, ge=0)
    """The longest that passes."""
    unit: Literal["characters", "words", "lines", "tokens"] = "characters"
    """Words are what spaces divide. Tokens are as the endpoint reports them."""

    @model_validator(mode="after")
    def _has_range(self) -> Self:
        if self.at_least is None and self.at_most is None:
            raise ValueError("give at_least, at_most or both")
        if self.at_most is not None and (self.at_least or 0) > self.at_most:
            raise ValueError("at_least is above at_most, so nothing could pass")
        return self

    @property
    def needs(self) -> Sequence[Need]:
        return (Need("tokens") if self.unit == "tokens" else OUTPUT,)

    async def score(self, case: Case) -> Score:
        output, size = case.reply.output.strip(), case.reply.output_tokens
        if self.unit != "tokens":
            size = len(
                output.split() if self.unit == "words" else output.splitlines() if self.unit == "lines" else output
            )
        if size is None:
            raise MetricError("The endpoint reported no token count.")
        passed = (self.at_least or 0) <= size and (self.at_most is None or size <= self.at_most)
        return Score.of(passed, f"It has {count(size, self.unit[:-1])}, and {self._range()} pass.")

    def _range(self) -> str:
        if self.at_most is None:
            return f"at least {self.at_least:,}"
        return f"{self.at_least:,} to {self.at_most:,}" if self.at_least else f"at most {self.at_most:,}"

    def summary(self) -> str:
        return f"The output has {self._range()} {self.unit}."


class Latency(Metric):
    """The answer came in time.

    Only the call that succeeded counts, not retries or waiting for a rate limit.
    """

    kind: ClassVar = "latency"
    title: ClassVar = "Latency"
    argument: ClassVar = "max_seconds"
    max_seconds: float = Field(gt=0, title="Seconds allowed")
    """The longest that passes."""
    first_token: bool = Field(False, title="To the first token")
    """Time the first token of a streamed answer, not its end."""

    @property
    def needs(self) -> Sequence[Need]:
        return (Need("first_token" if self.first_token else "latency"),)

    async def score(self, case: Case) -> Score:
        seconds = case.reply.first_token if self.first_token else case.reply.latency
        if seconds is None:
            raise MetricError(
                f"The output was not {'streamed' if self.first_token else 'timed'}, so it has no such time."
            )
        return Score.of(
            seconds <= self.max_seconds, f"It took {duration(seconds)}; the limit is {self.max_seconds:g} s."
        )

    def summary(self) -> str:
        return f"The {'first token' if self.first_token else 'answer'} comes within {self.max_seconds:g} s."


class Cost(Metric):
    """The answer cost no more than a limit.

    The endpoint must have prices, and report its tokens.
    """

    kind: ClassVar = "cost"
    title: ClassVar = "Cost"
    needs: ClassVar = (Need("cost"),)
    argument: ClassVar = "max_dollars"
    max_dollars: float = Field(ge=0, title="Dollars allowed")
    """The most that one test may cost, without its judges."""

    async def score(self, case: Case) -> Score:
        cost = case.reply.cost
        if cost is None:
            raise MetricError("The cost is unknown. Give the endpoint prices, and map its token counts.")
        passed, amount = round(cost, 12) <= self.max_dollars, f"{'at most ' * case.reply.cost_at_most}${cost:.3g}"
        if case.reply.cost_at_most and not passed:
            raise MetricError(f"It cost {amount}. Give the endpoint a price for cached input, to know how much.")
        return Score.of(passed, f"It cost {amount}; the limit is ${self.max_dollars:g}.")

    def summary(self) -> str:
        return f"A test costs at most ${self.max_dollars:g}."
