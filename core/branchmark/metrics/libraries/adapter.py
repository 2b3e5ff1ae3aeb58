"""What the libraries' adapters share: how they describe a metric, what they give it, and where it runs."""

import asyncio
import math
import threading
from collections.abc import Awaitable, Collection
from dataclasses import dataclass, field
from functools import cache
from numbers import Real
from typing import Any, ClassVar, TypeVar

from branchmark.formats import shorten
from branchmark.metrics.base import Case, MetricError, Score, answers
from branchmark.metrics.call_matching import reported
from branchmark.metrics.libraries.identity import hashes_of
from branchmark.model.address import looks_like_key
from branchmark.model.chat import Message, Step, ToolCallMessage, ToolResultMessage

T = TypeVar("T")

ROUNDING = 1e-6  # by which a cosine may pass 1


@dataclass
class Turn:
    role: str  # user or assistant
    content: str
    tools: list[Step] = field(default_factory=list)  # that were called on the way to this answer


class Adapter:
    """One library's metric object."""

    library: ClassVar[str]

    def __init__(self, metric: Any) -> None:
        self.metric = metric

    @property
    def name(self) -> str:
        raise NotImplementedError

    def options(self) -> dict[str, Any]:
        """The fields of a Python metric that the object decides, unless the user gives them."""
        raise NotImplementedError

    def needs(self) -> Collection[str]:
        """What it cannot do without: `expected`, `context`, `expected_calls`, `tool_calls`, or a test's variable."""
        raise NotImplementedError

    def variables(self) -> Collection[str]:
        """Those of a test that it may read."""
        raise NotImplementedError

    async def read(self, case: Case) -> Score:
        """The value is in the metric's own direction, and `passed` is by its own threshold, where it has one."""
        raise NotImplementedError

    def facts(self) -> dict[str, Any]:
        """What a definition records of it."""
        needs = set(self.needs())
        models = (getattr(self.metric, name, None) for name in ("model", "llm", "embeddings"))
        return hashes_of(self.metric, self.library) | {
            "needs_expected": "expected" in needs,
            "needs_calls": "tool_calls" in needs,
            "needs_of_test": sorted(needs - {"expected", "tool_calls"}),
            "calls_model": any(model is not None for model in models),
        }

    async def scored(self, case: Case) -> Score:
        """The library's model has a key that no endpoint here knows, and a provider's refusal may quote it."""
        try:
            return await self.read(case)
        except MetricError:
            raise
        except Exception as error:
            words = ("…" if looks_like_key(word) else word for word in str(error).split())
            raise MetricError(f"{type(error).__name__}: {shorten(' '.join(words), 1000)}") from None

    def retrieved(self, case: Case, *, required: bool) -> list[str] | None:
        """The test's passages never stand in for a retriever's where the retriever is what is judged."""
        judges_retrieval = any("Context" in kind.__name__ for kind in type(self.metric).__mro__)
        passages = list(case.reply.context or (() if judges_retrieval else case.test.context))
        if required and not passages:
            raise MetricError("It needs the retrieved context, and the reply has none.")
        return passages or None


def expected_of(case: Case) -> str | None:
    return next(iter(answers(case.test)), None)


def tools_of(case: Case, *, required: bool) -> list[Step]:
    reply = reported(case.reply) if required else case.reply
    steps = [step for step in reply.steps if step.kind == "tool"]
    return steps or [Step("tool", call.name, call.arguments) for call in reply.tool_calls]


def arguments_of(step: Step) -> dict[str, Any]:
    return step.input if isinstance(step.input, dict) else {} if step.input is None else {"input": step.input}


def turns_of(case: Case, *, needs_tools: bool = False) -> list[Turn]:
    """The conversation, which ends with the answer. The calls in a test's given history are not the agent's."""
    test, reply, tools = case.test, case.reply, tools_of(case, required=needs_tools)
    if not reply.transcript:
        given = [*test.history, *([] if test.starts_midway else [Message("user", test.text)])]
        said = [Turn(each.role, each.content) for each in given if each.role in ("user", "assistant") and each.content]
        return [*said, Turn("assistant", reply.output, tools)]
    turns: list[Turn] = []
    calls: list[Step] = []
    for message in reply.transcript:
        if isinstance(message, ToolCallMessage):
            calls += [Step("tool", call.name, call.arguments, tool_call_id=call.id) for call in message.tool_calls]
        elif isinstance(message, ToolResultMessage):
            for step in (step for step in calls if step.tool_call_id == message.tool_call_id):
                step.set_result(message)
        elif message.role == "assistant" or (message.role == "user" and calls):
            turns.append(Turn("assistant", message.content if message.role == "assistant" else "", calls))
            calls = []
        if message.role == "user":
            turns.append(Turn("user", message.content))
    if calls or not turns or turns[-1].role == "user":
        turns.append(Turn("assistant", reply.output, calls))
    if not any(turn.tools for turn in turns):  # the application ran them, and reported steps
        turns[-1].tools = tools
    return turns


def question_of(case: Case) -> str:
    """What the answer replies to."""
    return next((each.content for each in reversed(case.reply.transcript) if each.role == "user"), case.test.text)


def as_share(score: Any, low: float = 0, high: float = 1) -> float:
    """Both libraries give NaN or None for what they could not score."""
    if not isinstance(score, Real) or math.isnan(score):
        raise MetricError(f"It gave no score, but {shorten(repr(score), 80)}.")
    share = (float(score) - low) / (high - low)
    if not -ROUNDING <= share <= 1 + ROUNDING:
        raise MetricError(f"It gave {float(score):g}, which is not from {low:g} to {high:g}.")
    return min(max(share, 0.0), 1.0)


async def on_their_loop(work: Awaitable[T]) -> T:
    """Their HTTP clients keep connections that belong to one event loop, while each run has a loop of its own.

    And an `async` method that blocks, as many custom metrics' do, must not hold up the calls or their timing.
    """
    with _starting:
        loop = _loop()
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(_without_exit(work), loop))


async def _without_exit(work: Awaitable[T]) -> T:
    try:
        return await work
    except SystemExit as error:  # which would end the loop
        raise MetricError(f"It raised {error!r}.") from None


_starting = threading.Lock()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="library-metrics", daemon=True).start()
    return loop
