"""The metric kind that calls a team's own function."""

import asyncio
import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from branchmark.metrics.base import (
    CONTEXT,
    EXPECTED,
    OUTPUT,
    PROMPT,
    Case,
    Metric,
    MetricError,
    Need,
    Score,
    ScoringContext,
    Share,
    answers,
)
from branchmark.metrics.call_matching import STEPS_OR_VARIABLE, TOOL_CALLS, calls_of, reported
from branchmark.metrics.installed import installed_metrics, load_installed
from branchmark.metrics.libraries import adapter_for
from branchmark.metrics.returned import read_returned
from branchmark.metrics.threads import in_own_thread
from branchmark.model.base import Name
from branchmark.model.captured.effects import effects_of
from branchmark.model.chat import Message
from branchmark.model.endpoint import EndpointRef
from branchmark.model.test import Test

if TYPE_CHECKING:
    from branchmark.metrics.libraries.adapter import Adapter

ARGUMENTS: dict[str, Callable[[Case], object]] = {
    "output": lambda case: case.reply.output,
    "expected": lambda case: next(iter(answers(case.test)), None),
    "prompt": lambda case: case.test.text,
    "context": lambda case: list(case.reply.context or case.test.context),
    "tool_calls": lambda case: calls_of(case.reply),
    "transcript": lambda case: case.reply.transcript or _one_turn(case),
    "vars": lambda case: case.test.vars,
    "test": lambda case: case.test,
    "reply": lambda case: case.reply,
}
# A test's variable of the same name comes before these.
UNLESS_VARIABLE: dict[str, Callable[[Case], object]] = {
    "steps": lambda case: reported(case.reply).steps,
    "expected_calls": lambda case: _expected_calls(case.test),
}
# The fields that come from the function, where the others are the user's choice.
FACTS = frozenset(
    {"source_hash", "values_hash", "reads_reply", "calls_model"}
    | {"needs_expected", "needs_calls", "needs_steps", "needs_of_test"}
)


class Python(Metric):
    """Your own function decides.

    Name it as `FILE.py:FUNCTION` on the command line or in `eval.yaml`, hand it to the Python API, or install it under
    the entry point group `branchmark.metrics`. It returns True or False, a value from 0 to 1, or several by name,
    alone or with a reason. A DeepEval or Ragas metric object can stand in its place.
    """

    kind: ClassVar = "python"
    title: ClassVar = "Python function"
    slow: ClassVar = True
    graded: ClassVar = True
    argument: ClassVar = "entry_point"
    entry_point: Name | None = Field(None, title="Installed function")
    """Its name in the entry point group."""
    threshold: Share = 0.5
    """The lowest value that passes, where it returns a number."""
    lower_is_better: bool = False
    """It returns 0 or False for the best answer, and the threshold is the highest value that passes."""
    function: SkipJsonSchema[str | None] = None  # FILE.py:FUNCTION, which no form offers and nothing here loads
    source_hash: SkipJsonSchema[str | None] = None
    values_hash: SkipJsonSchema[str | None] = None
    needs_expected: SkipJsonSchema[bool] = False
    needs_calls: SkipJsonSchema[bool] = False
    needs_steps: SkipJsonSchema[bool] = False
    reads_reply: SkipJsonSchema[bool] = False  # or its steps, which hold times, tokens and costs
    needs_of_test: SkipJsonSchema[list[str]] = []  # `context`, `expected_calls`, or the names of variables
    calls_model: SkipJsonSchema[bool] = False  # a library's metric, with a model of its own

    @model_validator(mode="after")
    def _has_function(self) -> Self:
        if self.entry_point and self.function:
            raise ValueError("give entry_point or function, not both")
        if self.function and not self.source_hash:
            raise ValueError("function: write it as FILE.py:FUNCTION, and list it among the run's own metrics")
        if not (self.entry_point or self.source_hash):
            raise ValueError("entry_point: name an installed function")
        return self

    @property
    def needs(self) -> Sequence[Need]:
        expected = EXPECTED if self.needs_expected else Need("expected")
        of_reply = (
            [TOOL_CALLS] * self.needs_calls
            + [STEPS_OR_VARIABLE] * self.needs_steps
            + [Need("reply")] * self.reads_reply
        )
        return [OUTPUT, PROMPT, CONTEXT, expected, *of_reply, *map(_need_of_test, self.needs_of_test)]

    def pinned(self) -> Self:
        if self.source_hash and self.entry_point not in installed_metrics():  # only the caller's machine may have it
            return self
        return self.model_copy(update=_installed(self.entry_point)[1]) if self.entry_point else self

    def identity(self, helpers: Mapping[str, EndpointRef]) -> object:
        direction = ["lower is better"] * self.lower_is_better
        return self.source_hash or self.entry_point, self.values_hash, self.threshold, *direction

    def summary(self) -> str:
        if self.entry_point:
            return f"The installed function {self.entry_point} decides."
        return f"{self.function or 'A function'} decides."

    def _function(self, context: ScoringContext) -> Callable[..., Any] | None:
        return _installed(self.entry_point)[0] if self.entry_point else context.function

    def identity_for(self, test: Test, context: ScoringContext) -> object:
        if not test.vars or (fn := self._function(context)) is None:
            return None
        read = set(adapter.variables()) if (adapter := adapter_for(fn)) else _variables_of(fn)
        return {key: test.vars[key] for key in read & test.vars.keys()}

    async def score(self, case: Case) -> Score:
        if (fn := self._function(case.context)) is None:
            raise MetricError("It is a function in a Python program. Run this from that program.")
        try:
            return await (self._score_with(adapter, case) if (adapter := adapter_for(fn)) else self._call(fn, case))
        except (Exception, KeyboardInterrupt, GeneratorExit):
            raise
        except BaseException as error:  # of `sys.exit`, `pytest.fail` or a cancelled task, which would end the run
            if (task := asyncio.current_task()) and task.cancelling():  # the run is stopping
                raise asyncio.CancelledError from error
            raise MetricError(f"It raised {type(error).__name__}: {error}") from None

    async def _call(self, fn: Callable[..., Any], case: Case) -> Score:
        leading, named = _arguments(fn, case)
        call = partial(fn, *leading, **named)
        returned = call() if inspect.iscoroutinefunction(fn) else await in_own_thread(call)
        returned = await returned if inspect.isawaitable(returned) else returned
        return read_returned(returned, self._grade, bounded=case.context.decides or self.lower_is_better)

    async def _score_with(self, adapter: "Adapter", case: Case) -> Score:
        """The library's own verdict stands, unless the user gave another threshold or direction."""
        reading, own = await adapter.scored(case), adapter.options()
        score = self._grade(reading.value or 0.0)
        score.reason = reading.reason
        if reading.passed is not None and all(getattr(self, name, value) == value for name, value in own.items()):
            if reading.passed != score.passed:  # a custom metric may show its direction only by its verdicts
                score.value = 1 - (score.value or 0)
            score.passed = reading.passed
        return score

    def _grade(self, value: bool | float) -> Score:
        if isinstance(value, bool):
            return Score.of(value != self.lower_is_better, "")
        if self.lower_is_better:
            return Score(value <= self.threshold, 1 - value)
        return Score(value >= self.threshold, value)


def facts_of(fn: Callable[..., Any]) -> dict[str, Any]:
    """What a definition records of its function."""
    from branchmark.endpoints.function import describe_function

    if adapter := adapter_for(fn):
        return adapter.facts()
    required = {given.name for given in _parameters(fn) if given.default is given.empty}
    names = {given.name for given in _parameters(fn)}
    needs = {"needs_expected": "expected" in required, "needs_calls": "tool_calls" in names}
    if names & {"reply", "steps"}:
        needs["reads_reply"] = True
    if "steps" in names:
        needs["needs_steps"] = True
    return describe_function(fn).model_dump(exclude={"name", "file"}) | needs


def _need_of_test(name: str) -> Need:
    if name == "context":
        return Need("reference context", lambda test: None if test.context else "a context")
    if name == "expected_calls":
        return Need(name, lambda test: "expected calls" if test.expected_calls is None else None)
    return Need("vars", lambda test: None if name in test.vars else f"the variable {name!r}")


def _one_turn(case: Case) -> list[Message]:
    asked = [] if case.test.starts_midway else [Message("user", case.test.text)]
    return [*case.test.history, *asked, case.reply.message]


def _expected_calls(test: Test) -> list[dict[str, Any]] | None:
    return None if test.expected_calls is None else [call.model_dump() for call in test.expected_calls]


def _variables_of(fn: Callable[..., Any]) -> set[str]:
    """The variables that the function reads: its parameters and, if it takes `vars` or `test`, its string constants."""
    names = [given.name for given in _parameters(fn)]
    own = set(names if "output" in names else names[1:]) - ARGUMENTS.keys()
    if {"vars", "test"}.isdisjoint(names):
        return own
    inner = inspect.unwrap(fn.func if isinstance(fn, partial) else fn)
    code = getattr(inner if inspect.isroutine(inner) else type(inner).__call__, "__code__", None)
    return own | effects_of(code).texts if code else own


@lru_cache(maxsize=256)
def _installed(entry_point: str) -> tuple[Callable[..., Any], dict[str, Any]]:
    fn = load_installed(entry_point)
    return fn, facts_of(fn)


def _parameters(fn: Callable[..., Any]) -> list[inspect.Parameter]:
    """Reading a signature takes longer than most metrics do. An object that is called may have no hash."""
    return (_read_parameters if inspect.isfunction(fn) else _read_parameters.__wrapped__)(fn)


@lru_cache(maxsize=32)
def _read_parameters(fn: Callable[..., Any]) -> list[inspect.Parameter]:
    return list(inspect.signature(fn).parameters.values())


def _arguments(fn: Callable[..., Any], case: Case) -> tuple[list[object], dict[str, object]]:
    """Parameters are filled by name. A first parameter with an unknown name gets the output."""
    leading: list[object] = []
    named: dict[str, object] = {}
    parameters = _parameters(fn)
    for index, given in enumerate(parameters):
        if given.kind in (given.VAR_POSITIONAL, given.VAR_KEYWORD):
            continue
        if given.name in ARGUMENTS:
            value = ARGUMENTS[given.name](case)
        elif given.name in UNLESS_VARIABLE and given.name not in case.test.vars:
            value = UNLESS_VARIABLE[given.name](case)
        elif index == 0 and all(other.name != "output" for other in parameters):
            value = case.reply.output
        elif given.name in case.test.vars:
            value = case.test.vars[given.name]
        elif given.default is given.empty:
            offered = [*ARGUMENTS, *UNLESS_VARIABLE]
            raise MetricError(f"Its parameter {given.name!r} is no variable of this test, nor one of {offered}.")
        else:
            continue
        if given.kind is given.POSITIONAL_ONLY:
            leading.append(value)
        else:
            named[given.name] = value
    return leading, named
