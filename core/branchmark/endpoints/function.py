"""A Python function as the endpoint."""

import asyncio
import contextvars
import hashlib
import inspect
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from functools import partial
from importlib.util import find_spec
from itertools import chain
from typing import Any

from pydantic_core import to_jsonable_python

from branchmark.endpoints.failures import CallError, EndpointDown, Unreadable
from branchmark.endpoints.presets.messages import openai_messages
from branchmark.endpoints.replies import (
    as_count,
    as_text,
    as_tool_call,
    parse_json,
    set_reasoning_apart,
    whole_characters,
)
from branchmark.endpoints.steps import add_calls, are_messages, drop_earlier_turns, read_steps, with_reported
from branchmark.endpoints.transcripts import read_messages, with_steps
from branchmark.errors import BadInput
from branchmark.model.chat import MAX_AMOUNT, NO_STEPS, Message, Reply, Request
from branchmark.model.endpoint import FunctionRef
from branchmark.model.spec import MAX_CONCURRENCY

# These import only OpenTelemetry's API, and their spans go nowhere until a provider is set.
_INSTRUMENTED = ("pydantic_ai", "openinference.instrumentation", "opentelemetry.instrumentation")
_TEXT_KEYS = ("content", "answer", "text", "response", "reply")  # of a dict with calls, but no `output`
_LAST_POSITIONAL = inspect.Parameter.VAR_POSITIONAL
_OFFERED: dict[str, Callable[[Request], Any]] = {
    "prompt": lambda request: request.messages[-1].content,
    "messages": lambda request: openai_messages(request, system_prompt=False),
    "vars": lambda request: dict(request.vars),
    "params": lambda request: dict(request.params),
    "tools": lambda request: list(request.tools),
    "model": lambda request: request.model,
    "system_prompt": lambda request: request.system_prompt,
    "conversation_id": lambda request: request.conversation_id,
}


class FunctionClient:
    """The function gets the prompt first, and by keyword whatever else its signature names."""

    throttled = 0

    def __init__(self, fn: Callable[..., Any]) -> None:
        if not callable(fn):
            raise BadInput(f"The endpoint must be a function, not {type(fn).__name__}.")
        self._fn = fn
        try:
            parameters = list(inspect.signature(fn).parameters.values())
        except ValueError:  # some built-in functions have none
            parameters = [inspect.Parameter("text", inspect.Parameter.POSITIONAL_ONLY)]
        self._first = parameters.pop(0).name if parameters and parameters[0].kind <= _LAST_POSITIONAL else None
        self._named = [each for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
        is_async = inspect.iscoroutinefunction(fn) or inspect.isasyncgenfunction(fn)
        self._threads = None if is_async else ThreadPoolExecutor(MAX_CONCURRENCY, "branchmark-endpoint")
        self._instrumented = any(name in sys.modules for name in _INSTRUMENTED) and find_spec("opentelemetry.sdk")
        self._watching = False

    async def call(self, request: Request) -> Reply:
        """Unless the function returns its steps, its spans give them."""
        if not (request.trace_id and self._has_spans()):
            return await self._call(request)
        from branchmark.endpoints.span_steps import steps_from
        from branchmark.endpoints.spans import collecting

        with collecting(request.trace_id) as spans:
            try:
                reply = await self._call(request)
            except CallError as error:
                if steps := steps_from(spans):
                    error.partial = with_steps(Reply(""), steps)
                raise
        if not reply.recorded_steps and (steps := steps_from(spans)):
            if any(step.kind in ("model", "tool") for step in steps):
                reply.unmatched = []
            returned = [step for step in reply.steps if step.kind == "tool"]
            traced = any(step.kind == "tool" for step in steps)
            with_steps(reply, steps if traced else steps + returned)
        return reply

    def _has_spans(self) -> bool:
        """Only a program that traces pays for it."""
        if not self._watching and ("opentelemetry.sdk.trace" in sys.modules or self._instrumented):
            from branchmark.endpoints.spans import watch_providers

            watch_providers(set_one=bool(self._instrumented))
            self._watching = True
        return self._watching

    async def _call(self, request: Request) -> Reply:
        bound = self._bound(request)
        try:
            if self._threads:
                loop = asyncio.get_running_loop()
                answer, seconds = await loop.run_in_executor(self._threads, contextvars.copy_context().run, _run, bound)
            else:
                answer, seconds = _run(bound)
            started = time.perf_counter()
            if inspect.isawaitable(answer):
                answer = await answer
            elif inspect.isasyncgen(answer):
                answer = "".join([as_text(piece) async for piece in answer])
            seconds += time.perf_counter() - started
            reply = _reply(answer, request.messages)
            if not 0 <= (reply.cost or 0) < MAX_AMOUNT:
                raise CallError(f"The function gave the cost {reply.cost}, which cannot be one call's in dollars.")
        except (CallError, EndpointDown):
            raise
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():  # the run is stopping
                raise asyncio.CancelledError from error
            raise CallError(whole_characters(f"The function raised {type(error).__name__}: {error}")) from error
        if reply.latency is None:
            reply.latency = seconds
        set_reasoning_apart(reply)
        return reply

    async def aclose(self) -> None:
        if self._threads:
            self._threads.shutdown(wait=False, cancel_futures=True)

    def _bound(self, request: Request) -> Callable[[], Any]:
        keywords = {}
        if request.messages[-1].role == "tool" and "messages" not in (self._first, *(p.name for p in self._named)):
            raise EndpointDown("The function has no parameter `messages`, so tool results cannot be sent to it.")
        for parameter in self._named:
            name = parameter.name
            if name in _OFFERED:
                value = _OFFERED[name](request)
                if value is not None or parameter.default is parameter.empty:
                    keywords[name] = value
            elif name in request.vars or name in request.params:
                keywords[name] = request.vars[name] if name in request.vars else request.params[name]
        if self._first is None:
            return partial(self._fn, **keywords)
        first = _OFFERED.get(self._first, _OFFERED["prompt"])(request)
        return partial(self._fn, request.vars.get(self._first, "") if first == "" else first, **keywords)


def describe_function(fn: Callable[..., Any]) -> FunctionRef:
    """Stored runs are resumed by `source_hash`, so how it is made must never change."""
    from branchmark.model.captured.walk import values_hash

    given, bound = fn, []
    while isinstance(fn, partial):
        bound.append(to_jsonable_python([fn.args, fn.keywords], fallback=lambda value: type(value).__name__))
        fn = fn.func
    subject: Any = inspect.unwrap(fn) if inspect.isroutine(fn) or inspect.isclass(fn) else type(fn)
    digest = hashlib.sha256(f"{source_of(subject)}{bound or ''}".encode(errors="replace")).hexdigest()
    return FunctionRef(name=subject.__name__, source_hash=digest[:12], values_hash=values_hash(given, subject))


def source_of(subject: Any) -> str:
    try:
        return inspect.getsource(subject)
    except (OSError, TypeError):  # typed at a prompt, or built in
        code = getattr(subject, "__code__", None)
        constants = [each for each in code.co_consts if isinstance(each, str | int | float)] if code else []
        return repr((code.co_code, code.co_names, constants)) if code else str(subject.__qualname__)


def call_for_future(bound: Callable[[], Any]) -> Any:
    try:
        return bound()
    except StopIteration as error:  # a future cannot carry it
        raise RuntimeError("StopIteration") from error


def _run(bound: Callable[[], Any]) -> tuple[Any, float]:
    started, answer = time.perf_counter(), call_for_future(bound)
    return "".join(map(as_text, answer)) if inspect.isgenerator(answer) else answer, time.perf_counter() - started


def _reply(answer: Any, sent: Sequence[Message]) -> Reply:
    if isinstance(answer, str):
        return Reply(whole_characters(answer), unmatched=[NO_STEPS])
    if isinstance(answer, Reply):  # its fields hold whatever the function put there, so it is read like a dict
        fields = asdict(answer)
        return replace(_reply(fields | {"steps": fields["recorded_steps"]}, sent), first_token=answer.first_token)
    if answer is None:
        raise CallError("The function returned None. Return the answer's text, or a dict with an 'output'.")
    plain = as_plain(answer)
    if _is_chat(plain):
        plain = {"messages": plain}
    elif not (
        isinstance(answer, Mapping) and ({"output", "tool_calls"} & plain.keys() or _is_chat(plain.get("messages")))
    ):
        return Reply(as_text(plain), unmatched=[NO_STEPS])
    lists = (plain.get("steps"), are_messages(plain.get("messages")) and plain["messages"])
    reports = [items for items in lists if items and isinstance(items, list)]
    if "output" not in plain:
        plain["output"] = _output_in(plain, reports, sent)
    context, cost = plain.get("context") or [], plain.get("cost")
    calls = plain.get("tool_calls") or []
    reply = Reply(
        output=as_text(plain.get("output")),
        reasoning=as_text(plain.get("reasoning")),
        context=[as_text(passage) for passage in (context if isinstance(context, list) else [context])],
        tool_calls=[as_tool_call(call) for call in (calls if isinstance(calls, list) else [calls])],
        cut_off=bool(plain.get("cut_off")),
        refused=bool(plain.get("refused")),
        model=as_text(plain.get("model")) or None,
        input_tokens=as_count(plain.get("input_tokens")),
        output_tokens=as_count(plain.get("output_tokens")),
        cost=None if cost is None else float(cost),
        conversation_id=as_text(plain.get("conversation_id")) or None,
    )
    if len(reports) == 1:
        with_reported(reply, reports[0])
    elif reports:
        own, chat = (with_reported(Reply(reply.output), items) for items in reports)
        for part in (own, chat):  # either may hold the earlier turns
            drop_earlier_turns(part, sent)
        reply.received = chat.received or own.received
        with_steps(reply, add_calls(own.recorded_steps, chat.recorded_steps))
    if not (reply.recorded_steps or "tool_calls" in plain or plain.get("steps") == []):
        reply.unmatched = [NO_STEPS]
    return reply


def _output_in(plain: dict[str, Any], reports: list[list[Any]], sent: Sequence[Message]) -> Any:
    """The last thing that the model said, unless that was before it was asked."""
    if (
        reports
        and are_messages(reports[-1])
        and sent[-1].role == "user"
        and sent[-1:] == read_messages(reports[-1])[-1:]
    ):
        return ""
    said = (step.output for items in reversed(reports) for step in read_steps(items)[::-1] if step.kind == "model")
    return next(chain(said, (plain[key] for key in _TEXT_KEYS if key in plain)), None)


def _is_chat(value: Any) -> bool:
    """A list that no assistant speaks in is an answer that happens to have roles."""
    try:
        return are_messages(value) and any(message.role == "assistant" for message in read_messages(value))
    except Unreadable:
        return False


def as_plain(value: Any) -> Any:
    """As JSON holds it."""
    return parse_json(as_text([to_jsonable_python(value, fallback=_plain)]))[0]


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)  # NumPy's numbers and arrays
