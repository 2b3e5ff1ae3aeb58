"""The sample assistant behind an OpenAI-compatible API on loopback."""

import asyncio
import json
import re
import socket
import threading
from collections.abc import AsyncIterator
from typing import Any

import uvicorn
from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from branchmark.demo.assistant import Answer, Settings, answer
from branchmark.demo.identity import HOST, MODEL, PATH
from branchmark.errors import explain

# Like a model, it takes longer the more it reads and writes. A word counts as a token.
SECONDS_TO_READ = 0.0002
SECONDS_TO_WRITE = 0.001


class _Message(BaseModel):
    role: str
    content: str


class _Request(Settings):
    messages: list[_Message] = Field(min_length=1)
    stream: bool = False
    delay: float = Field(0, ge=0, le=10)  # seconds added to each answer, to watch a run in progress


class SampleServer:
    """Serves from a thread until it is closed. Raises `OSError` if the port is taken; 0 takes a free one."""

    def __init__(self, port: int = 0) -> None:
        # The socket listens from here on, so a call that arrives before the thread is ready waits for it.
        listener = socket.create_server((HOST, port), backlog=1024)
        self.url = f"http://{HOST}:{listener.getsockname()[1]}{PATH}"
        app = Starlette(routes=[Route(f"{PATH}/chat/completions", _complete, methods=["POST"])])
        config = uvicorn.Config(app, lifespan="off", ws="none", log_config=None, access_log=False)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], name="sample", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._server.should_exit = self._server.force_exit = True
        self._thread.join()


async def _complete(http: Request) -> Response:
    try:
        request = _Request.model_validate_json(await http.body())
    except ValidationError as error:
        return JSONResponse({"error": {"message": explain(error)}}, 400)
    except ClientDisconnect:
        return Response(status_code=400)
    system_prompt = "\n".join(message.content for message in request.messages if message.role == "system")
    reply = answer(request.messages[-1].content, system_prompt, request)
    read = [message.content for message in request.messages] + [passage.whole for passage in reply.context]
    usage = {"prompt_tokens": sum(len(text.split()) for text in read), "completion_tokens": len(reply.text.split())}
    about = {"model": MODEL, "usage": usage, "context": [f"[{found.id}] {found.whole}" for found in reply.context]}
    await asyncio.sleep(request.delay + usage["prompt_tokens"] * SECONDS_TO_READ)
    if request.stream:
        return StreamingResponse(_stream(reply, about), media_type="text/event-stream")
    await asyncio.sleep(usage["completion_tokens"] * SECONDS_TO_WRITE)
    choice = {"index": 0, "message": {"role": "assistant", "content": reply.text}, "finish_reason": "stop"}
    return JSONResponse({"choices": [choice], **about})


async def _stream(reply: Answer, about: dict[str, Any]) -> AsyncIterator[bytes]:
    for word in re.findall(r"\s*\S+", reply.text):
        yield _event({"choices": [{"index": 0, "delta": {"content": word}}]})
        await asyncio.sleep(SECONDS_TO_WRITE)
    yield _event({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], **about})
    yield b"data: [DONE]\n\n"


def _event(data: dict[str, Any]) -> bytes:
    return f"data: {json.dumps(data)}\n\n".encode()
