"""The events of a streamed reply, as server-sent events or as lines of JSON."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

import httpx
from httpx_sse import EventSource


async def server_sent_events(response: httpx.Response) -> AsyncGenerator[tuple[str, str]]:
    """Each event's name and data."""
    async with aclosing(EventSource(response).aiter_sse()) as events:
        async for event in events:
            yield event.event, event.data


async def json_lines(response: httpx.Response) -> AsyncGenerator[tuple[str, str]]:
    """Each line as an event. httpx's `aiter_lines` would also split at characters that a JSON string may hold."""
    line: list[str] = []
    async for text in response.aiter_text():
        *ends, rest = text.split("\n")
        for end in ends:
            yield "line", "".join([*line, end]).strip()
            line = []
        line.append(rest)
    yield "line", "".join(line).strip()
