"""What is sent to an endpoint, and what comes back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile
from typing import Any, Literal

MAX_AMOUNT = 1e9  # of dollars or seconds for one reply, so that a run's sums stay finite

# Among a reply's `unmatched`: what is not known of its steps, and so cannot be ruled out.
NO_STEPS, SILENT_TURN, NO_RESULTS = UNKNOWNS = ("steps", "a turn's steps", "tools' results")

Block = tuple[str, str]  # what a text is, such as `user` or `context`, and the text


@dataclass(slots=True)
class ToolCall:
    name: str
    arguments: Any = None  # parsed JSON, or the text itself where the model wrote bad JSON
    id: str | None = field(default=None, compare=False)


@dataclass(slots=True)
class Thinking:
    """Reasoning that a provider wants back, unchanged, with the tool calls that it led to."""

    text: str = ""
    signature: str = ""
    redacted: str = ""  # encrypted by the provider, in place of the text
    items: list[dict[str, Any]] = field(default_factory=list)  # all that the Responses API put out with it


@dataclass(slots=True)
class Message:
    """Plain text. Tests' ids hash these two fields, so any other content belongs in a subclass."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str


@dataclass(slots=True)
class ToolCallMessage(Message):
    """An assistant's message that calls tools."""

    tool_calls: list[ToolCall]
    thinking: list[Thinking] = field(default_factory=list)


@dataclass(slots=True)
class ToolResultMessage(Message):
    """What a tool returned for one call. Its role is `tool`."""

    tool_call_id: str
    is_error: bool = False


AnyMessage = ToolCallMessage | ToolResultMessage | Message  # for stored fields, which must be read back by type


def history_under(system_prompt: str | None, history: Sequence[Message]) -> Sequence[Message]:
    """A run's system prompt takes the place of the one that a logged chat opens with."""
    return list(dropwhile(lambda each: each.role == "system", history)) if system_prompt and history else history


@dataclass(slots=True)
class Step:
    """One thing that was done on the way to an answer. Whatever is not known is None."""

    kind: Literal["model", "tool", "retrieval", "other"]
    name: str | None = None  # of the model, the tool or the retriever
    input: Any = None  # a tool's arguments, or a retrieval's query
    output: Any = None  # a model's text, a tool's result, or the retrieved passages
    error: str | None = None
    tool_call_id: str | None = None
    started: float | None = None  # seconds after the first step began
    latency: float | None = None  # seconds
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None

    def set_result(self, result: ToolResultMessage) -> None:
        if result.is_error:
            self.error = result.content or "The tool failed."
        else:
            self.output = result.content


@dataclass(slots=True)
class Request:
    messages: Sequence[Message]  # the conversation so far; the last is the input
    model: str | None = None
    system_prompt: str | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    tools: Sequence[Mapping[str, Any]] = ()
    vars: Mapping[str, Any] = field(default_factory=dict)
    stream: bool = False
    conversation_id: str | None = None
    trace_id: str | None = None  # 32 hexadecimal digits, shared by all requests of one result
    schema: Mapping[str, Any] | None = None  # of the answer, for an API with structured output. `params` win over it.


@dataclass(slots=True)
class Reply:
    """One answer. For a conversation it is the last answer, with the transcript and the totals of all turns."""

    output: str
    reasoning: str = ""
    context: list[str] = field(default_factory=list)  # what the application retrieved, best first
    tool_calls: list[ToolCall] = field(default_factory=list)
    cut_off: bool = False
    refused: bool = False  # the endpoint itself marked the answer as a refusal
    model: str | None = None  # as the reply names it
    latency: float | None = None  # seconds, of the call that succeeded and nothing else
    first_token: float | None = None  # seconds
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    conversation_id: str | None = None
    transcript: list[AnyMessage] = field(default_factory=list)
    received: list[str] = field(default_factory=list)  # all that was said, as it came, if the output is not all
    cached_tokens: int = 0  # those of the input that the provider read from its cache
    cache_surcharge: float = 0  # what writing to that cache cost on top, in input tokens
    cost_at_most: bool = False  # cached tokens had no price of their own, and were priced like other input
    unmatched: list[str] = field(default_factory=list)  # the endpoint's response paths that found nothing, by name
    thinking: list[Thinking] = field(default_factory=list)  # only beside tool calls, for the next request
    recorded_steps: list[Step] = field(default_factory=list)  # empty for one call, whose steps the other fields give
    hosted_results: list[ToolResultMessage] = field(default_factory=list)  # of the calls that the provider ran itself
    unfinished: str = ""  # why a model with tools never came to its answer
    reused_from: str | None = None  # the id of the earlier run that made the call, where this run made none

    @property
    def message(self) -> Message:
        """The answer as a part of a conversation's history."""
        if self.tool_calls:
            return ToolCallMessage("assistant", self.output, self.tool_calls, self.thinking)
        return Message("assistant", self.output)

    @property
    def steps(self) -> list[Step]:
        if self.recorded_steps:
            return self.recorded_steps
        steps = [Step("retrieval", output=self.context)] if self.context else []
        if self.transcript:  # a conversation that was stored with its totals only
            steps += [Step("model", output=each.content) for each in self.transcript if each.role == "assistant"]
        else:
            usage: dict[str, Any] = {name: getattr(self, name) for name in ("input_tokens", "output_tokens", "cost")}
            steps.append(Step("model", self.model, output=self.output, latency=self.latency, **usage))
        results = {result.tool_call_id: result for result in self.hosted_results}
        for call in self.tool_calls:
            steps.append(Step("tool", call.name, call.arguments, tool_call_id=call.id))
            if call.id in results:
                steps[-1].set_result(results[call.id])
        return steps

    @property
    def said(self) -> list[str]:
        """Every answer as the caller received it: with inline reasoning, but not a provider's field for reasoning."""
        return self.received or [each.content for each in self.transcript if each.role == "assistant"] or [self.output]


OnReply = Callable[[Reply, str], None]  # is given each reply, and the name of its endpoint
