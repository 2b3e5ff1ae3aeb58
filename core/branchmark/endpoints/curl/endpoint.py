"""The endpoint that a curl command calls: one of the presets, or else any HTTP API."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlencode, urlsplit

import orjson

from branchmark.endpoints.curl.body import make_template, without_secrets
from branchmark.endpoints.curl.command import Command, read_command
from branchmark.endpoints.curl.keys import PLACEHOLDER, Keys, shown
from branchmark.endpoints.presets import PRESETS
from branchmark.endpoints.secret import Secret
from branchmark.errors import BadInput

# What every request sets for itself.
_OWN_HEADERS = re.compile(
    r"(?i)host|authority|content-length|connection|transfer-encoding|accept-encoding|te|expect|accept: .*\*/\*.*"
    r"|content-type: application/json(; ?charset=utf-8)?|content-type: (multipart/|application/x-www).*"
)
# What describes the browser, or belongs to one request alone. An idempotency key would get every test the same answer.
_PASSING_HEADERS = re.compile(
    r"(?i)sec-.*|priority|dnt|pragma|cache-control|referer|if-.*|upgrade-insecure-requests|user-agent: Mozilla/.*"
    r"|(x-)?idempotency-key|(x-)?(request|correlation)-id|trace(parent|state)|sentry-trace|baggage|postman-token"
)
_CONVERSATION_HEADER = re.compile(r"(?i)(x-)?(conversation|chat|thread)-id")
_OUTPUT_PATHS = {
    ":generatecontent": "$.candidates[0].content.parts[*].text",
    ":streamgeneratecontent": "$.candidates[0].content.parts[*].text",
    "/v1/completions": "$.choices[0].text",
    ":11434/api/chat": "$.message.content",  # Ollama
    ":11434/api/generate": "$.response",
}
_IN_URL = re.compile(r"(?<!\w)\$[{(A-Za-z_](?!\w*=)|%[A-Z_]{3,}%|[<{]|(?i:\byour[-_])")


@dataclass(frozen=True)
class Pasted:
    config: dict[str, Any]  # not yet checked: it may have placeholders for a person to replace
    secret: Secret = field(default_factory=Secret)
    notes: list[str] = field(default_factory=list)  # what was not carried over, and what is left to do

    @property
    def secret_headers(self) -> str:
        return self.secret.text.partition("\n")[2]


def from_curl(text: str) -> Pasted:
    command = read_command(text)
    notes, keys = command.notes, Keys(command.notes)
    url = _split(command.url)
    headers = keys.take_headers(_lasting_headers(command))
    query = [pair for text in (url.query, *command.query) for pair in parse_qsl(text, keep_blank_values=True)]
    query = [pair for pair in query if not keys.take_field("query", *pair)]
    body = without_secrets(_body(command), keys, "body")
    if credentials := command.user or unquote(url.netloc.rpartition("@")[0]):
        keys.take_user(credentials)
    proxy = command.proxy and _split(command.proxy)
    if proxy and "@" in proxy.netloc:
        keys.headers["Proxy-Authorization"] = unquote(proxy.netloc.rpartition("@")[0])
    preset = _preset(url, command, body)
    keys.settle(PRESETS[preset].key_header)
    for name in [name for name, value in headers.items() if keys.is_key(value)]:
        keys.headers[name] = headers.pop(name)
    config: dict[str, Any] = {"preset": preset, **keys.auth, "timeout": command.timeout}
    if preset != "http":
        config["model"] = _model(body, notes)
        usual = {*PRESETS[preset].headers.items(), ("accept", "application/json")}
        headers = {name: value for name, value in headers.items() if (name.lower(), value) not in usual}
    elif command.method == "GET":
        config |= _any_http(url, command, dict(query))
        query = []
    else:
        config |= _any_http(url, command, body)
    notes += [
        f"The header {name} holds a placeholder. Replace it with the value."
        for name, value in headers.items()
        if PLACEHOLDER.fullmatch(value) and not _CONVERSATION_HEADER.fullmatch(name)
    ]
    config |= {"url": _address(url, query, keys), "headers": headers, "proxy": proxy and _address(proxy, [], keys)}
    secret = Secret.parse(Secret(keys.key, keys.headers).text)
    return Pasted({name: value for name, value in config.items() if value}, secret, list(dict.fromkeys(notes)))


def _split(url: str) -> SplitResult:
    url = re.sub(r"\\([\[\]{}])", r"\1", url)  # escaped from curl's own patterns
    try:
        return urlsplit(url if "://" in url or _IN_URL.match(url) else f"http://{url}")
    except ValueError:
        raise BadInput("The command's URL cannot be read.") from None


def _address(url: SplitResult, query: list[tuple[str, str]], keys: Keys) -> str:
    path = "/".join("KEY" if keys.is_key(unquote(part)) else part for part in url.path.split("/"))
    if path != url.path:
        keys.notes.append("The URL's path holds a key, which is left out: a key cannot be sent there.")
    if copies := [pair for pair in query if keys.is_key("=".join(pair))]:
        keys.notes.append("A part of the URL's query holds a key, and is left out.")
    text = urlencode([pair for pair in query if pair not in copies], safe="${}<>/:,", quote_via=quote)
    address = SplitResult(url.scheme, url.netloc.rpartition("@")[2], path, text, "").geturl()
    if _IN_URL.search(address):
        keys.notes.append("The URL holds a placeholder. Replace it with the value (--url).")
    if re.search(r"(?i)(conversation|thread|chat|session)(s?/[\w-]{0,40}\d[\w-]{7}|[-_]?id=\w)", address):
        keys.notes.append(
            "The URL seems to name one conversation. Put {{ conversation_id }} there, or all tests share it."
        )
    return address


def _lasting_headers(command: Command) -> dict[str, str]:
    def matching(pattern: re.Pattern[str]) -> list[str]:
        return [
            name
            for name, value in command.headers.items()
            if pattern.fullmatch(name) or pattern.fullmatch(f"{name}: {value}")
        ]

    if passing := matching(_PASSING_HEADERS):
        command.notes.append(
            f"These headers of the browser, or of that one request, are left out: {', '.join(passing)}."
        )
    for name in matching(_CONVERSATION_HEADER):
        command.headers[name] = "{{ conversation_id }}"
        command.notes.append(f"Each test gets a new {name}, so that tests do not share one conversation.")
    dropped = {*passing, *matching(_OWN_HEADERS)}
    return {name: value for name, value in command.headers.items() if name not in dropped}


def _body(command: Command) -> Any:
    if not command.data:
        return None
    text = ("" if command.data[0].lstrip()[:1] in ("{", "[") else "&").join(command.data)
    for written in (text, text.replace('\\"', '"')):  # PowerShell needs quotes escaped inside quotes
        with suppress(orjson.JSONDecodeError, orjson.JSONEncodeError):
            if isinstance(body := orjson.loads(written), dict | list):
                return orjson.loads(orjson.dumps(body))  # which limits its depth
    if re.match(r"[\w.\[\]%-]+=", text):
        command.notes.append("The command sends a form. Its fields will be sent as JSON, which the API may not take.")
        return dict(parse_qsl(text, keep_blank_values=True))
    command.notes.append(
        "The body is not JSON, and is left out. Look in it for a comment, a variable or a stray comma."
    )
    return None


def _preset(url: SplitResult, command: Command, body: Any) -> str:
    def has(name: str) -> bool:
        return body is None or (isinstance(body, dict) and name in body)

    path, headers = url.path.rstrip("/"), set(map(str.lower, command.headers))
    if command.method != "POST":
        return "http"
    if path.endswith("/chat/completions") and has("messages"):
        return "azure" if "api-key" in headers or "/openai/deployments/" in path else "openai"
    if path.endswith(("/v1/responses", "/openai/responses")) and has("input"):
        return "responses"
    if path.endswith("/v1/messages") and has("messages") and ("anthropic-version" in headers or has("max_tokens")):
        return "anthropic"
    return "http"


def _model(body: dict[str, Any] | None, notes: list[str]) -> str | None:
    """A preset writes its own body, so the model is all that the endpoint keeps of this one."""
    body = body or {}
    turns = body.get("messages") or body.get("input")
    roles = [turn.get("role") for turn in turns if isinstance(turn, dict)] if isinstance(turns, list) else []
    rest = ["the system prompt"] * ("system" in roles or "developer" in roles)
    rest += [
        shown(name)
        for name, value in body.items()
        if name not in ("model", "messages", "input") and (name, value) != ("stream", False)
    ]
    if rest:
        notes.append(f"These are settings of a run, so give them when you execute one: {', '.join(rest)}.")
    model = body.get("model")
    if isinstance(model, str) and PLACEHOLDER.fullmatch(model):
        notes.append("The command has only a placeholder for the model. Enter its name (--model).")
        return None
    return model if isinstance(model, str) else None


def _any_http(url: SplitResult, command: Command, body: Any) -> dict[str, Any]:
    method = command.method if command.method in ("POST", "PUT", "GET") else "POST"
    if method != command.method:
        command.notes.append("Only POST, PUT and GET can be sent, so the method is now POST.")
    if method == "GET" and command.data:
        command.notes.append("The body is left out: GET sends only a query.")
    make_template(body or {}, command.notes)
    output = next((path for end, path in _OUTPUT_PATHS.items() if (url.netloc + url.path).lower().endswith(end)), None)
    if not output:
        command.notes.append(
            "The whole reply is the output until you say where it holds the answer (--set response=…)."
        )
    return {"method": method, "body": body, "response": output and {"output": output}}
