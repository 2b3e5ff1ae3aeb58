"""A test that takes several calls: its messages and steps so far, and the one reply that they come to."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from branchmark.endpoints.failures import CallError
from branchmark.endpoints.replies import without_repeats
from branchmark.endpoints.transcripts import total_of
from branchmark.model.chat import NO_RESULTS, NO_STEPS, SILENT_TURN, Message, Reply, Step, ToolCallMessage

SAVE_SECONDS = 0.25  # a test that ends sooner is stored once

Ask = Callable[[Sequence[Message], str | None], Awaitable[Reply]]


class Dialogue:
    """`save` gets what has been paid for while the test goes on. Only a conversation keeps its transcript."""

    def __init__(
        self, history: Sequence[Message], ask: Ask, save: Callable[[Reply], None], *, is_conversation: bool
    ) -> None:
        self.messages, self._given = list(history), len(history)
        self.steps: list[Step] = []
        self.replies: list[Reply] = []
        self.turns = 0
        self.tool_seconds = 0.0
        self.unfinished = ""
        self._ask, self._save, self._is_conversation = ask, save, is_conversation
        self._conversation_id: str | None = None
        self._began: float | None = None
        self._saving: asyncio.TimerHandle | None = None

    def say(self, text: str) -> None:
        self.turns += 1
        self.messages.append(Message("user", text))

    async def ask(self) -> list[Step]:
        """One call to the endpoint. Returns the steps that it added."""
        try:
            reply = await self._ask(list(self.messages), self._conversation_id)
        except CallError as error:
            if error.partial:
                self.replies.append(error.partial)
            self.steps += error.partial.steps if error.partial else [Step("model", error=str(error))]
            raise
        steps, began = reply.steps, self.seconds(ago=reply.latency or 0)
        for step in steps:
            if step.started is not None or (step.latency is not None and not reply.recorded_steps):
                step.started = round(began + (step.started or 0), 6)
        self._conversation_id = reply.conversation_id or self._conversation_id
        self.messages.append(reply.message)
        self.replies.append(reply)
        self.steps += steps
        self.save_soon()
        return steps

    def seconds(self, ago: float = 0) -> float:
        """Since the first step began."""
        moment = time.perf_counter() - ago
        self._began = moment if self._began is None else self._began
        return max(moment - self._began, 0)

    def save_soon(self) -> None:
        if self._saving is None:
            self._saving = asyncio.get_running_loop().call_later(SAVE_SECONDS, self._save_now)

    def close(self) -> None:
        if self._saving:
            self._saving.cancel()

    def _save_now(self) -> None:
        self._saving = None
        self._save(self.fragment())

    def fragment(self) -> Reply:
        """What there is of a test that has not ended, with the message that got no answer."""
        return replace(self.reply(), output="", cut_off=False, latency=None, first_token=None)

    def reply(self) -> Reply:
        """The last reply, with the totals of all calls. Its latency is the mean of the turns', tools included."""
        replies = self.replies or [Reply("")]
        waited = total_of(replies, "latency")
        said = [text for reply in replies for text in reply.said]
        said_elsewhere = self._is_conversation or not any(said[:-1])
        return replace(
            replies[-1],
            transcript=list(map(_without_thinking, self.messages)) if self._is_conversation else [],
            recorded_steps=list(self.steps),
            reasoning="\n\n".join(reply.reasoning for reply in replies if reply.reasoning),
            received=[] if said_elsewhere and not any(reply.received for reply in replies) else said,
            conversation_id=self._conversation_id,
            context=without_repeats(reply.context for reply in replies),
            tool_calls=[call for reply in replies for call in reply.tool_calls],
            thinking=[],
            hosted_results=[],
            cut_off=bool(self.unfinished) or any(reply.cut_off for reply in replies),
            unfinished=self.unfinished,
            latency=None if waited is None else (waited + self.tool_seconds) / self.turns,
            first_token=replies[0].first_token,
            input_tokens=total_of(replies, "input_tokens"),
            output_tokens=total_of(replies, "output_tokens"),
            cached_tokens=sum(reply.cached_tokens for reply in replies),
            cache_surcharge=sum(reply.cache_surcharge for reply in replies),
            cost=total_of(replies, "cost"),
            cost_at_most=any(reply.cost_at_most for reply in replies),
            unmatched=self._unknown(replies),
        )

    def _unknown(self, replies: list[Reply]) -> list[str]:
        """What one turn reports says nothing of another's steps, unless the tools are run here."""
        names = [name for name in replies[0].unmatched if all(name in reply.unmatched for reply in replies)]
        if any(message.role == "tool" for message in self.messages[self._given :]):
            return names
        if any(NO_STEPS in reply.unmatched and not reply.tool_calls for reply in replies):
            names.append(SILENT_TURN)
        if any(reply.tool_calls and not (reply.recorded_steps or reply.hosted_results) for reply in replies):
            names.append(NO_RESULTS)
        if "tool_calls" not in names and any("tool_calls" in reply.unmatched for reply in replies):
            names.append("tool_calls")
        return names


def _without_thinking(message: Message) -> Message:
    return replace(message, thinking=[]) if isinstance(message, ToolCallMessage) else message
