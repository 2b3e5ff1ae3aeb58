"""A model with tools: it is called, its tool calls are answered, and it is called again, until it answers in words."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

from branchmark.endpoints.failures import CallError
from branchmark.endpoints.presets.base import tool_parts
from branchmark.endpoints.replies import as_text
from branchmark.endpoints.tool_functions import ToolFunctions
from branchmark.execution.dialogue import Dialogue
from branchmark.formats import count, shorten
from branchmark.model.chat import Step, ToolCall, ToolCallMessage, ToolResultMessage
from branchmark.model.spec import Snapshot
from branchmark.model.test import Test
from branchmark.model.tools import DEFAULT_MAX_STEPS, case_for, cases_of, functions_in, tool_name


class ToolLoop:
    def __init__(self, snapshot: Snapshot, functions: Mapping[str, Callable[..., Any]]) -> None:
        self._max_steps = snapshot.max_steps or DEFAULT_MAX_STEPS
        self._always = bool(snapshot.tool_results or snapshot.max_steps)
        self._offered = set(map(tool_name, snapshot.tools))
        self._take_objects = {tool_name(tool) for tool in snapshot.tools if tool_parts(tool)}
        in_python = functions_in(snapshot.tool_results)
        self._cases = {name: cases_of(given) for name, given in snapshot.tool_results.items() if name not in in_python}
        self.functions = ToolFunctions({name: functions[name] for name in in_python if name in functions})

    def runs_for(self, test: Test) -> bool:
        """With tools but no results, a run tests the first call alone."""
        return bool(self._offered) and (self._always or bool(test.tool_results))

    async def answer(self, dialogue: Dialogue, test: Test) -> None:
        """Answers the user's last message."""
        for number in range(1, self._max_steps + 1):
            try:
                steps = await dialogue.ask()
            except CallError as error:
                raise (CallError(f"Model call {number}: {error}") if number > 1 else error) from None
            # A call that has its result was run by the endpoint itself.
            calls = [step for step in steps if step.kind == "tool" and step.output is None and step.error is None]
            if not calls or dialogue.replies[-1].refused:
                return
            if dialogue.replies[-1].cut_off:
                dialogue.unfinished = "The model was cut off while it called a tool."
                return
            if number < self._max_steps:
                await self._run_all(calls, dialogue, test)
        dialogue.unfinished = f"The model still called tools after {count(self._max_steps, 'call')} (max_steps)."

    async def _run_all(self, calls: list[Step], dialogue: Dialogue, test: Test) -> None:
        """Nothing runs unless every call has a result. Functions run side by side."""
        _give_ids(calls, dialogue)
        fixed = [self._fixed_result(call, test) for call in calls]
        began = dialogue.seconds()

        async def run(call: Step) -> ToolResultMessage:
            text, failed = await self.functions.call(call.name or "", call.input, test.vars)
            result = ToolResultMessage("tool", text, str(call.tool_call_id), failed)
            call.latency = dialogue.seconds() - began
            call.set_result(result)
            dialogue.save_soon()
            return result

        for call, result in zip(calls, fixed, strict=True):
            call.started = round(began, 6)
            if result:
                call.set_result(result)
        running = [run(call) for call, result in zip(calls, fixed, strict=True) if result is None]
        returned = iter(await asyncio.gather(*running) if running else ())
        dialogue.messages += [result or next(returned) for result in fixed]
        dialogue.tool_seconds += max(call.latency or 0 for call in calls)

    def _fixed_result(self, call: Step, test: Test) -> ToolResultMessage | None:
        """The test's own, else the run's. None where a function gives it."""
        name, call_id = call.name or "", str(call.tool_call_id)
        if name in self._take_objects and not isinstance(call.input, dict | None):
            return ToolResultMessage("tool", "Error: the arguments are not a JSON object.", call_id, True)
        cases = cases_of(test.tool_results[name]) if name in test.tool_results else []
        if name in self._offered and (case := case_for(cases + self._cases.get(name, []), call.input)):
            return ToolResultMessage("tool", _as_sent(case.get("error", case.get("result"))), call_id, "error" in case)
        if name in self.functions:
            return None
        lack = "`tool_results` has no result for it" if name in self._offered else "the run offers no such tool"
        call.error = f"The model called {shorten(name, 100)}({shorten(as_text(call.input), 300)}), but {lack}."
        raise CallError(call.error)


def _give_ids(calls: list[Step], dialogue: Dialogue) -> None:
    """Some servers give no ids, or one to all calls. The history keeps only the calls that are answered here."""
    message = dialogue.messages[-1]
    assert isinstance(message, ToolCallMessage)
    unpaired, paired = list(message.tool_calls), list[ToolCall]()
    for index, step in enumerate(calls):
        made = next((call for call in unpaired if (call.id, call.name) == (step.tool_call_id, step.name)), None)
        if made is None:
            raise CallError(f"The reply's steps hold a call to {step.name!r} that its tool calls do not.")
        unpaired = [call for call in unpaired if call is not made]
        if not made.id or any(made.id == other.id for other in paired):
            made.id = step.tool_call_id = f"c{len(dialogue.messages):04}{index:04}"
        paired.append(made)
    message.tool_calls = paired


def _as_sent(value: Any) -> str:
    return "null" if value is None else as_text(value)
