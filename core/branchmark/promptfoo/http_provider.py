"""promptfoo's HTTP provider as our `http` preset."""

import json
import re
from contextlib import suppress
from functools import partial
from typing import Any

from branchmark.endpoints.curl.body import without_secrets
from branchmark.endpoints.curl.keys import Keys, shown
from branchmark.metrics.promptfoo import VARIABLE
from branchmark.model.endpoint import REQUEST_NAMES
from branchmark.promptfoo.losses import Lost, map_texts, require_known
from branchmark.promptfoo.nunjucks import as_jinja
from branchmark.promptfoo.prompts import as_json
from branchmark.promptfoo.source import Source

_PATH = re.compile(r"""json((?:\??\.[A-Za-z_]\w*|\[\d+\]|\[["'][\w -]+["']\])*);?""")


def http_endpoint(source: Source, config: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    """The endpoint's fields, and the body as promptfoo has it. `config` has neither the address nor the headers."""
    method = str(config.pop("method", "GET")).upper()
    parser = str(config.pop("transformResponse", None) or config.pop("responseParser", "json")).strip()
    body = config.pop("queryParams" if method == "GET" else "body", None)
    require_known(config, ("maxRetries",), "config.")
    if not (path := _PATH.fullmatch(parser)):
        raise Lost("Its `transformResponse` is code, and only a path such as json.answer is carried over")
    with suppress(ValueError, TypeError, RecursionError):
        body = json.loads(body)
    if not isinstance(body, dict | list):
        raise Lost("Its `body` is not JSON" if body else f"It has no `{'queryParams' if method == 'GET' else 'body'}`")
    ours = map_texts(body, partial(_ours, source))
    _require_no_secret(ours)
    endpoint = {"preset": "http", **({} if method == "POST" else {"method": method}), "body": ours}
    return endpoint | ({"response": {"output": "$" + path[1].replace("?.", ".")}} if path[1] else {}), body


def _require_no_secret(body: Any) -> None:
    """By the rules for a pasted request. A text with a placeholder is filled in from each test."""
    keys, fixed = Keys([]), map_texts(body, lambda text: "" if "{{" in text else text)
    if without_secrets(fixed, keys, "body") != fixed:
        where = shown(keys.taken[0]) if keys.taken else "A text"
        raise Lost(f"{where} in its body looks like a secret, which would be written into a file")


def _ours(source: Source, text: str) -> Any:
    if not source.nunjucks.names(text):
        return source.fixed(text)

    def placeholder(found: re.Match[str]) -> str:
        name = f"vars.{found[1]}" if found[1] in REQUEST_NAMES - {"prompt"} else found[1]
        is_alone = found[0] == text and name != "prompt"  # it would keep its type, and promptfoo sends text
        return f"{{{{ {name}{' | string' * is_alone} }}}}"

    return VARIABLE.sub(placeholder, as_jinja(text))


def with_messages(body: Any) -> Any:
    """Where the prompt is a chat, promptfoo sends its messages in place of a lone placeholder."""
    if isinstance(body, dict):
        return {key: with_messages(value) for key, value in body.items()}
    return "{{ messages }}" if body == "{{ prompt }}" else body


def sent_body(source: Source, body: Any, values: dict[str, Any]) -> Any:
    """What promptfoo sends: a text that comes to be a JSON object or list is parsed."""

    def sent(template: str) -> Any:
        text = source.nunjucks.render(template, values)
        return text if (parsed := as_json(text)) is None else parsed

    return map_texts(body, sent)
