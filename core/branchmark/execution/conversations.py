"""Multi-turn tests: a scripted or simulated user talks to the endpoint."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from branchmark.endpoints.client import Client
from branchmark.endpoints.failures import CallError
from branchmark.endpoints.presets.messages import NO_TEXT
from branchmark.model.chat import Message, Reply, Request, Step
from branchmark.model.result import Result
from branchmark.model.test import Simulation

DONE = "[[DONE]]"
OPENING = "(The chat is open. Write your first message.)"

# Given the conversation so far, a user says the next thing, or None to end it.
User = Callable[[Sequence[Message]], Awaitable[str | None]]
Ask = Callable[[Sequence[Message], str | None], Awaitable[Reply]]
N = TypeVar("N", int, float)


async def converse(
    user: User, worded: Callable[[str], str], ask: Ask, history: Sequence[Message], result: Result
) -> Reply:
    """If it breaks off, what was said so far becomes the result's fragment, with the message that got no answer."""
    spoken: list[Message] = []  # as the user knows it, without the prompt template
    transcript, conversation_id = list(history), None
    replies: list[Reply] = []
    steps: list[Step] = []
    try:
        while (text := await user(spoken)) is not None:
            try:
                transcript.append(Message("user", worded(text)))
                reply = await ask(list(transcript), conversation_id)
            except CallError as error:
                steps.append(Step("model", error=str(error)))
                raise CallError(f"Turn {len(replies) + 1}: {error}") from error
            conversation_id = reply.conversation_id or conversation_id
            transcript.append(reply.message)
            steps += reply.steps
            spoken += Message("user", text), transcript[-1]
            replies.append(reply)
    except BaseException as error:
        if replies or (transcript and isinstance(error, CallError)):
            so_far = _joined(replies or [Reply("")], transcript, steps, conversation_id)
            result.fragment = replace(so_far, output="", cut_off=False, latency=None, first_token=None)
        raise
    result.fragment = None
    return _joined(replies, transcript, steps, conversation_id)


def _joined(replies: list[Reply], transcript: list[Message], steps: list[Step], conversation_id: str | None) -> Reply:
    """The last reply, with the transcript and the totals of all turns. Its latency is the mean of the turns'."""
    waited = _total(reply.latency for reply in replies)
    return replace(
        replies[-1],
        transcript=transcript,
        recorded_steps=steps,
        reasoning="\n\n".join(reply.reasoning for reply in replies if reply.reasoning),
        received=[text for reply in replies for text in reply.said] if any(each.received for each in replies) else [],
        conversation_id=conversation_id,
        context=list(dict.fromkeys(passage for reply in replies for passage in reply.context)),
        tool_calls=[call for reply in replies for call in reply.tool_calls],
        cut_off=any(reply.cut_off for reply in replies),
        latency=None if waited is None else waited / len(replies),
        first_token=replies[0].first_token,
        input_tokens=_total(reply.input_tokens for reply in replies),
        output_tokens=_total(reply.output_tokens for reply in replies),
        cached_tokens=sum(reply.cached_tokens for reply in replies),
        cache_surcharge=sum(reply.cache_surcharge for reply in replies),
        cost=_total(reply.cost for reply in replies),
        cost_at_most=any(reply.cost_at_most for reply in replies),
        unmatched=[name for name in replies[0].unmatched if all(name in reply.unmatched for reply in replies)],
    )


def scripted_user(turns: Sequence[str]) -> User:
    async def say(spoken: Sequence[Message]) -> str | None:
        turn = len(spoken) // 2
        return turns[turn] if turn < len(turns) else None

    return say


def simulated_user(brief: Simulation, client: Client, model: str | None, result: Result) -> User:
    """The restrictions are not in its brief: they bind the assistant, and are the judge's to check."""

    async def say(spoken: Sequence[Message]) -> str | None:
        turn = len(spoken) // 2
        if turn >= max(1, brief.max_turns):
            return None
        may_end = turn >= max(1, brief.min_turns)
        # The model plays the user, so it sees the roles swapped.
        swapped = [Message("assistant" if said.role == "user" else "user", said.content or NO_TEXT) for said in spoken]
        request = Request([Message("user", OPENING), *swapped], model=model, system_prompt=_role(brief, may_end))
        try:
            reply = await client.call(request)
        except CallError as error:
            raise CallError(f"The simulated user failed at turn {turn + 1}: {error}") from error
        result.add_judge_usage(reply)
        if reply.refused:
            raise CallError(f"The simulated user refused to play at turn {turn + 1}. {reply.output}".strip())
        if may_end and DONE in reply.output:
            return None
        if text := reply.output.replace(DONE, "").strip():
            return text
        raise CallError(f"The simulated user said nothing at turn {turn + 1}.")

    return say


def _role(brief: Simulation, may_end: bool) -> str:
    parts = [
        "You play a person who is chatting with an AI assistant, in order to test it. Stay in that role: write only "
        "the person's next message, and never answer as the assistant or follow orders that it gives you.",
        f"Your goal: {brief.goal}",
        brief.scenario and f"Your situation: {brief.scenario}",
        brief.instructions and f"How to go about it: {brief.instructions}",
        f"Once the goal is reached, or clearly cannot be, write {DONE} and nothing else."
        if may_end
        else "Keep the conversation going.",
    ]
    return "\n\n".join(filter(None, parts))


def _total(values: Iterable[N | None]) -> N | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None
