"""One sample of an Inspect log, in one epoch, as a test and what was logged for it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from string import ascii_uppercase
from typing import Any

from branchmark.endpoints.replies import CUT_OFF, as_text
from branchmark.errors import BadInput, validating
from branchmark.execution.inspect.log import ChatMessage, Content, ModelEvent, Sample, ToolEvent, Usage
from branchmark.model.chat import Message
from branchmark.model.test import Test
from branchmark.testsets.limits import MAX_TEST_BYTES, megabytes
from branchmark.testsets.options import add_options
from branchmark.testsets.table import BadRow

_ATTACHMENT = re.compile(r"(?:attachment|tc)://(\w+)")


@dataclass
class Attempt:
    """A sample in one epoch."""

    test: Test
    messages: list[dict[str, Any]] = field(default_factory=list)
    reply: dict[str, Any] = field(default_factory=dict)  # as a transcript's cell has it
    measures: dict[str, float] = field(default_factory=dict)  # by the usual names of their columns
    values: dict[str, Any] = field(default_factory=dict)  # by scorer, or by `scorer.key`
    explanations: dict[str, str] = field(default_factory=dict)  # by scorer
    graders: dict[str, set[str]] = field(default_factory=dict)  # the models that each scorer called


def attempt_of(sample: Sample, model: str, file: str) -> Attempt:
    where = f"{file}, sample {sample.id}"
    texts = _Texts(sample.attachments, where)
    attempt = Attempt(_test(sample, texts), list(_messages(sample.messages, texts)))
    with validating(f"{where} has an event that is not as Inspect writes it"):
        events = list(_solver_events(sample.events, attempt.graders))
    steps = list(_steps(events, attempt.messages, texts))
    if sample.limit:
        steps.append({"kind": "other", "name": "limit", "error": f"Inspect stopped it at its {sample.limit} limit."})
    last = sample.output.choices[0] if sample.output.choices else None
    attempt.reply = {
        "output": texts.of(sample.output.completion or (last.message.content if last else "")),
        "reasoning": texts.reasoning(last.message.content) if last else "",
        "model": sample.output.model if last else None,
        "cut_off": bool(last and last.stop_reason in CUT_OFF),
        "error": sample.error and (sample.error.message or "The sample failed."),
        "steps": steps if events else None,
    }
    calls = [event.output.usage for event in events if isinstance(event, ModelEvent) and event.output]
    attempt.measures = _usage(list(filter(None, calls if events else [sample.model_usage.get(model)])))
    if timed := [(event.timestamp.timestamp(), event.working_time) for event in events if event.working_time]:
        attempt.measures["latency"] = max(at + took for at, took in timed) - min(at for at, _ in timed)
    elif sample.working_time is not None:
        attempt.measures["latency"] = sample.working_time
    for scorer, score in (sample.scores or {}).items():
        attempt.values |= flattened(scorer, score.value)
        if score.explanation and (why := texts.of(score.explanation)) != attempt.reply["output"]:
            attempt.explanations[scorer] = why
    return attempt


def flattened(scorer: str, value: Any) -> dict[str, Any]:
    return {f"{scorer}.{key}": part for key, part in value.items()} if isinstance(value, dict) else {scorer: value}


class _Texts:
    """Inspect stores a long text once, and refers to it."""

    def __init__(self, attachments: dict[str, str], where: str) -> None:
        self._attachments, self._where, self._size = attachments, where, 0

    def of(self, content: Content) -> str:
        """A part that is not text, such as an image, stands as its type in brackets."""
        if isinstance(content, str):
            found = _ATTACHMENT.fullmatch(content)
            text = self._attachments.get(found[1], content) if found else content
            self._size += len(text)
            if self._size > MAX_TEST_BYTES:
                raise BadInput(f"{self._where} has more than {megabytes(MAX_TEST_BYTES)} of text, which is the limit.")
            return text
        spoken = (part for part in content if part.get("type") != "reasoning")
        return "\n".join(
            self.of(as_text(part.get("text"))) if part.get("type") == "text" else f"[{part.get('type')}]"
            for part in spoken
        )

    def reasoning(self, content: Content) -> str:
        parts = [part for part in content if isinstance(part, dict) and part.get("type") == "reasoning"]
        return "\n\n".join(self.of(as_text(p.get("summary" if p.get("redacted") else "reasoning"))) for p in parts)

    def inside(self, arguments: Any, depth: int = 10) -> Any:
        if isinstance(arguments, dict) and depth:
            return {key: self.inside(value, depth - 1) for key, value in arguments.items()}
        if isinstance(arguments, list) and depth:
            return [self.inside(value, depth - 1) for value in arguments]
        return self.of(arguments) if isinstance(arguments, str) else arguments


def _test(sample: Sample, texts: _Texts) -> Test:
    targets = [sample.target] if isinstance(sample.target, str) else sample.target
    test = Test(str(sample.id), expected=tuple(filter(str.strip, targets)), metadata=sample.metadata or {})
    given = [ChatMessage(role="user", content=sample.input)] if isinstance(sample.input, str) else sample.input
    said = [(message.role, texts.of(message.content)) for message in given]
    if said and said[-1][0] == "user" and all(role in ("system", "user", "assistant") for role, _ in said):
        test.prompt, test.history = said[-1][1], tuple(Message(role, text) for role, text in said[:-1])  # type: ignore[arg-type]
    else:
        test.prompt = "\n\n".join(f"{role}: {text}" for role, text in said)
    test.prompt = test.prompt if test.prompt.strip() else "[no input]"
    if sample.choices and len(sample.choices) <= len(ascii_uppercase):
        with suppress(BadRow):  # the transcript shows them anyway
            add_options(lettered := replace(test), sample.choices)
            return lettered
    return test


def _messages(given: list[ChatMessage], texts: _Texts) -> Iterator[dict[str, Any]]:
    waiting: list[str] = []
    for message in given:
        content = message.error.message if message.error else texts.of(message.content)
        if message.role == "tool" and message.tool_call_id in waiting:
            waiting.remove(str(message.tool_call_id))
            yield {
                "role": "tool",
                "content": content,
                "tool_call_id": message.tool_call_id,
                "is_error": bool(message.error),
            }
        elif message.tool_calls:
            waiting += (call.id for call in message.tool_calls)
            calls = [
                {"id": c.id, "name": c.function, "arguments": texts.inside(c.arguments)} for c in message.tool_calls
            ]
            yield {"role": "assistant", "content": content, "tool_calls": calls}
        else:  # a result whose call was trimmed away stays as text
            yield {"role": "user" if message.role == "tool" else message.role, "content": content}


def _solver_events(events: list[dict[str, Any]], graders: dict[str, set[str]]) -> Iterator[ModelEvent | ToolEvent]:
    """The calls that led to the answer. A scorer's are left out, and their models go into `graders`."""
    scorer_of: dict[str, str] = {}  # by span
    older_scorer = None  # logs from before there were spans mark where each scorer begins
    for event in events:
        kind, name = event.get("event"), str(event.get("name"))
        if kind == "span_begin":
            if scorer := name if event.get("type") == "scorer" else scorer_of.get(str(event.get("parent_id"))):
                scorer_of[str(event.get("id"))] = scorer
        elif kind == "step" and event.get("type") == "scorer":
            older_scorer = name if event.get("action") == "begin" else None
        elif scorer := scorer_of.get(str(event.get("span_id")), older_scorer):
            if kind == "model":
                graders.setdefault(scorer, set()).add(str(event.get("model")))
        elif kind in ("model", "tool"):
            yield (ModelEvent if kind == "model" else ToolEvent).model_validate(event)


def _steps(
    events: list[ModelEvent | ToolEvent], messages: list[dict[str, Any]], texts: _Texts
) -> Iterator[dict[str, Any]]:
    ran = {event.id for event in events if isinstance(event, ToolEvent)}
    results = {message["tool_call_id"]: message for message in messages if message["role"] == "tool"}
    for event in events:
        timing = {
            "started": event.timestamp.timestamp() - events[0].timestamp.timestamp(),
            "latency": event.working_time,
        }
        if isinstance(event, ToolEvent):
            is_content = isinstance(event.result, list) and all(isinstance(part, dict) for part in event.result)
            result = texts.of(event.result if is_content else as_text(event.result))
            error = event.error and (event.error.message or "The tool failed.")
            step = {"name": event.function, "id": event.id, "input": texts.inside(event.arguments), "error": error}
            yield {"kind": "tool", "output": None if error else result, **step, **timing}
            continue
        output = event.output
        message = output.choices[0].message if output and output.choices else ChatMessage(role="assistant")
        usage = _usage([output.usage] if output and output.usage else [])
        step = {"name": event.model, "output": texts.of(message.content), "error": event.error}
        yield {"kind": "model", **step, **usage, **timing}
        for call in message.tool_calls or ():
            if call.id not in ran:  # an agent outside Inspect ran it, or nothing did
                told = results.get(call.id, {})
                outcome = {"error" if told.get("is_error") else "output": told.get("content")}
                yield {
                    "kind": "tool",
                    "name": call.function,
                    "id": call.id,
                    "input": texts.inside(call.arguments),
                    **outcome,
                }


def _usage(calls: list[Usage]) -> dict[str, float]:
    if not calls:
        return {}
    costs = [call.total_cost for call in calls if call.total_cost is not None]
    return {
        "input_tokens": sum(call.whole_input for call in calls),
        "output_tokens": sum(call.output_tokens for call in calls),
        **({"cost": sum(costs)} if len(costs) == len(calls) else {}),
    }
