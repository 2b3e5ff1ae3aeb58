"""Getting one test's answer: from an endpoint or a function, or from a column of outputs."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial

from branchmark.endpoints.client import Client
from branchmark.endpoints.failures import CallError
from branchmark.endpoints.secret import Scrubber, Secret
from branchmark.endpoints.steps import drop_earlier_turns
from branchmark.endpoints.templates import ChatTemplate, compile_prompt
from branchmark.endpoints.trace_ids import new_trace_id
from branchmark.execution.conversations import converse, scripted_user, simulated_user
from branchmark.execution.dialogue import Ask, Dialogue
from branchmark.execution.step_limits import require_size, storable, without_secrets
from branchmark.execution.store import RunStore
from branchmark.execution.tool_loop import ToolLoop
from branchmark.model.chat import Message, Reply, Step, history_under
from branchmark.model.endpoint import trace_link
from branchmark.model.result import Result
from branchmark.model.test import Test

Save = Callable[[Result], None]  # stores a result that is still in progress


class Answers:
    def __init__(
        self, store: RunStore, client: Client | None, helpers: Mapping[str, Client], loop: ToolLoop, save: Save
    ) -> None:
        snapshot, access = store.snapshot, store.access
        self._snapshot, self._client, self._helpers = snapshot, client, helpers
        self._loop, self._access, self._save = loop, access, save
        self._template = compile_prompt(snapshot.prompt_template) if snapshot.prompt_template else None
        config = access[None].endpoint.config if None in access else None
        self._trace_url = config.trace_url if config else None
        sends_ours = config is not None and "traceparent" not in map(str.lower, config.headers)
        self._keeps_trace = sends_ours and bool(self._trace_url or (config and config.preset == "http"))

    async def reply_to(self, result: Result) -> Reply:
        """Raises `CallError` where there is no answer. `result` gets a simulated user's tokens, and any fragment."""
        try:
            reply = await self._answer(result)
        except CallError as error:
            if error.partial and not result.fragment:
                result.fragment = self._storable(error.partial, result.test)
            if result.fragment:
                raise CallError(without_secrets(str(error), self._scrubber)) from error
            raise
        result.fragment = None
        if reply.hosted_results:
            reply.recorded_steps, reply.hosted_results = reply.steps, []
        if not reply.recorded_steps:
            return reply
        try:
            require_size(reply)
        except CallError:
            usage = {name: getattr(reply, name) for name in ("input_tokens", "output_tokens", "cost")}
            result.fragment = Reply("", model=reply.model, recorded_steps=[Step("other", error="Too large.")], **usage)
            raise
        return self._storable(reply, result.test)

    async def _answer(self, result: Result) -> Reply:
        snapshot, test = self._snapshot, result.test
        if snapshot.rescored:
            raise CallError("The original run has no output for this test.")
        if snapshot.output_column is not None:
            from branchmark.execution.logs import logged_reply

            return logged_reply(snapshot, test, result.repeat)
        history, trace_id = history_under(snapshot.system_prompt, test.history), new_trace_id()
        if isinstance(self._template, ChatTemplate):
            history = [*self._template.messages({**test.vars, "prompt": test.prompt})[:-1], *history]
        result.fragment = None
        if self._keeps_trace:
            result.trace_id, result.trace_url = trace_id, trace_link(self._trace_url, trace_id)
        if test.type == "single_turn" and not self._loop.runs_for(test):
            asked = () if history and test.starts_midway else (Message("user", self._worded(test, test.prompt)),)
            return await self._ask(test, trace_id, [*history, *asked], None)
        return await self._in_several_calls(result, history, partial(self._ask, test, trace_id))

    async def _in_several_calls(self, result: Result, history: Sequence[Message], ask: Ask) -> Reply:
        """If it breaks off, what was paid for so far becomes the result's fragment."""
        test, player = result.test, self._snapshot.simulated_user

        def save(so_far: Reply) -> None:
            result.fragment = self._storable(so_far, test)
            self._save(result)

        dialogue = Dialogue(history, ask, save, is_conversation=test.type == "multi_turn")
        dialogue.turns += test.starts_midway

        async def answer(text: str) -> None:
            if not test.starts_midway:
                dialogue.say(self._worded(test, text))
            await (self._loop.answer(dialogue, test) if self._loop.runs_for(test) else dialogue.ask())

        try:
            if test.simulation and player:
                user = simulated_user(test.simulation, self._helpers[player.endpoint], player.model, result)
                await converse(user, answer, dialogue)
            elif test.turns:
                await converse(scripted_user(test.turns), answer, dialogue)
            else:
                await answer(test.prompt)
        except BaseException as error:
            if dialogue.replies or (test.type == "multi_turn" and dialogue.messages and isinstance(error, CallError)):
                result.fragment = self._storable(dialogue.fragment(), test)
            raise
        finally:
            dialogue.close()
        return dialogue.reply()

    @cached_property
    def _scrubber(self) -> Scrubber:
        return Scrubber(part for access in self._access.values() for part in Secret.parse(access.secret).parts)

    def _storable(self, reply: Reply, test: Test) -> Reply:
        return storable(reply, self._scrubber, lambda: f"{test!r} {self._snapshot!r}")

    def _worded(self, test: Test, prompt: str) -> str:
        return self._template.render({**test.vars, "prompt": prompt}) if self._template else prompt

    async def _ask(self, test: Test, trace_id: str, messages: Sequence[Message], conversation_id: str | None) -> Reply:
        assert self._client
        request = self._snapshot.request(messages, vars=test.vars, conversation_id=conversation_id, trace_id=trace_id)
        reply = await self._client.call(request)
        if reply.recorded_steps:
            drop_earlier_turns(reply, messages)
        return reply
