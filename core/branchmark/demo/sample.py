"""The sample assistant behind an OpenAI-compatible API on loopback."""

import asyncio
import json
import re
import socket
import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import uvicorn
from pydantic import BaseModel, Field, JsonValue, ValidationError
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from branchmark.demo.agent import Call, next_step
from branchmark.demo.assistant import Answer, Settings, answer
from branchmark.demo.identity import HOST, MODEL, PATH
from branchmark.errors import explain

# Like a model, it takes longer the more it reads and writes. A word counts as a token.
TOKENS_OF_A_CALL = 8
SECONDS_TO_READ = 0.0002
SECONDS_TO_WRITE = 0.001
SECONDS_TO_RECALL = 0.3  # what an answer without retrieval takes, so that stopping early has calls left to save


class _Message(BaseModel):
    role: str
    content: str | None = None
    tool_call_id: str = ""


class _Request(Settings):
    messages: list[_Message] = Field(min_length=1)
    tools: list[JsonValue] = []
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
    step = _next_step(request)
    reply, calls = (Answer(""), [_tool_call(step)]) if isinstance(step, Call) else (step, [])
    read = [message.content or "" for message in request.messages] + [passage.whole for passage in reply.context]
    written = len(reply.text.split()) + TOKENS_OF_A_CALL * len(calls)
    usage = {"prompt_tokens": sum(len(text.split()) for text in read), "completion_tokens": written}
    about = {"model": MODEL, "usage": usage, "context": [f"[{found.id}] {found.whole}" for found in reply.context]}
    recalling = SECONDS_TO_RECALL if request.retriever == "none" else 0
    await asyncio.sleep(request.delay + recalling + usage["prompt_tokens"] * SECONDS_TO_READ)
    ending, finish = ({"tool_calls": calls}, "tool_calls") if calls else ({}, "stop")
    if request.stream:
        last = {"choices": [{"index": 0, "delta": ending, "finish_reason": finish}], **about}
        return StreamingResponse(_stream(reply.text, last), media_type="text/event-stream")
    await asyncio.sleep(written * SECONDS_TO_WRITE)
    message = {"role": "assistant", "content": reply.text, **ending}
    return JSONResponse({"choices": [{"index": 0, "message": message, "finish_reason": finish}], **about})


def _next_step(request: _Request) -> Answer | Call:
    system_prompt = "\n".join(message.content or "" for message in request.messages if message.role == "system")
    question, results = "", dict[str, Any]()
    for message in request.messages:
        if message.role == "user":
            question, results = message.content or "", {}
        elif message.role == "tool":
            results[message.tool_call_id] = message.content
            with suppress(ValueError):
                results[message.tool_call_id] = json.loads(message.content or "")
    if not request.tools:
        return answer(question, system_prompt, request)
    step = next_step(question, system_prompt, results)
    return Answer(step) if isinstance(step, str) else step


def _tool_call(call: Call) -> dict[str, Any]:
    """It calls each tool once for a request, so the tool's name serves as the call's id."""
    function = {"name": call.tool, "arguments": json.dumps({"order": call.order})}
    return {"index": 0, "id": call.tool, "type": "function", "function": function}


async def _stream(text: str, last: dict[str, Any]) -> AsyncIterator[bytes]:
    for word in re.findall(r"\s*\S+", text):
        yield _event({"choices": [{"index": 0, "delta": {"content": word}}]})
        await asyncio.sleep(SECONDS_TO_WRITE)
    yield _event(last)
    yield b"data: [DONE]\n\n"


def _event(data: dict[str, Any]) -> bytes:
    return f"data: {json.dumps(data)}\n\n".encode()
