"""One attempt at one call: the request out, the reply in."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import httpx
import orjson

from branchmark.endpoints import statuses
from branchmark.endpoints.failures import BadRequest, Rejected, Transient, Unreadable, timed_out
from branchmark.endpoints.oauth import TokenSource, basic
from branchmark.endpoints.presets import preset_for
from branchmark.endpoints.presets.base import PLACEHOLDER
from branchmark.endpoints.prices import Price
from branchmark.endpoints.replies import (
    ERROR_EVENTS,
    as_text,
    is_web_page,
    parse_json,
    reported_error,
    set_reasoning_apart,
    whole_characters,
)
from branchmark.endpoints.secret import Scrubber, Secret
from branchmark.endpoints.trace_ids import new_span_id
from branchmark.endpoints.transport import TRACEPARENT, Body, Transport
from branchmark.formats import shorten
from branchmark.model.chat import Reply, Request
from branchmark.model.endpoint import EndpointConfig

MAX_RAW_BYTES = 100_000  # of a stream, kept for error messages and the connection test
_WRONG_SHAPE = (LookupError, TypeError, AttributeError)


@dataclass(slots=True)
class RawResponse:
    """The status and body as they were received. They may hold secrets."""

    status: int | None = None
    raw: bytes = b""


class Exchange:
    def __init__(self, config: EndpointConfig, secret_text: str | None) -> None:
        self.config, self.preset = config, preset_for(config)
        secret = Secret.parse(secret_text)
        self.scrubber = Scrubber(secret.parts)
        headers = httpx.Headers({"User-Agent": "branchmark", "Content-Type": "application/json"})
        for more in (self.preset.headers, config.headers, secret.headers):
            headers.update(more)
        for_proxy = headers.pop("Proxy-Authorization", None)
        if for_proxy and " " not in for_proxy:
            for_proxy = self._basic(for_proxy)
        self._transport = Transport(config, for_proxy)
        self._tokens = config.oauth and TokenSource(config.oauth, secret.key, self._transport, self.scrubber)
        self._query: dict[str, str] = {}
        self._fields: dict[str, str] = {}
        if secret.key and not config.oauth:
            self._place_key(secret.key, headers)
        self._headers, self._is_traced = headers, TRACEPARENT not in headers
        key_header = config.auth_name if config.auth == "header" else self.preset.key_header
        self.secret_headers = {name.lower() for name in ("Authorization", key_header or "", *secret.headers)}
        self._is_text = self.preset.templated and not (config.response and config.response.output)
        self._has_placeholders = any(PLACEHOLDER.search(text) for text in (config.url, *config.headers.values()))
        self._url = self._with_query(self.preset.url)

    def _place_key(self, key: str, headers: httpx.Headers) -> None:
        name = self.config.auth_name or self.preset.key_header
        match self.config.auth:
            case "query" | "body":
                (self._query if self.config.auth == "query" else self._fields)[name or ""] = key
            case "basic":
                headers["Authorization"] = self._basic(f"{name}:{key}")
            case "header" | None if name:
                headers[name] = key
            case _:
                headers["Authorization"] = f"Bearer {key}"

    def _basic(self, credentials: str) -> str:
        header = basic(credentials)
        self.scrubber.add(header.removeprefix("Basic "))
        return header

    def _with_query(self, url: str) -> httpx.URL:
        return httpx.URL(url).copy_merge_params(self._query) if self._query else httpx.URL(url)

    def prepare(self, request: Request) -> httpx.Request:
        body, url, headers = self.preset.body(request), self._url, self._headers
        if self._fields:
            body |= self._fields
        try:
            if self._has_placeholders:
                values = {"conversation_id": request.conversation_id, "model": request.model or self.config.model}
                url = self._with_query(_fill_placeholders(self.preset.url, values))
                headers = httpx.Headers({name: _fill_placeholders(value, values) for name, value in headers.items()})
            if self.config.method == "GET":
                url, content = url.copy_merge_params({name: as_text(value) for name, value in body.items()}), b""
            else:
                content = orjson.dumps(body)
        except (TypeError, ValueError, httpx.InvalidURL) as error:
            raise BadRequest(f"The request cannot be written: {error}") from None
        prepared = httpx.Request(self.config.method, url, stream=httpx.ByteStream(content))
        prepared.url, prepared.headers = url, headers  # the constructor would copy them
        if request.trace_id and self._is_traced:  # sampled, so that the application keeps the trace
            prepared.extensions[TRACEPARENT] = f"00-{request.trace_id}-{new_span_id()}-01"
        return prepared

    def send(self, request: httpx.Request, received: RawResponse) -> Awaitable[Reply]:
        if self._tokens:
            return self._send_with_token(request, received, self._tokens)
        return self._send(request, received)

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def _send_with_token(self, request: httpx.Request, received: RawResponse, tokens: TokenSource) -> Reply:
        try:
            async with asyncio.timeout(self.config.timeout):  # the wait for a token counts too
                token = await tokens.authorize(request)
                try:
                    return await self._send(request, received)
                except Rejected:  # the token may have been revoked before it expired
                    tokens.discard(token)
                await tokens.authorize(request)
                return await self._send(request, received)
        except TimeoutError:
            raise timed_out(self.config.timeout) from None

    async def _send(self, request: httpx.Request, received: RawResponse) -> Reply:
        started = time.perf_counter()
        response = await self._transport.handle_async_request(request)
        body, received.status, received.raw = response.stream, response.status_code, b""
        assert isinstance(body, Body)
        try:
            if body.is_events and received.status < 300:
                reply = await self._read_events(response, received, started, lines=body.is_lines)
            else:
                received.raw = await body.read()
                reply = (
                    self._read(response, received.raw)
                    if received.status < 300
                    else self._read_error_response(response, received.raw)
                )
        except (Unreadable, *_WRONG_SHAPE) as error:
            problem = error if isinstance(error, Unreadable) else f"The reply is not in {self.preset.label} form."
            shown = shorten(self.scrubber.text(received.raw.decode(errors="replace")), statuses.SHOWN)
            raise Unreadable(f"{problem} The endpoint sent: {shown or 'nothing'}") from None
        reply.latency = time.perf_counter() - started
        self.scrubber.reply(reply)
        set_reasoning_apart(reply)
        set_cost(reply, self.config)
        return reply

    def _read(self, response: httpx.Response, raw: bytes) -> Reply:
        try:
            document = parse_json(raw)
        except ValueError:
            document = _decoded(response, raw)
            if is_web_page(document, response.headers["content-type"]):
                raise Unreadable("The reply is a web page, not an API's answer. Check the URL.") from None
            if not self._is_text or _claims_json(response):
                raise Unreadable("The reply is not JSON.") from None
        if error := reported_error(document):
            has_begun = isinstance(document, dict) and bool(document.get("output") or document.get("choices"))
            return self._read_reported_error(error, has_begun=has_begun)
        as_written = self._is_text and not (isinstance(document, str) and _claims_json(response))
        reply = Reply(_decoded(response, raw)) if as_written else self.preset.read(document)
        if self.preset.paths:
            self.preset.paths.fill(reply, [document])
        return reply

    def _read_reported_error(self, error: Any, *, has_begun: bool) -> Reply:
        """A provider's error counts as it would with its own status, and any other is retried.

        A filter that stops an answer which has begun is no refusal, as the caller has received that much.
        """
        text = as_text({"error": error})
        status = None if self.preset.templated else statuses.implied_status(error)
        if status and not has_begun and statuses.is_refusal(status, text, declared=False):
            return Reply(statuses.error_message(text), refused=True)
        if status:
            raise statuses.failure(status, httpx.Headers(), self.scrubber.text(text), self.preset.spent, implied=True)
        message = self.scrubber.text(statuses.error_message(text))
        raise Transient(f"The endpoint reported an error: {shorten(message, statuses.SHOWN)}")

    def _read_error_response(self, response: httpx.Response, raw: bytes) -> Reply:
        """Returns a content filter's refusal as the answer. Any other error response is raised as a failure."""
        status, text = response.status_code, raw.decode(errors="replace")
        is_account_problem = statuses.is_bad_key(status, text) or statuses.is_out_of_quota(
            status, text, self.preset.spent
        )
        if not is_account_problem and statuses.is_refusal(status, text, declared=status in self.config.answer_statuses):
            return Reply(statuses.error_message(text), refused=True)
        raise statuses.failure(status, response.headers, self.scrubber.text(text), self.preset.spent)

    async def _read_events(
        self, response: httpx.Response, received: RawResponse, started: float, *, lines: bool
    ) -> Reply:
        from branchmark.endpoints.events import json_lines, server_sent_events

        stream, paths, first_token = self.preset.stream(), self.preset.paths, None
        is_text, kept, documents = self._is_text, bytearray(), []
        response.encoding = "utf-8-sig"  # both formats are UTF-8, whatever the header says
        try:
            async with aclosing((json_lines if lines else server_sent_events)(response)) as events:
                async for name, data in events:
                    if lines and not data:
                        continue
                    if len(kept) < MAX_RAW_BYTES:
                        kept += f"{'' if lines else 'data: '}{data}\n".encode()
                    if data == "[DONE]":
                        stream.finished = True
                        break
                    try:
                        document = parse_json(data) if data else None
                    except ValueError:
                        document = None
                        if lines or (not self.preset.templated and name == "message"):
                            raise Unreadable("An event of the stream is not JSON.") from None
                    if name in ERROR_EVENTS and not reported_error(document):
                        document = {"error": data or "no reason given"}
                    if error := reported_error(document):
                        return self._read_reported_error(error, has_begun=first_token is not None)
                    if (is_text or document is not None) and stream.add(data if is_text else document):
                        first_token = first_token or time.perf_counter() - started
                    if paths and document is not None:
                        documents.append(document)
        finally:
            received.raw = bytes(kept)
        if not stream.finished or not kept:
            raise Transient("The stream ended before the answer was whole.")
        reply = stream.reply()
        reply.first_token = first_token
        if paths:
            paths.fill(reply, documents)
        return reply


def set_cost(reply: Reply, prices: EndpointConfig | Price) -> None:
    """The cost stays unknown unless the reply counts every kind of token that has a price."""
    if prices.input_price is None and prices.output_price is None:
        return
    input_price, output_price = prices.input_price or 0, prices.output_price or 0
    if (input_price and reply.input_tokens is None) or (output_price and reply.output_tokens is None):
        return
    cached = min(reply.cached_tokens, reply.input_tokens or 0)
    fresh = (reply.input_tokens or 0) - cached + reply.cache_surcharge
    cached_price = input_price if prices.cached_input_price is None else prices.cached_input_price
    reply.cost = (fresh * input_price + cached * cached_price + (reply.output_tokens or 0) * output_price) / 1e6
    reply.cost_at_most = bool(cached and input_price) and prices.cached_input_price is None


def _decoded(response: httpx.Response, raw: bytes) -> str:
    return whole_characters(raw.decode(response.encoding or "utf-8", errors="replace")).removeprefix("\ufeff")


def _claims_json(response: httpx.Response) -> bool:
    return "json" in response.headers.get("content-type", "")


def _fill_placeholders(text: str, values: dict[str, str | None]) -> str:
    return PLACEHOLDER.sub(lambda found: quote(values[found[1]] or "", safe=""), text)
