"""An OpenAI-style endpoint that costs far less than any client: `python endpoint.py LATENCY RATE`.

It echoes the last message, in events if asked to stream, and plays a judge for the model `judge`. As the model `agent`
it calls a tool nine times, and then echoes the prompt. Above RATE requests a second it answers 429. `GET /stats` tells
what it saw. It prints its port, and ends when its input closes.
"""

import asyncio
import re
import sys
import time

import orjson
import uvloop

LATENCY, RATE = map(float, sys.argv[1:3])
LENGTH = re.compile(rb"(?i)\r\ncontent-length: *(\d+)")
TOOL_CALLS = 9
VERDICT = '{"reason": "It is right.", "score": 5, "winner": "A"}'
USAGE = {"prompt_tokens": 12, "completion_tokens": 12, "total_tokens": 24}

stats = {"answered": 0, "refused": 0, "first": 0.0, "last": 0.0}
bucket = {"tokens": RATE, "at": time.monotonic()}  # it holds one second's worth


def admitted() -> bool:
    now = time.monotonic()
    bucket["tokens"], bucket["at"] = min(RATE, bucket["tokens"] + (now - bucket["at"]) * RATE), now
    if bucket["tokens"] < 1:
        return False
    bucket["tokens"] -= 1
    return True


def agent_choice(messages: list[dict]) -> dict:
    page = sum(message["role"] == "tool" for message in messages)
    if page == TOOL_CALLS:
        return {
            "index": 0,
            "message": {"role": "assistant", "content": messages[0]["content"]},
            "finish_reason": "stop",
        }
    call = {
        "id": f"call{page}",
        "type": "function",
        "function": {"name": "look_up", "arguments": f'{{"page": {page}}}'},
    }
    return {
        "index": 0,
        "message": {"role": "assistant", "content": None, "tool_calls": [call]},
        "finish_reason": "tool_calls",
    }


class Connection(asyncio.Protocol):
    def connection_made(self, transport: asyncio.Transport) -> None:
        self.transport, self.received = transport, b""

    def data_received(self, data: bytes) -> None:
        self.received += data
        head, ended, body = self.received.partition(b"\r\n\r\n")
        length = LENGTH.search(head)
        if not ended or (length and len(body) < int(length[1])):
            return
        self.received = b""
        if not length:
            self.send(orjson.dumps(stats))
            return
        stats["first"] = stats["first"] or time.monotonic()
        if RATE and not admitted():
            stats["refused"] += 1
            self.send(b'{"error": {"message": "Rate limit reached"}}', b"429 Too Many Requests\r\nRetry-After: 1")
        elif LATENCY:
            asyncio.get_running_loop().call_later(LATENCY, self.answer, orjson.loads(body))
        else:
            self.answer(orjson.loads(body))

    def answer(self, request: dict) -> None:
        stats["answered"] += 1
        stats["last"] = time.monotonic()
        text = VERDICT if request.get("model") == "judge" else f"echo: {request['messages'][-1]['content']}"
        reply = {"id": "1", "object": "chat.completion", "created": 0, "model": "echo"}
        if request.get("model") == "agent":
            self.send(orjson.dumps(reply | {"choices": [agent_choice(request["messages"])], "usage": USAGE}))
            return
        if not request.get("stream"):
            choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
            self.send(orjson.dumps(reply | {"choices": [choice], "usage": USAGE}))
            return
        events = [
            reply | {"choices": [{"index": 0, "delta": {"content": word}}]} for word in re.findall(r"\s*\S+", text)
        ]
        events.append(reply | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "usage": USAGE})
        body = b"".join(b"data: %s\n\n" % orjson.dumps(event) for event in events) + b"data: [DONE]\n\n"
        self.send(body, kind=b"text/event-stream")

    def send(self, body: bytes, status: bytes = b"200 OK", kind: bytes = b"application/json") -> None:
        if not self.transport.is_closing():
            head = b"HTTP/1.1 %s\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n" % (status, kind, len(body))
            self.transport.write(head + body)


async def serve() -> None:
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", 0, backlog=4096)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


uvloop.run(serve())
