"""Getting one test's answer: from an endpoint or a function, or from a column of outputs."""

from collections.abc import Mapping, Sequence
from functools import partial

import orjson

from branchmark.endpoints.client import Client
from branchmark.endpoints.failures import CallError
from branchmark.endpoints.templates import compile_prompt
from branchmark.execution.conversations import converse, scripted_user, simulated_user
from branchmark.model.chat import Message, Reply, Request, history_under
from branchmark.model.result import Result
from branchmark.model.spec import Snapshot
from branchmark.model.test import Test


class Answers:
    def __init__(self, snapshot: Snapshot, client: Client | None, helpers: Mapping[str, Client]) -> None:
        self._snapshot, self._client, self._helpers = snapshot, client, helpers
        self._template = compile_prompt(snapshot.prompt_template) if snapshot.prompt_template else None

    async def reply_to(self, result: Result) -> Reply:
        """Raises `CallError` where there is no answer. `result` gets a simulated user's tokens, and any fragment."""
        snapshot, test = self._snapshot, result.test
        if snapshot.rescored:
            raise CallError("The original run has no output for this test.")
        if snapshot.output_column is not None:
            return _from_column(test, snapshot.output_column)
        history = history_under(snapshot.system_prompt, test.history)
        if test.simulation and snapshot.simulated_user:
            player = snapshot.simulated_user
            user = simulated_user(test.simulation, self._helpers[player.endpoint], player.model, result)
        elif test.turns:
            user = scripted_user(test.turns)
        else:
            return await self._ask(test, [*history, Message("user", self._worded(test, test.prompt))], None)
        return await converse(user, partial(self._worded, test), partial(self._ask, test), history, result)

    def _worded(self, test: Test, prompt: str) -> str:
        return self._template.render({**test.vars, "prompt": prompt}) if self._template else prompt

    async def _ask(self, test: Test, messages: Sequence[Message], conversation_id: str | None) -> Reply:
        assert self._client
        run = self._snapshot
        return await self._client.call(
            Request(
                messages=messages,
                model=run.model,
                system_prompt=run.system_prompt,
                params=run.params,
                tools=run.tools,
                vars=test.vars,
                stream=run.stream,
                conversation_id=conversation_id,
            )
        )


def _from_column(test: Test, column: str) -> Reply:
    output = test.vars.get(column)
    if output is None or (isinstance(output, str) and not output.strip()):
        raise CallError(f"This test has no value in the column {column!r}.")
    return Reply(output if isinstance(output, str) else orjson.dumps(output).decode())
