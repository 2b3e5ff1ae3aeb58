"""What is sent to an endpoint, and what comes back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile
from typing import Any, Literal

MAX_AMOUNT = 1e9  # of dollars or seconds for one reply, so that a run's sums stay finite


@dataclass(slots=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: str


def history_under(system_prompt: str | None, history: Sequence[Message]) -> Sequence[Message]:
    """A run's system prompt takes the place of the one that a logged chat opens with."""
    return list(dropwhile(lambda each: each.role == "system", history)) if system_prompt and history else history


@dataclass(slots=True)
class ToolCall:
    name: str
    arguments: Any = None  # parsed JSON, or the text itself where the model wrote bad JSON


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
    transcript: list[Message] = field(default_factory=list)
    received: list[str] = field(default_factory=list)  # each answer as it came, if reasoning was split off any
    cached_tokens: int = 0  # those of the input that the provider read from its cache
    cache_surcharge: float = 0  # what writing to that cache cost on top, in input tokens
    cost_at_most: bool = False  # cached tokens had no price of their own, and were priced like other input
    unmatched: list[str] = field(default_factory=list)  # the endpoint's response paths that found nothing, by name

    @property
    def said(self) -> list[str]:
        """Every answer as the caller received it: with inline reasoning, but not a provider's field for reasoning."""
        return self.received or [each.content for each in self.transcript if each.role == "assistant"] or [self.output]
