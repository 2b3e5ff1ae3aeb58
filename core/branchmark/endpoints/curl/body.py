"""Turning the body of a pasted request into a template, with the prompt's place marked."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from branchmark.endpoints.curl.keys import PLACEHOLDER, Keys, shown

INPUT = "{{ input }}"
_PROMPT_NAME = re.compile(
    r"(?i)(user|chat)?[-_]?(prompt|question|query|inputs?|message|msg|text|content|utterance|q)([-_]?text)?"
)
_NOT_PROMPT_NAME = re.compile(r"(?i)system.*|instructions?|tools|functions|model|role|type|.*history")
_CONVERSATION_NAME = re.compile(r"(?i)(conversation|session|chat|thread)[-_]?id")
_GRAPHQL = re.compile(r"\s*(query|mutation|subscription)\b[^{]*\{")


class _Text(NamedTuple):
    holder: Any  # the object or list
    at: Any
    name: str  # of the nearest field
    may_be_prompt: bool

    @property
    def value(self) -> str:
        return str(self.holder[self.at])


def without_secrets(body: Any, keys: Keys, place: str, *, within: str | None = None) -> Any:
    if isinstance(body, list):
        kept = (item for item in body if not keys.take_field(place, within or "", item, within=within or ""))
        return [without_secrets(item, keys, place, within=within or "") for item in kept]
    if isinstance(body, str) and keys.is_key(body):
        keys.notes.append(f"A key in the text of {shown(within or '')} is left out.")
        return keys.hidden(body)
    if not isinstance(body, dict):
        return body
    return {
        name: without_secrets(value, keys, place, within=name)
        for name, value in body.items()
        if not keys.take_field(place, name, value, within=within)
    }


def make_template(body: Any, notes: list[str]) -> None:
    """Changes the body in place."""
    _drop_earlier_turns(body, notes)
    texts = list(_texts(body, "", True))
    candidates = [text for text in texts if text.may_be_prompt and not _GRAPHQL.match(text.value)]
    prompt = max(reversed(candidates), key=_likelihood, default=None)
    if prompt and not any(_likelihood(prompt)[:3]):
        prompt = None
    for text in texts:
        if text is prompt:
            text.holder[text.at] = INPUT
        elif text.value and _CONVERSATION_NAME.fullmatch(text.name):
            text.holder[text.at] = "{{ conversation_id }}"
            notes.append(f"Each test gets a new {text.name!r}, so that tests do not share one conversation.")
        else:
            if PLACEHOLDER.fullmatch(text.value):
                notes.append(f"{shown(text.name)} in the body holds a placeholder. Replace it with the value.")
            if "{{" in text.value or "{%" in text.value:  # it stays text
                text.holder[text.at] = re.sub(r"\{+[%#]?", lambda found: f"{{{{ '{found[0]}' }}}}", text.value)
    if prompt is None:
        notes.append(f"The request has no text that looks like a prompt. Put {INPUT} where it belongs in the body.")
    elif isinstance(body, dict) and body.get("messages") == [{"role": "user", "content": INPUT}]:
        body["messages"] = "{{ messages }}"


def _likelihood(text: _Text) -> tuple[bool, bool, bool, int]:
    is_marked = re.fullmatch(r"\{\{ ?(input|prompt) ?\}\}", text.value) is not None
    return is_marked, bool(_PROMPT_NAME.fullmatch(text.name)), " " in text.value.strip(), len(text.value)


def _texts(value: Any, name: str, may_be_prompt: bool) -> Iterator[_Text]:
    if isinstance(value, dict) and str(value.get("role", "user")).lower() not in ("user", "human"):
        may_be_prompt = False
    for at, item in value.items() if isinstance(value, dict) else enumerate(value):
        own = at if isinstance(at, str) else name
        may_be = may_be_prompt and not _NOT_PROMPT_NAME.fullmatch(own)
        if isinstance(item, str):
            yield _Text(value, at, own, may_be)
        elif isinstance(item, dict | list):
            yield from _texts(item, own, may_be)


def _drop_earlier_turns(body: Any, notes: list[str]) -> None:
    """They would be sent before every test."""
    for name, value in body.items() if isinstance(body, dict) else ():
        _drop_earlier_turns(value, notes)
        if not isinstance(value, list):
            continue
        if name.lower().endswith("history"):
            kept = []
        elif all(isinstance(item, dict) and "role" in item for item in value):
            last = [item for item in value if str(item["role"]).lower() in ("user", "human")][-1:]
            kept = [item for item in value if item["role"] in ("system", "developer")] + last if last else value
        else:
            continue
        if len(kept) < len(value):
            body[name] = kept
            notes.append(f"The earlier turns in {shown(name)} are left out.")
