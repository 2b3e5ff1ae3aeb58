"""An httpx transport on wreq, which sends and parses outside the interpreter.

httpx's own pool rescans every connection for each request, and aiohttp uses three times the CPU time in Python.
"""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import lru_cache

import httpx
import wreq
from wreq import exceptions

from branchmark.endpoints.connections import CONNECT_SECONDS, Pool
from branchmark.endpoints.failures import CallError, EndpointDown, Transient, Unreachable, timed_out
from branchmark.model.endpoint import EndpointConfig

MAX_REPLY = 16 * 2**20
MAX_STREAM = 64 * 2**20  # each token comes wrapped in an event
TRACEPARENT = "traceparent"  # a request's extension, as this header is new each time
_FAILURES = tuple(getattr(exceptions, name) for name in exceptions.__all__)  # they have no common base
_JSON_LINES = (b"application/x-ndjson", b"application/ndjson", b"application/jsonl", b"application/x-jsonl")


class Transport(httpx.AsyncBaseTransport):
    """Follows no redirect and keeps no cookie. Raises this package's failures.

    A URL and headers that are the same objects as last time are not converted again, so never change them in place.
    """

    def __init__(self, config: EndpointConfig, proxy_auth: str | None) -> None:
        self._config, self._proxy_auth = config, proxy_auth
        self._pools: dict[tuple[str, bytes], Pool] = {}
        self._last: tuple[httpx.URL, httpx.Headers, tuple[Pool, str, dict[str, str]]] | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if not (self._last and request.url is self._last[0] and request.headers is self._last[1]):
            self._last = request.url, request.headers, self._convert(request)
        pool, url, usual = self._last[2]
        parent = request.extensions.get(TRACEPARENT)
        headers = {**usual, TRACEPARENT: parent} if parent else usual
        assert isinstance(request.stream, httpx.ByteStream)
        method, content = getattr(wreq.Method, request.method), b"".join(request.stream)
        try:
            response = await (await pool.client()).request(method, url, headers=headers, body=content or None)
        except (*_FAILURES, httpx.InvalidURL, TimeoutError) as error:
            if _is_late(error):
                raise timed_out(self._config.timeout) from None
            failure = _failure(error, request.url.netloc.decode())
            if isinstance(failure, Unreachable):
                pool.expire_addresses()
            raise failure from None
        status, body = response.status.as_int(), Body(response, self._config.timeout)
        if status < 300:
            received = _only_content_type(body.content_type)
        else:
            received = httpx.Headers([(bytes(name), bytes(value)) for name, value in response.headers])
        return httpx.Response(status, headers=received, stream=body, request=request)

    async def aclose(self) -> None:
        for pool in self._pools.values():
            pool.close()

    def _convert(self, request: httpx.Request) -> tuple[Pool, str, dict[str, str]]:
        headers = {name.decode(): value.decode() for name, value in request.headers.raw}
        if (origin := (request.url.scheme, request.url.netloc)) not in self._pools:
            self._pools[origin] = Pool(request.url, headers, self._config, self._proxy_auth)
        return self._pools[origin], str(request.url), headers


class Body(httpx.AsyncByteStream):
    """A response's body, already decompressed."""

    def __init__(self, response: wreq.Response, timeout: float) -> None:
        self._response, self._timeout = response, timeout
        self.content_type = bytes(response.headers.get("content-type") or b"").lower()
        self.is_lines = self.content_type.startswith(_JSON_LINES)
        self.is_events = self.is_lines or self.content_type.startswith(b"text/event-stream")

    async def read(self) -> bytes:
        size = self._response.content_length  # not known for a compressed reply
        if size is None or size > MAX_REPLY:
            async with aclosing(self.__aiter__()) as pieces:
                return b"".join([piece async for piece in pieces])
        try:
            return bytes(await self._response.bytes())
        except _FAILURES as error:
            raise self._cut_short(error) from None

    async def __aiter__(self) -> AsyncGenerator[bytes]:
        size, limit = 0, MAX_STREAM if self.is_events else MAX_REPLY
        try:
            async with self._response.stream() as pieces:
                async for piece in pieces:
                    if isinstance(piece, memoryview):  # or else it is the trailers
                        if (size := size + len(piece)) > limit:
                            raise CallError(f"The reply is longer than the limit of {limit // 2**20} MB.")
                        yield bytes(piece)
        except _FAILURES as error:
            raise self._cut_short(error) from None

    def _cut_short(self, error: Exception) -> Transient:
        if _is_late(error):
            return timed_out(self._timeout)
        return Transient("The connection broke before the reply was whole.")


@lru_cache(maxsize=16)
def _only_content_type(content_type: bytes) -> httpx.Headers:
    """Providers send dozens of headers, and a successful response needs only this one."""
    return httpx.Headers([(b"content-type", content_type)])


def _is_late(error: Exception) -> bool:
    """Whether the whole call's time ran out. A connection that times out has a further cause inside."""
    return isinstance(error, TimeoutError) or str(error).endswith("source: TimedOut }")


def _failure(error: Exception, host: str) -> Exception:
    """The library's own message is not shown: it holds the whole URL, perhaps with a key in it."""
    cause = str(error).rpartition(" source: Error")[2]
    by_proxy = isinstance(error, exceptions.ProxyConnectionError)
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        return EndpointDown(
            f"The certificate of {'the proxy' if by_proxy else host} is not trusted: it has expired, is for another "
            "name, or is from an unknown authority. If your company issued it, add the company's certificate to the "
            "endpoint."
        )
    if by_proxy and "ProxyAuthRequired" in cause:
        return Unreachable(f"The proxy answered 407 when asked for {host}: it wants a password, or another one.")
    if by_proxy and "Tunnel" in cause:
        return Unreachable(f"The proxy refused to connect to {host}.")
    if by_proxy or "kind: Connect," in cause:
        return Unreachable(f"Cannot connect to {'the proxy' if by_proxy else host}: {_connect_problem(cause)}.")
    if isinstance(error, exceptions.BuilderError | httpx.InvalidURL):
        return EndpointDown(f"The address of {host}, or of its proxy, cannot be used.")
    if "Error(Parse(" in cause:
        return Transient(f"{host} did not answer in HTTP. Check the URL's port, and http or https.")
    return Transient(f"{host} closed the connection without an answer.")


def _connect_problem(cause: str) -> str:
    if "ConnectionRefused" in cause:
        return "nothing listens there"
    if "TimedOut" in cause:
        return f"no response in {CONNECT_SECONDS} seconds"
    if "WRONG_VERSION_NUMBER" in cause:
        return "it does not speak https. Check the URL's port, and http or https"
    detail = re.search(r'(?:message|reason): "([^"]+)"', cause)
    return detail[1] if detail else "the connection failed"
