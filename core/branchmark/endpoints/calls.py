"""Calling an HTTP endpoint many times: limits, retries, and giving up on one that is dead."""

import asyncio
import math
import random
import time
import uuid
from dataclasses import replace
from functools import cached_property

import httpx

from branchmark.endpoints.exchange import Exchange, RawResponse, set_cost
from branchmark.endpoints.failures import (
    BadRequest,
    CallError,
    EndpointDown,
    Rejected,
    Throttled,
    TimedOut,
    Transient,
    Unreachable,
)
from branchmark.endpoints.limits import Limits
from branchmark.endpoints.pacing import Pacer, end_stage
from branchmark.endpoints.prices import may_have_list_prices, prices_for, tier_for
from branchmark.formats import duration
from branchmark.model.base import fingerprint
from branchmark.model.chat import OnReply, Reply, Request
from branchmark.model.endpoint import EndpointConfig, EndpointRef
from branchmark.store.database import Database

FIRST_BACKOFF, LONGEST_BACKOFF = 0.5, 30.0
FAILURES_IN_A_ROW = 20
REJECTIONS_IN_A_ROW = 3
TIMEOUTS_BEFORE_FIRST_ANSWER = 3
THROTTLED_SECONDS = 180  # rate limits reset every minute, so throttling that lasts this long has another cause


def with_conversation(request: Request, config: EndpointConfig) -> Request:
    """Generates a conversation id where the endpoint expects one and does not issue its own."""
    gives_one = config.response and config.response.conversation_id
    begins = request.conversation_id is None and (len(request.messages) == 1 or config.carries_history)
    if begins and not gives_one and "conversation_id" in config.names:
        return replace(request, conversation_id=str(uuid.uuid4()))
    return request


class HttpClient:
    def __init__(self, ref: EndpointRef, secret: str | None, db: Database | None, on_reply: OnReply | None) -> None:
        self.throttled = 0
        self._name, self._config, self._on_reply = ref.name, ref.config, on_reply
        self._exchange = Exchange(ref.config, secret)
        self._account, self._model = fingerprint(ref.config.url, secret), ref.config.model
        declared = ref.config.requests_per_minute or ref.config.tokens_per_minute or ref.config.max_concurrency
        self._limits = Limits(ref, db) if db and declared else None
        self._uses_conversation_id = "conversation_id" in ref.config.names
        self._has_list_prices = may_have_list_prices(ref.config)
        self._is_stateful = not ref.config.carries_history
        self._answered_at = -math.inf
        self._failures = self._timeouts = 0  # of calls that began after the last answer
        self._throttled_since: float | None = None
        self._down: str | None = None

    @cached_property
    def _pacer(self) -> Pacer:
        """Created at the first call, when the model is known: providers limit each model of an account separately."""
        return Pacer(fingerprint(self._account, self._model))

    async def call(self, request: Request) -> Reply:
        began, self._model = time.monotonic(), request.model or self._model
        if self._uses_conversation_id:
            request = with_conversation(request, self._config)
        prepared = self._exchange.prepare(request)
        listed = prices_for(self._config, request.model, request.params) if self._has_list_prices else None
        await end_stage()
        try:
            # A stateful endpoint would record a retried turn twice, if the first attempt had reached it.
            reply = await self._send_with_retries(prepared, began, once=self._is_stateful and len(request.messages) > 1)
        except EndpointDown as error:
            self._down = self._down or f"{self._name}: {self._exchange.scrubber.text(str(error))}"
            raise EndpointDown(self._down, self._name) from None
        except CallError as error:
            raise self._classify(error, began) from None
        if listed:
            set_cost(reply, tier_for(listed, reply.input_tokens))
        self._answered_at, self._throttled_since = time.monotonic(), None
        self._failures = self._timeouts = 0
        if self._uses_conversation_id:
            reply.conversation_id = reply.conversation_id or request.conversation_id
        if self._on_reply:
            self._on_reply(reply, self._name)
        return reply

    async def aclose(self) -> None:
        await self._exchange.aclose()
        if self._limits:
            await self._limits.aclose()

    async def _send_with_retries(self, request: httpx.Request, began: float, *, once: bool) -> Reply:
        retries = 0
        while True:
            received = RawResponse()
            try:
                return await (
                    self._send_within_limits(request, received, self._limits)
                    if self._limits
                    else self._send(request, received)
                )
            except Throttled as throttled:
                self._throttled_since = self._throttled_since or time.monotonic()
                if (seconds := time.monotonic() - self._throttled_since) > THROTTLED_SECONDS + (throttled.wait or 0):
                    raise EndpointDown(f"Every call was refused for {duration(seconds)}. {throttled}") from None
                await asyncio.sleep(throttled.wait or 0)
            except Transient as error:
                if isinstance(error, TimedOut) and received.status is None and began > self._answered_at:
                    self._count_timeout()
                may_have_arrived = not isinstance(error, Unreachable) and (received.status or 0) not in (503, 529)
                allowed = min(self._config.retries, 1) if isinstance(error, TimedOut) else self._config.retries
                if retries >= allowed or (once and may_have_arrived):
                    raise
                backoff = min(FIRST_BACKOFF * 2**retries, LONGEST_BACKOFF) * random.uniform(0.5, 1)
                await asyncio.sleep(max(backoff, error.wait or 0))
                retries += 1

    async def _send_within_limits(self, request: httpx.Request, received: RawResponse, limits: Limits) -> Reply:
        assert isinstance(request.stream, httpx.ByteStream)
        size, reply = sum(map(len, request.stream)) or len(request.url.query), None
        expected = await limits.acquire(size)
        try:
            reply = await self._send(request, received)
        finally:
            limits.release(size, expected, reply)
        return reply

    async def _send(self, request: httpx.Request, received: RawResponse) -> Reply:
        sent_at = await self._pacer.acquire()
        try:
            if self._down:
                raise EndpointDown(self._down)
            return await self._exchange.send(request, received)
        except Throttled as throttled:
            self.throttled += 1
            self._pacer.record_throttled(sent_at, throttled.wait)
            raise
        finally:
            self._pacer.in_flight -= 1

    def _count_timeout(self) -> None:
        """Stops the run after too many attempts in a row time out.

        More are allowed once a call has been answered, since particular tests may then be the cause.
        """
        self._timeouts += 1
        if self._timeouts >= (TIMEOUTS_BEFORE_FIRST_ANSWER if self._answered_at == -math.inf else FAILURES_IN_A_ROW):
            raise EndpointDown(
                f"{self._timeouts} calls in a row got no response within the timeout of {self._config.timeout:g} "
                "seconds. If it is only slow, raise its timeout or run fewer tests at once."
            ) from None

    def _classify(self, error: CallError, began: float) -> CallError | EndpointDown:
        """Decides whether a failure is an error of this test alone, or means that the endpoint is down."""
        message = self._exchange.scrubber.text(str(error))
        if isinstance(error, BadRequest):
            return BadRequest(message)
        if began < self._answered_at:
            return CallError(message)
        self._failures += 1
        never_answered = self._answered_at == -math.inf
        if isinstance(error, Unreachable) or (
            isinstance(error, Rejected) and (never_answered or self._failures >= REJECTIONS_IN_A_ROW)
        ):
            self._down = self._down or f"{self._name}: {message}"
        elif self._failures >= FAILURES_IN_A_ROW:
            self._down = self._down or f"{self._name}: {FAILURES_IN_A_ROW} calls in a row failed. {message}"
        return EndpointDown(self._down, self._name) if self._down else CallError(message)
