"""Steps as they are scored and stored: without secrets, and within a size."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from branchmark.endpoints.failures import CallError
from branchmark.endpoints.replies import as_json, as_text
from branchmark.endpoints.secret import HIDDEN, Scrubber
from branchmark.model.address import KEY_START, SECRET_NAME, SECRET_WORDS
from branchmark.model.chat import Message, Reply, Step, ToolCall, ToolCallMessage
from branchmark.model.spec import MAX_DEPTH

MAX_STEPS = 2000
MAX_STEP_TEXT = 100_000  # characters of one step's output or error
MAX_TEXT = 2_000_000  # of all outputs together, and again of all tool arguments

# In a text that holds JSON, a line break before a key is written as two characters.
_WHOLE_KEY = re.compile(rf"(?:(?<![\w-])|(?<=\\[nrt])){KEY_START}[\w.+/=-]*")
_QUOTED_FIELD = re.compile(rf"""(?i)((?<![a-z])(?:{SECRET_WORDS})\\*["']\s?:\s?\\*["'])([^"'\\]+)""")
# Found far more quickly than by the patterns, which run only on a text that holds one of these.
_KEY_STARTS = ("sk-", "gsk_", "hf_", "xai-", "aiza", "ghp_", "eyj", "bearer ")
_SIGNS = (*_KEY_STARTS, "key", "token", "authorization", "password", "secret", "cookie")
_VALUES = ("name", "input", "output", "error")


def require_size(reply: Reply) -> None:
    """Steps and arguments are scored, so leaving some out could turn a verdict."""
    steps = reply.recorded_steps
    if len(steps) > MAX_STEPS:
        raise CallError(f"There are {len(steps):,} steps, and the limit for one result is {MAX_STEPS:,}.")
    if len(as_json([step.input for step in steps if step.kind == "tool"])) > MAX_TEXT:
        raise CallError(f"The tool calls' arguments are longer than the limit of {MAX_TEXT:,} characters.")


def storable(reply: Reply, scrubber: Scrubber, public: Callable[[], str]) -> Reply:
    """`public` gives the text of the test and the run. What stands there is no secret, and metrics may look for it."""
    reply.recorded_steps = reply.recorded_steps[:MAX_STEPS]
    whole = as_json([(step.name, step.input, step.output, step.error) for step in reply.recorded_steps])
    if whole.count("{") + whole.count("[") > MAX_DEPTH:
        reply = _changed(reply, lambda value: as_text(value) if _is_too_deep(value) else value)
    lower = whole.lower()
    if scrubber.output(whole) != whole or (any(sign in lower for sign in _SIGNS) and _may_hold_secret(whole)):
        reply = _changed(reply, _Hider(scrubber, public()))
    steps = reply.recorded_steps
    if len(whole) > MAX_STEP_TEXT:
        width = _widest(len(as_text(part)) for step in steps for part in _cut_parts(step).values())
        steps = [
            replace(step, **{name: _cut(part, width) for name, part in _cut_parts(step).items()}) for step in steps
        ]
        said = reply.transcript
        transcript = [replace(one, content=_cut(one.content, width)) if one.role == "tool" else one for one in said]
        reply = replace(reply, transcript=transcript)
    reply.recorded_steps = steps
    return reply


def without_secrets(text: str, scrubber: Scrubber) -> str:
    return str(_Hider(scrubber, "")(text))


def _changed(reply: Reply, change: Callable[[Any], Any]) -> Reply:
    """A copy in which the steps' values are changed, and their copies among the calls, transcript and context."""

    def calls(made: list[ToolCall]) -> list[ToolCall]:
        return [replace(call, arguments=change(call.arguments)) for call in made]

    def message(said: Message) -> Message:
        if isinstance(said, ToolCallMessage):
            return replace(said, tool_calls=calls(said.tool_calls))
        return replace(said, content=change(said.content)) if said.role == "tool" else said

    steps = [replace(step, **{name: change(getattr(step, name)) for name in _VALUES}) for step in reply.recorded_steps]
    return replace(
        reply,
        recorded_steps=steps,
        tool_calls=calls(reply.tool_calls),
        transcript=list(map(message, reply.transcript)),
        context=list(map(change, reply.context)),
    )


def _is_too_deep(value: Any, room: int = MAX_DEPTH) -> bool:
    if not isinstance(value, dict | list):
        return False
    return not room or any(
        _is_too_deep(item, room - 1) for item in (value.values() if isinstance(value, dict) else value)
    )


def _may_hold_secret(text: str) -> bool:
    return bool(_WHOLE_KEY.search(text) or _QUOTED_FIELD.search(text))


class _Hider:
    """Hides the run's keys, whatever looks like a key, and the values of fields that are named like a secret."""

    def __init__(self, scrubber: Scrubber, public: str) -> None:
        self._scrubber, self._public = scrubber, public

    def __call__(self, value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {self(key): self(item, str(key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self(item, name) for item in value]
        if not isinstance(value, str):
            return value
        if SECRET_NAME.search(name):
            value = self._hidden(value)
        value = _WHOLE_KEY.sub(lambda found: self._hidden(found[0]), self._scrubber.output(value))
        return _QUOTED_FIELD.sub(lambda found: found[1] + self._hidden(found[2]), value)

    def _hidden(self, text: str) -> str:
        return text if text in self._public else HIDDEN


def _cut_parts(step: Step) -> dict[str, Any]:
    parts = {"output": step.output, "error": step.error}
    return parts if step.kind == "tool" else parts | {"input": step.input}


def _widest(sizes: Iterable[int]) -> int:
    """The length to which the longest texts are cut, so that all of them fit."""
    left, ascending = MAX_TEXT, sorted(sizes)
    for index, size in enumerate(ascending):
        if size > (share := left // (len(ascending) - index)):
            return min(share, MAX_STEP_TEXT)
        left -= size
    return MAX_STEP_TEXT


def _cut(value: Any, width: int) -> Any:
    text = as_text(value)
    return value if len(text) <= width else f"{text[:width]}… [{len(text) - width:,} more characters are not kept]"
