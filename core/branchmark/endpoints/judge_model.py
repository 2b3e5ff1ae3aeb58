"""Calling a judge's model with a temperature of 0 and a schema for its answer, or without whichever it refuses."""

import asyncio
import re
from collections.abc import Callable, Mapping
from typing import Any

from branchmark.endpoints.client import Client
from branchmark.endpoints.failures import BadRequest, CallError
from branchmark.model.chat import Message, Reply, Request

DEFAULT_PARAMS: dict[str, Any] = {"temperature": 0}
HEAD_START = 2.0  # seconds that the first call has to itself. A refusal comes sooner, and an answer may take minutes.
_ABOUT_THE_SCHEMA = re.compile("schema|json|format|grammar", re.IGNORECASE)


class JudgeModel:
    """Keep one for a whole run: its first call finds out what the model takes, so that the others are not refused."""

    def __init__(self, client: Client, model: str | None, params: Mapping[str, Any] = DEFAULT_PARAMS) -> None:
        self._client, self._model, self._params = client, model, params
        self._takes_schema: bool | None = None
        self._others_may_call: asyncio.Event | None = None

    async def call(self, prompt: str, schema: Mapping[str, Any], add_usage: Callable[[Reply], None]) -> Reply:
        if self._others_may_call:
            await self._others_may_call.wait()
            return await self._call(prompt, schema, add_usage)
        self._others_may_call = asyncio.Event()
        asyncio.get_running_loop().call_later(HEAD_START, self._others_may_call.set)
        try:
            return await self._call(prompt, schema, add_usage)
        finally:
            self._others_may_call.set()

    async def _call(self, prompt: str, schema: Mapping[str, Any], add_usage: Callable[[Reply], None]) -> Reply:
        if self._takes_schema is not False:
            try:
                add_usage(reply := await self._send(prompt, schema))
            except CallError as error:
                # Refusals have no common wording, so any failure may be one until the model has taken a schema.
                if self._takes_schema and not (isinstance(error, BadRequest) and _ABOUT_THE_SCHEMA.search(str(error))):
                    raise
            else:
                # Some servers take the schema, and then lose a reasoning model's answer.
                if reply.output.strip() or reply.cut_off or reply.refused:
                    self._takes_schema = True
                    return reply
        add_usage(reply := await self._send(prompt, None))
        if self._takes_schema is None and reply.output.strip():
            self._takes_schema = False
        return reply

    async def _send(self, prompt: str, schema: Mapping[str, Any] | None) -> Reply:
        """Many reasoning models refuse a temperature. If it is only our default, the call is made again without it."""
        params = self._params
        try:
            return await self._client.call(
                Request([Message("user", prompt)], self._model, params=params, schema=schema)
            )
        except BadRequest as error:
            if params != DEFAULT_PARAMS or "temperature" not in str(error):
                raise
        self._params = {}
        return await self._send(prompt, schema)
