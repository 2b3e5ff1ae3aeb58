"""Metrics of structured answers: JSON, and tool calls."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Annotated, Any, ClassVar, Literal, Self

import orjson
from pydantic import BeforeValidator, Field, JsonValue, field_validator

from branchmark.endpoints.replies import as_json
from branchmark.errors import BadInput
from branchmark.formats import shorten
from branchmark.metrics.base import (
    EXPECTED,
    Case,
    Metric,
    MetricError,
    Need,
    Score,
    Text,
    answers,
    quoted,
)
from branchmark.metrics.call_matching import TOOL_CALLS, argument_difference, calls_of
from branchmark.metrics.embedded import STRICT, embedded_json, unfenced
from branchmark.metrics.threads import time_limited
from branchmark.model.endpoint import EndpointRef
from branchmark.model.test import Test

SCHEMA_SECONDS = 5.0
_LIST = re.compile(r"^\[|[,;→\n]|->")
_USE_TRAJECTORY = "For several calls, use the metric trajectory with a column `expected_calls`"


def _parsed(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    try:
        return orjson.loads(given)
    except orjson.JSONDecodeError as error:
        raise ValueError(f"not valid JSON: {error}") from None


Checker = Callable[[Any], str | None]  # says what is wrong with a value
JsonObject = Annotated[dict[str, JsonValue], BeforeValidator(_parsed)]


class ValidJson(Metric):
    """The output is JSON."""

    kind: ClassVar = "valid_json"
    title: ClassVar = "Valid JSON"
    where: Literal["whole", "fenced", "anywhere", "object"] = "whole"
    """The whole output; the same, with a Markdown code fence allowed around it; an object or array anywhere; or an
    object anywhere, even in an array."""
    negate: bool = False
    """Pass where it is not."""

    async def score(self, case: Case) -> Score:
        problem = await self._problem(case.reply.output)
        return Score.of((problem is None) != self.negate, problem or "It is valid.")

    async def _problem(self, output: str) -> str | None:
        return self._check_json(output, lambda value: None)

    def _check_json(self, output: str, check: Checker) -> str | None:
        if self.where in ("anywhere", "object"):
            arrays = self.where == "anywhere"
            problem: str | None = f"It holds no JSON object{' or array' * arrays}."
            for found in embedded_json(output, arrays=arrays):
                if (problem := check(found.value)) is None:
                    break
            return problem
        try:
            value = STRICT.decode(unfenced(output) if self.where == "fenced" else output)
        except ValueError as error:
            fenced = self.where == "whole" and unfenced(output) != output
            return "It is inside a code fence." if fenced else f"It is not JSON: {error}."
        except RecursionError:
            raise MetricError("The output is nested too deeply to read.") from None
        return check(value)

    def summary(self) -> str:
        verb = ("holds", "holds no") if self.where in ("anywhere", "object") else ("is", "is not")
        return f"The output {verb[self.negate]} JSON."


class JsonSchema(ValidJson):
    """The output is JSON that meets a JSON Schema.

    Draft 2020-12, unless the schema names another. References must stay inside it. The standard's formats, such as
    `email` and `date-time`, are checked.
    """

    kind: ClassVar = "json_schema"
    title: ClassVar = "JSON Schema"
    argument: ClassVar = "json_schema"
    reads_json: ClassVar = True
    json_schema: JsonObject = Field(title="Schema")
    """The schema itself."""

    @field_validator("json_schema")
    @classmethod
    def _compiles(cls, schema: dict[str, JsonValue]) -> dict[str, JsonValue]:
        from branchmark.metrics.schemas import compile_schema

        compile_schema(schema)
        return schema

    @cached_property
    def _check(self) -> Callable[[str, float], str | None]:
        from branchmark.metrics.schemas import compile_schema, violation, with_deadline

        check_value = partial(violation, compile_schema(self.json_schema))
        return partial(with_deadline, lambda output: self._check_json(output, check_value))

    async def _problem(self, output: str) -> str | None:
        return await time_limited(self._check, output, SCHEMA_SECONDS)

    def summary(self) -> str:
        if self.json_schema.keys() == {"const"} and self.where == "whole":
            return f"{super().summary().removesuffix('.')} equal to {shorten(as_json(self.json_schema['const']), 60)}."
        return super().summary().removesuffix(".") + " that meets a schema."


class ToolCalled(Metric):
    """The model called a tool, with certain arguments.

    Without a tool's name, each test's expected answer says which: a name, or `{"name": …, "arguments": {…}}`. For
    several calls, use `trajectory`.
    """

    kind: ClassVar = "tool_call"
    version: ClassVar = 2
    title: ClassVar = "Tool called"
    argument: ClassVar = "tool"
    tool: Text | None = None
    """The tool's name."""
    arguments: JsonObject = {}
    """Arguments that the call must have, with their values."""
    exact: bool = False
    """Allow no other arguments."""
    negate: bool = False
    """Pass where there is no such call."""
    any_of: bool = Field(False, title="Any one of several")
    """Where a test has several expected answers, a call of any one will do. Otherwise such a test is refused."""

    @property
    def needs(self) -> Sequence[Need]:
        return [TOOL_CALLS] if self.tool else [TOOL_CALLS, EXPECTED, Need("expected", self._several, refuses_run=True)]

    def _several(self, test: Test) -> str | None:
        """A list reads like a sequence, and one call would pass it."""
        expected = answers(test)
        if any(not answer.startswith("{") and _LIST.search(answer) for answer in expected):
            return f"the expected answer of test {test.id} reads as a list, and not as one call. {_USE_TRAJECTORY}."
        if len(expected) > 1 and not (self.any_of or self.negate):
            return (
                f"test {test.id} lists {len(expected)} calls, of which any one would pass. {_USE_TRAJECTORY}. "
                "If any one is enough, set any_of."
            )
        return None

    def pinned(self) -> Self:
        if self.tool and _LIST.search(self.tool):
            raise BadInput(f"tool_call takes one tool, not {quoted(self.tool)}. {_USE_TRAJECTORY}, or forbidden_tools.")
        return self

    def identity(self, helpers: Mapping[str, EndpointRef]) -> object:
        return self.model_dump(mode="json", exclude_defaults=True, exclude={"any_of"})

    async def score(self, case: Case) -> Score:
        calls = calls_of(case.reply) if self.negate else case.reply.tool_calls
        wanted = (
            [(self.tool, self.arguments)] if self.tool else [*map(self._wanted, filter(str.strip, case.test.expected))]
        )
        reason = f"It called {quoted(*[call.name for call in calls])}." if calls else "It called no tool."
        for tool, arguments in wanted:
            for call in calls:
                if call.name != tool:
                    continue
                if (difference := argument_difference(arguments, call.arguments, self.exact)) is None:
                    return Score.of(not self.negate, f"It called {quoted(tool)}.")
                reason = f"It called {quoted(tool)}, but {difference}."
        return Score.of(self.negate, reason)

    def _wanted(self, expected: str) -> tuple[str, dict[str, JsonValue]]:
        if not expected.lstrip().startswith("{"):
            return expected.strip(), self.arguments
        try:
            call = _parsed(expected)
            call = call.get("function", call)
            return call["name"], self.arguments | _parsed(call.get("arguments") or call.get("input") or {})
        except (ValueError, KeyError, TypeError, AttributeError):
            raise MetricError('The expected answer is not like {"name": "search", "arguments": {"q": 1}}.') from None

    def summary(self) -> str:
        arguments = f" with {shorten(as_json(self.arguments), 60)}" if self.arguments else ""
        tool = quoted(self.tool) if self.tool else "the expected tool"
        return f"The model {'does not call' if self.negate else 'calls'} {tool}{arguments}."
