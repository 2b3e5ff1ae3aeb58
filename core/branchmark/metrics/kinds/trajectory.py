"""Metrics of the way that an agent took to its answer."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Annotated, Any, ClassVar, Literal

import orjson
from pydantic import BeforeValidator, Field

from branchmark.endpoints.tool_failures import failure_in
from branchmark.formats import count, shorten
from branchmark.metrics.base import Case, Metric, MetricError, Need, Score, Text, quoted
from branchmark.metrics.call_matching import (
    STEPS,
    TOOL_CALLS,
    Fits,
    argument_difference,
    calls_of,
    matched_in_any_order,
    matched_in_order,
    reported,
    require_all_calls,
)
from branchmark.model.chat import NO_RESULTS, Step, ToolCall
from branchmark.model.test import ExpectedCall, Test

_COUNTED = {"steps": (None, "step"), "model_calls": ("model", "model call"), "tool_calls": ("tool", "tool call")}


def _missing_calls(test: Test) -> str | None:
    if test.expected_calls is not None:
        return None
    if "expected_calls" in test.vars:
        return (
            "expected calls, and `expected_calls` is only a variable here (import the file again, as a list of calls)"
        )
    return "expected calls"


def _names(given: Any) -> Any:
    """Tools' names hold no commas or spaces, so `a, b` is two of them."""
    texts = [given] if isinstance(given, str) else given
    if not (isinstance(texts, list) and all(isinstance(text, str) for text in texts)):
        return given
    return [name.strip() for text in texts for name in re.split(r"[,;]", text) if name.strip()]


Tools = Annotated[list[Text], BeforeValidator(_names)]


def _is_among(tool: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(tool.casefold(), pattern.casefold()) for pattern in patterns)


class Trajectory(Metric):
    """The tool calls are the test's expected calls.

    Its value is the share of them that were matched. An empty list expects no call at all.
    """

    kind: ClassVar = "trajectory"
    title: ClassVar = "Trajectory"
    needs: ClassVar = (TOOL_CALLS, Need("expected_calls", _missing_calls))
    graded: ClassVar = True
    argument: ClassVar = "order"
    order: Literal["in_order", "any_order", "exact"] = "in_order"
    """`in_order` and `any_order` allow other calls besides. `exact` wants these calls, in order, and no others."""
    arguments: Literal["given", "exact", "ignore"] = "given"
    """A call must have the arguments that the test gives; those and no others; or any."""
    ignore: Tools = Field([], title="Tools to ignore")
    """Calls of these are left out on both sides. `*` stands for any text, as in `get_*`."""

    async def score(self, case: Case) -> Score:
        wanted = [call for call in case.test.expected_calls or () if not _is_among(call.name, self.ignore)]
        calls = [call for call in case.reply.tool_calls if not _is_among(call.name, self.ignore)]
        made = f"It called {shorten(' → '.join(call.name for call in calls), 400) if calls else 'no tool'}."
        if not wanted:
            if not calls:
                require_all_calls(case.reply)
            return Score.of(not calls, f"No call is expected. {made}")
        fits = [[want.name == call.name and not self._difference(want, call) for call in calls] for want in wanted]
        matched = (matched_in_any_order if self.order == "any_order" else matched_in_order)(fits)
        needed = max(len(wanted), len(calls)) if self.order == "exact" else len(wanted)
        if len(matched) < needed or self.order == "exact":  # a further call could change the verdict
            require_all_calls(case.reply)
        if len(matched) == needed:
            return Score(True, 1.0, made)
        return Score(False, len(matched) / needed, f"{self._first_fault(wanted, calls, fits, matched)}. {made}")

    def _difference(self, want: ExpectedCall, call: ToolCall) -> str | None:
        if self.arguments == "ignore":
            return None
        return argument_difference(want.arguments, call.arguments, self.arguments == "exact")

    def _first_fault(
        self, wanted: list[ExpectedCall], calls: list[ToolCall], fits: Fits, matched: Mapping[int, int]
    ) -> str:
        spare = sorted(set(range(len(calls))) - set(matched.values()))
        if len(matched) == len(wanted):
            return f"Call {spare[0] + 1}, {quoted(calls[spare[0]].name)}, is not expected"
        index = min(set(range(len(wanted))) - matched.keys())
        want = wanted[index]
        which = f"Expected call {index + 1} of {len(wanted)}, {quoted(want.name)},"
        if misplaced := [at for at in spare if fits[index][at]]:
            before = [other for other, at in matched.items() if other < index and at > misplaced[0]]
            after = [other for other, at in matched.items() if other > index and at < misplaced[0]]
            side, other = ("before", max(before)) if before else ("after", min(after))
            return f"{which} came {side} {quoted(wanted[other].name)}"
        if namesake := next((calls[at] for at in spare if calls[at].name == want.name), None):
            return f"{which} was made, but {self._difference(want, namesake)}"
        return f"{which} was not made"

    def summary(self) -> str:
        how = {"in_order": "in their order", "any_order": "in any order", "exact": "in their order, and no others"}
        return f"The expected calls are made, {how[self.order]}."


class ForbiddenTools(Metric):
    """None of certain tools is called."""

    kind: ClassVar = "forbidden_tools"
    title: ClassVar = "Forbidden tools"
    needs: ClassVar = (TOOL_CALLS,)
    argument: ClassVar = "tools"
    tools: Tools = Field(min_length=1)
    """Their names, in any letter case. `*` stands for any text, as in `delete_*`."""

    async def score(self, case: Case) -> Score:
        called = dict.fromkeys(call.name for call in case.reply.tool_calls)
        found = [name for name in called if _is_among(name, self.tools)]
        if not found:
            require_all_calls(case.reply)
        return Score.of(not found, f"It called {quoted(*found) if found else 'none of them'}.")

    def summary(self) -> str:
        return f"There is no call of {quoted(*self.tools)}."


class StepLimit(Metric):
    """The answer took no more than a number of steps."""

    kind: ClassVar = "step_limit"
    title: ClassVar = "Step limit"
    argument: ClassVar = "at_most"
    at_most: int = Field(ge=0)
    """The most that pass."""
    of: Literal["steps", "model_calls", "tool_calls"] = Field("steps", title="What is counted")
    """Steps of every kind, or only one kind."""

    @property
    def needs(self) -> Sequence[Need]:
        return (TOOL_CALLS if self.of == "tool_calls" else STEPS,)

    async def score(self, case: Case) -> Score:
        kind, noun = _COUNTED[self.of]
        reply = reported(case.reply)
        taken = len(reply.tool_calls) if kind == "tool" else sum(kind in (None, step.kind) for step in reply.steps)
        return Score.of(taken <= self.at_most, f"It took {count(taken, noun)}; the limit is {self.at_most:,}.")

    def summary(self) -> str:
        return f"An answer takes at most {count(self.at_most, _COUNTED[self.of][1])}."


class RepeatedCalls(Metric):
    """No tool is called again with the same arguments."""

    kind: ClassVar = "repeated_calls"
    title: ClassVar = "Repeated calls"
    needs: ClassVar = (TOOL_CALLS,)
    argument: ClassVar = "allowed"
    allowed: int = Field(0, ge=0, title="Repeats allowed")
    """How many calls may repeat an earlier one."""
    ignore: Tools = Field([], title="Tools to ignore")
    """Such as one that is polled. `*` stands for any text."""

    async def score(self, case: Case) -> Score:
        times = Counter(
            (call.name, orjson.dumps(call.arguments or {}, default=str, option=orjson.OPT_SORT_KEYS).decode())
            for call in calls_of(case.reply)
            if not _is_among(call.name, self.ignore)
        )
        if not (repeated := times.total() - len(times)):
            return Score.of(True, "No call was repeated.")
        [((tool, arguments), most)] = times.most_common(1)
        return Score.of(
            repeated <= self.allowed,
            f"{count(repeated, 'repeated call')}, with {self.allowed:,} allowed. "
            f"It called {quoted(tool)} {most:,} times with {shorten(arguments, 100)}.",
        )

    def summary(self) -> str:
        return f"There are at most {count(self.allowed, 'repeated call')}." if self.allowed else super().summary()


class ToolErrors(Metric):
    """No tool call ends in an error."""

    kind: ClassVar = "tool_errors"
    title: ClassVar = "Tool errors"
    needs: ClassVar = (STEPS,)
    argument: ClassVar = "allowed"
    allowed: int = Field(0, ge=0, title="Errors allowed")
    """How many calls may fail."""
    read_results: bool = Field(True, title="Look in the results")
    """Also count a result that opens like `Error:`, or is JSON with `error`, `errors` or a false `success` or `ok`."""

    async def score(self, case: Case) -> Score:
        if NO_RESULTS in case.reply.unmatched or (case.reply.tool_calls and not case.reply.recorded_steps):
            raise MetricError("The reply holds tool calls, but not what came of them.")
        tools = (step for step in reported(case.reply).steps if step.kind == "tool")
        failed = [(step.name or "", error) for step in tools if (error := self._error(step))]
        if not failed:
            return Score.of(True, "No tool call failed.")
        return Score.of(
            len(failed) <= self.allowed,
            f"{count(len(failed), 'tool error')}, with {self.allowed:,} allowed. "
            f"The first is of {quoted(failed[0][0])}: {shorten(failed[0][1], 200)}",
        )

    def _error(self, step: Step) -> str | None:
        return step.error or (failure_in(step.output) if self.read_results else None)

    def summary(self) -> str:
        return f"There are at most {count(self.allowed, 'tool error')}." if self.allowed else super().summary()
