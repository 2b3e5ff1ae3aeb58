"""The steps that an application or a Python agent reports, as a list of steps or as its chat messages."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, pairwise
from typing import Any, Literal

from branchmark.endpoints.failures import Unreadable
from branchmark.endpoints.replies import as_count, as_text, parse_json, set_reasoning_apart
from branchmark.endpoints.transcripts import (
    USAGE,
    calls_among,
    calls_beyond,
    calls_listed_in,
    is_marked_failed,
    read_messages,
    step_of,
    steps_of,
    total_of,
    with_said,
    with_steps,
)
from branchmark.model.chat import MAX_AMOUNT, Message, Reply, Step, ToolCall, ToolCallMessage

_KINDS: dict[str, Literal["model", "tool", "retrieval", "other"]] = {
    **dict.fromkeys(("model", "llm", "chat", "generation"), "model"),
    **dict.fromkeys(("tool", "function", "action", "toolexecution", "toolinvocation", "executetool"), "tool"),
    **dict.fromkeys(("retrieval", "retriever"), "retrieval"),
}
_AMOUNTS = (*USAGE, "prompt_tokens", "completion_tokens")
_CALL = re.compile(r"(?:tool|function|mcp)(?:call|use)(?:item)?$")  # these kinds, like those above, have only letters


def read_steps(items: list[Any]) -> list[Step]:
    """Raises `Unreadable` for messages that cannot be read."""
    if not are_messages(items):
        return list(_listed_steps(_flat(items)))
    steps = steps_of(read_messages(items))
    _add_usage([step for step in steps if step.kind == "model"], items)
    return steps


def with_reported(reply: Reply, items: list[Any]) -> Reply:
    """The assistant's messages were said, where a model's step may be a draft that nobody saw."""
    steps = read_steps(items)
    if are_messages(items):
        with_said(reply, [step.output for step in steps if step.kind == "model"])
    return with_steps(reply, steps)


def add_calls(steps: list[Step], of_messages: list[Step]) -> list[Step]:
    """The steps, with the calls that only the messages hold: each before the next call that both hold."""
    tools = [step for step in of_messages if step.kind == "tool"]
    calls = calls_among(tools)
    if not (stepless := set(map(id, calls_beyond(calls, calls_among(steps))))):
        return steps
    merged, at = list(steps), len(steps) - (bool(steps) and steps[-1].kind == "model")
    for step, call in zip(reversed(tools), reversed(calls), strict=True):
        if id(call) in stepless:
            merged.insert(at, step)
        else:
            at = next((n for n in reversed(range(at)) if (merged[n].kind, merged[n].name) == ("tool", step.name)), at)
    return merged


def _flat(items: list[Any]) -> list[Any]:
    """Each step, followed by those inside it, such as another agent's."""
    flat, waiting = [], items[::-1]
    while waiting:
        item = waiting.pop()
        if isinstance(item, dict) and isinstance(inner := item.get("steps") or item.get("children"), list):
            waiting += inner[::-1]
            counted = {key for each in inner if isinstance(each, dict) for key in _AMOUNTS if each.get(key)}
            item = {key: value for key, value in item.items() if key not in counted}  # its totals would count twice
        flat.append(item)
    return flat


def _listed_steps(items: list[Any]) -> Iterator[Step]:
    """A call that a step lists is a step too, unless the tool has one of its own for it."""
    steps = list(map(_step, items))
    listed = [_calls_in(item) if step.kind != "tool" else [] for item, step in zip(items, steps, strict=True)]
    stepless = set(map(id, calls_beyond(chain(*listed), calls_among(steps))))
    for step, calls in zip(steps, listed, strict=True):
        yield step
        yield from (step_of(one) for one in calls if id(one) in stepless)


def _calls_in(item: Any) -> list[ToolCall]:
    with suppress(Unreadable):  # such as a count of them
        return calls_listed_in(item) if isinstance(item, dict) else []
    return []


def _add_usage(calls: list[Step], items: list[dict[str, Any]]) -> None:
    """Pydantic AI's answers count their tokens."""
    answers = [item for item in items if item.get("kind") == "response" and isinstance(item.get("usage"), dict)]
    for step, answer in zip(reversed(calls), reversed(answers), strict=False):
        step.name = as_text(answer.get("model_name")) or None
        step.input_tokens = as_count(answer["usage"].get("input_tokens"))
        step.output_tokens = as_count(answer["usage"].get("output_tokens"))


def are_messages(items: Any) -> bool:
    return isinstance(items, list) and any(
        isinstance(item, dict)
        and ("role" in item or "parts" in item or item.get("type") in ("ai", "human", "function_call_output"))
        for item in items
    )


def drop_earlier_turns(reply: Reply, sent: Sequence[Message]) -> None:
    """An agent may report the whole conversation at each turn."""
    steps = reply.recorded_steps
    if len(sent) < 2 or not (start := _start_of_turn(steps, sent)):
        return
    if len(reply.tool_calls) == len(calls_among(steps)):
        reply.tool_calls = reply.tool_calls[len(calls_among(steps[:start])) :]
    for name in USAGE:
        if getattr(reply, name) == total_of(steps, name):
            setattr(reply, name, None)
    for step in steps[:start]:
        if step.kind == "model" and step.output in reply.received[:-1]:
            reply.received.remove(step.output)
    with_steps(reply, steps[start:])


def _start_of_turn(steps: list[Step], sent: Sequence[Message]) -> int:
    """Where the steps stop repeating what was sent. The earlier answers show it, if no new call precedes them."""
    if sent[-1].role == "tool" and (given := steps_of(sent)) == steps[:-1][: len(given)]:
        return len(given)
    answers = [said.content for said, then in pairwise(sent) if said.role == "assistant" and then.role == "user"]
    if not answers or not all(answers):
        return 0
    known = [call for said in sent if isinstance(said, ToolCallMessage) for call in said.tool_calls]
    for start, step in enumerate(steps[:-1], 1):
        if step.kind == "model" and _answer_in(step) == answers[0]:
            del answers[0]
        if not answers:
            return 0 if calls_beyond(calls_among(steps[:start]), known) else start
    return 0


def _answer_in(step: Step) -> str:
    set_reasoning_apart(reply := Reply(as_text(step.output)))
    return reply.output


def as_arguments(value: Any) -> Any:
    with suppress(ValueError):
        return parse_json(value) if isinstance(value, str) and value.lstrip().startswith("{") else value
    return value


def _step(item: Any) -> Step:
    match item:
        case [{"tool": _} as action, observation]:  # LangChain's intermediate steps
            item = action | {"kind": "tool", "output": observation}
        case {"function": dict(inner)} | {"action": {"tool": _} as inner}:
            item = item | inner
        case {"action": "Final Answer", "action_input": answer}:  # how ReAct ends, which calls nothing
            item = {"kind": "model", "output": answer} | item
        case {"action": str(action)} if "action_input" in item or "observation" in item:  # ReAct
            item = {"tool": action, "input": item.get("action_input")} | item
        case dict():
            pass
        case _:
            return Step("other", output=item)

    def field(*names: str) -> Any:
        return next((item[name] for name in names if item.get(name) is not None), None)

    stated, tool = as_text(field("kind", "type")), field("tool", "tool_name", "toolName")
    name = as_text(tool or field("name", "model")) or None
    # A step that has only a name counts as a tool's: otherwise a forbidden call could pass unseen.
    is_model = field("model") or (not stated and isinstance(field("toolCalls"), list))  # the AI SDK's have no kind
    implied = "tool" if tool or (field("name") and not stated) else "model" if is_model else ""
    letters = re.sub(r"[-_. ]", "", stated.lower())
    kind = _KINDS.get("tool" if _CALL.search(letters) else letters) or _KINDS.get(implied, "other")
    given, milliseconds = field("input", "arguments", "args", "tool_input", "query"), field("latency_ms", "duration_ms")
    failed = is_marked_failed(item) if kind == "tool" else item.get("is_error")
    return Step(
        kind,
        name or (stated if stated and kind == "other" else None),
        as_arguments(given) if kind == "tool" else given,
        field("output", "result", "observation", "documents", "content", "text"),
        as_text(item["error"]) if item.get("error") else "The tool failed." if failed else None,
        as_text(field("tool_call_id", "call_id", "id")) or None if kind == "tool" else None,
        _amount(field("started")),
        _amount(field("latency")) if milliseconds is None else _amount(milliseconds, 1e-3),
        as_count(field("input_tokens", "prompt_tokens")),
        as_count(field("output_tokens", "completion_tokens")),
        _amount(field("cost")),
    )


def _amount(value: Any, unit: float = 1) -> float | None:
    return value * unit if type(value) in (int, float) and 0 <= value < MAX_AMOUNT else None
