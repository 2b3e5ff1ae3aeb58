"""A real HTTP server on loopback that plays an AI endpoint."""

import asyncio
import inspect
import threading

import pytest
from aiohttp import web


def completion(content, *, model="mock", finish_reason="stop", **message):
    return {
        "model": model,
        "choices": [{"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": 10, "completion_tokens": 5},
    }


class MockEndpoint:
    """Answers every path with `answer(body)`, plain or async: text, a JSON reply or an aiohttp response.

    By default it echoes the last message. `bodies` and `headers` hold what it received.
    """

    def __init__(self):
        self.answer = lambda body: "echo: " + body["messages"][-1]["content"]
        self.latency = 0
        self.bodies, self.headers = [], []
        self.callers = set()  # the address of each connection
        self.in_flight = self.peak = 0
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.url = asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()

    @property
    def prompts(self):
        return [body["messages"][-1]["content"] for body in self.bodies]

    def close(self):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, shutdown_timeout=0.01, handler_cancellation=True, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    async def _handle(self, request):
        body = await request.json()
        self.bodies.append(body)
        self.headers.append(request.headers)
        self.callers.add(request.transport.get_extra_info("peername"))
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            await asyncio.sleep(self.latency)
            answer = self.answer(body)
            answer = await answer if inspect.isawaitable(answer) else answer
        finally:
            self.in_flight -= 1
        if isinstance(answer, web.StreamResponse):
            return answer
        return web.json_response(completion(answer) if isinstance(answer, str) else answer)


@pytest.fixture
def endpoint():
    server = MockEndpoint()
    yield server
    server.close()
