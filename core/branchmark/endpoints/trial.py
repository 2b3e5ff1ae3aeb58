"""Testing a connection: one call, with the request and the response in full."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import orjson

from branchmark.endpoints.failures import CallError, EndpointDown
from branchmark.endpoints.replies import parse_json
from branchmark.endpoints.secret import HIDDEN
from branchmark.model.chat import Message, Reply, Request
from branchmark.model.endpoint import EndpointConfig

LONGEST_WAIT = 60
SHOWN = 20_000


@dataclass(slots=True)
class Trial:
    """Secrets are hidden in every part."""

    request: str = ""
    status: int | None = None
    raw: str = ""
    reply: Reply | None = None
    error: str | None = None
    unmatched: dict[str, str] = field(default_factory=dict)  # the response paths that found nothing, by name


async def try_once(
    config: EndpointConfig, secret: str | None, prompt: str, *, stream: bool, variables: Mapping[str, Any]
) -> Trial:
    import httpx

    from branchmark.endpoints.calls import with_conversation
    from branchmark.endpoints.exchange import Exchange, RawResponse

    exchange = Exchange(config.model_copy(update={"timeout": min(config.timeout, LONGEST_WAIT)}), secret)
    trial, received, prepared, hide = Trial(), RawResponse(), None, exchange.scrubber.text
    try:
        request = Request([Message("user", prompt)], vars=variables, stream=stream)
        prepared = exchange.prepare(with_conversation(request, config))
        trial.reply = await exchange.send(prepared, received)
        trial.unmatched = {name: path for name, path in config.response or () if path and name in trial.reply.unmatched}
    except (CallError, EndpointDown) as error:
        trial.error = hide(str(error))
    finally:
        await exchange.aclose()
    if prepared:
        assert isinstance(prepared.stream, httpx.ByteStream)
        headers = [
            f"{name}: {_masked(value) if name.lower() in exchange.secret_headers else value}"
            for name, value in ((name.decode(), value.decode()) for name, value in prepared.headers.raw)
        ]
        body = _readable(b"".join(prepared.stream))
        trial.request = hide("\n".join([f"{prepared.method} {prepared.url}", *headers, "", body])).strip()[:SHOWN]
    trial.status, trial.raw = received.status, hide(_readable(received.raw))[:SHOWN]
    return trial


def _masked(header: str) -> str:
    scheme = header.partition(" ")[0]
    return f"{scheme} {HIDDEN}" if scheme in ("Bearer", "Basic") else HIDDEN


def _readable(raw: bytes) -> str:
    try:
        return orjson.dumps(parse_json(raw), option=orjson.OPT_INDENT_2).decode()
    except (ValueError, TypeError):
        return raw.decode(errors="replace")
