"""Multi-turn tests: a scripted or simulated user talks to the endpoint."""

from collections.abc import Awaitable, Callable, Sequence

from branchmark.endpoints.client import Client
from branchmark.endpoints.failures import CallError
from branchmark.endpoints.presets.messages import NO_TEXT
from branchmark.execution.dialogue import Dialogue
from branchmark.model.chat import Message, Request
from branchmark.model.result import Result
from branchmark.model.test import Simulation

DONE = "[[DONE]]"
OPENING = "(The chat is open. Write your first message.)"

# Given the conversation so far, a user says the next thing, or None to end it.
User = Callable[[Sequence[Message]], Awaitable[str | None]]


async def converse(user: User, answer: Callable[[str], Awaitable[None]], dialogue: Dialogue) -> None:
    spoken: list[Message] = []  # as the user knows it, without the prompt template or any tool's result
    while not dialogue.unfinished and (text := await user(spoken)) is not None:
        try:
            await answer(text)
        except CallError as error:
            raise CallError(f"Turn {len(spoken) // 2 + 1}: {error}") from error
        spoken += Message("user", text), dialogue.messages[-1]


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
