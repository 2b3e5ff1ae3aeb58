"""A DeepEval metric, for one answer or for a conversation."""

import copy
import inspect
from collections.abc import Collection
from contextlib import suppress
from enum import Enum
from importlib import import_module
from typing import Any, ClassVar

from branchmark.errors import BadInput
from branchmark.metrics.base import Case, MetricError, Score
from branchmark.metrics.libraries.adapter import (
    Adapter,
    arguments_of,
    as_share,
    expected_of,
    on_their_loop,
    question_of,
    tools_of,
    turns_of,
)
from branchmark.metrics.threads import in_own_thread
from branchmark.model.chat import Reply, Step

# What each field of a test case needs of a test or its reply.
_NEEDS = {
    "expected_output": "expected",
    "expected_outcome": "expected",
    "context": "context",
    "expected_tools": "expected_calls",
    "tools_called": "tool_calls",
}
_VARIABLES = ("chatbot_role", "scenario", "user_description")


class DeepEval(Adapter):
    library: ClassVar = "deepeval"

    @property
    def name(self) -> str:
        return str(getattr(self.metric, "name", None) or type(self.metric).__name__)

    def options(self) -> dict[str, Any]:
        kind = type(self.metric).__name__
        if getattr(self.metric, "requires_trace", False) and kind != "TaskCompletionMetric":  # it can do without
            raise BadInput(f"{kind} reads a trace of DeepEval's own, which a run does not have.")
        if self.metric.threshold is None:
            return {"report_only": True}
        return {"threshold": self.metric.threshold, "lower_is_better": self._passes(0) and self._passes(1) is False}

    def needs(self) -> Collection[str]:
        fields = self._required()
        role = ["chatbot_role"] if getattr(self.metric, "_requires_chatbot_role", False) else []
        return {*(_NEEDS[name] for name in fields & _NEEDS.keys()), *(fields & set(_VARIABLES)), *role}

    def variables(self) -> Collection[str]:
        return _VARIABLES if self._is_conversational() else ()

    async def read(self, case: Case) -> Score:
        metric, test_case = _copied(self.metric, {}), self._test_case(case)
        try:
            await _measure(metric, test_case)
        finally:
            tokens: dict[str, Any] = {name: getattr(metric, name, None) for name in ("input_tokens", "output_tokens")}
            case.add_usage(Reply("", cost=getattr(metric, "evaluation_cost", None) or None, **tokens))
        if metric.error or metric.skipped:
            raise MetricError(str(metric.error or "It skipped this test."))
        value, passed = as_share(metric.score), metric.is_successful()
        return Score(None if passed is None else bool(passed), value, str(metric.reason or ""))

    def _passes(self, score: float) -> bool | None:
        """Toxicity, bias and hallucination pass below their threshold in some releases, and above it in others."""
        metric = copy.copy(self.metric)
        metric.score, metric.threshold, metric.error = score, 0.5, None
        with suppress(AttributeError, TypeError):  # a custom metric may only repeat what `measure` concluded
            return bool(metric.is_successful())
        return False

    def _required(self) -> set[str]:
        """DeepEval states these in no public way. Where they are not found, its own check gives the error."""
        lists = (
            getattr(self.metric, name, None)
            for name in ("evaluation_params", "_required_params", "_required_test_case_params")
        )
        return {field.value for found in lists if isinstance(found, list) for field in found}

    def _is_conversational(self) -> bool:
        return isinstance(self.metric, import_module("deepeval.metrics").BaseConversationalMetric)

    def _test_case(self, case: Case) -> Any:
        cases, test, required = import_module("deepeval.test_case"), case.test, self._required()
        retrieved = self.retrieved(case, required="retrieval_context" in required)

        def calls(steps: list[Step]) -> list[Any]:
            return [
                cases.ToolCall(
                    name=step.name or "", input_parameters=arguments_of(step), output=step.error or step.output
                )
                for step in steps
            ]

        if self._is_conversational():
            said = turns_of(case, needs_tools="tools_called" in required)
            turns = [
                cases.Turn(role=each.role, content=each.content, tools_called=calls(each.tools) or None)
                for each in said
            ]
            turns[-1].retrieval_context = retrieved
            simulated = {"scenario": test.simulation.scenario or test.simulation.goal} if test.simulation else {}
            given = simulated | {name: str(test.vars[name]) for name in _VARIABLES if name in test.vars}
            return cases.ConversationalTestCase(
                turns=turns, expected_outcome=expected_of(case), context=list(test.context) or None, **given
            )
        wanted = [Step("tool", call.name, call.arguments) for call in test.expected_calls or ()]
        return cases.LLMTestCase(
            input=question_of(case),
            actual_output=case.reply.output,
            expected_output=expected_of(case),
            context=list(test.context) or None,
            retrieval_context=retrieved,
            tools_called=calls(tools_of(case, required="tools_called" in required)),
            expected_tools=None if test.expected_calls is None else calls(wanted),
        )


adapt = DeepEval


async def _measure(metric: Any, test_case: Any) -> object:
    def quiet(method: Any) -> dict[str, bool]:
        return {"_show_indicator": False} if "_show_indicator" in inspect.signature(method).parameters else {}

    if metric.async_mode:
        with suppress(NotImplementedError):
            return await on_their_loop(metric.a_measure(test_case, **quiet(metric.a_measure)))
    return await in_own_thread(lambda: metric.measure(test_case, **quiet(metric.measure)))


def _copied(value: Any, copies: dict[int, Any]) -> Any:
    """A metric, and each node of a DAG, keeps the state of one measurement on itself. Their models are shared."""
    if id(value) in copies:
        return copies[id(value)]
    if type(value) in (list, tuple, set):
        return type(value)(_copied(item, copies) for item in value)
    if type(value) is dict:
        return {_copied(key, copies): _copied(item, copies) for key, item in value.items()}
    is_theirs = any(kind.__module__.startswith("deepeval.metrics") for kind in type(value).__mro__)
    if not is_theirs or isinstance(value, Enum) or not hasattr(value, "__dict__"):
        return value
    copies[id(value)] = own = copy.copy(value)
    vars(own).update({name: _copied(held, copies) for name, held in vars(value).items()})
    return own
