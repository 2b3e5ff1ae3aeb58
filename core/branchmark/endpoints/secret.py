"""An endpoint's secret: its parts, and keeping it out of whatever is shown or stored."""

import base64
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from itertools import product
from typing import Any, Self

from branchmark.errors import BadInput
from branchmark.model.address import HEADER_NAME
from branchmark.model.chat import Reply

HIDDEN = "[secret]"
MAX_SECRET = 20_000
# Local servers are given stand-ins such as "x", "ollama" or "anything". Hiding those wherever an output holds them
# would change verdicts, so there they are hidden only after a label.
SHORTEST, SHORTEST_ANYWHERE = 4, 6
_WORD = re.compile(r"[A-Za-z][a-z]{,13}|[A-Z]{,14}|[a-z]{,10}[ -][a-z]{,10}|\d{,10}")
_LABEL = r"""(?i:Bearer |(?:key|token|secret|password)[\\"']{,9} ?[:=][ \\"']{,9})"""


@dataclass(frozen=True)
class Secret:
    """As text: the key on the first line, then any secret headers, each as `Name: value`."""

    key: str = field(default="", repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def parse(cls, text: str | None) -> Self:
        key, *lines = [line.strip() for line in (text or "").split("\n")]
        headers = {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines if line)}
        parts = [key, *headers.values()]
        if len(text or "") > MAX_SECRET or not all(part.isascii() and part.isprintable() for part in parts):
            raise BadInput("The key is too long, or holds a character that cannot be sent. Copy it again.")
        if not all(HEADER_NAME.fullmatch(name) and value for name, value in headers.items()):
            raise BadInput("A key is one line, and each secret header is a further line such as 'X-Token: value'.")
        return cls(key.removeprefix("Bearer ").strip(), headers)

    @property
    def parts(self) -> list[str]:
        """What must not be shown. A header's value may open with a scheme, or hold several cookies."""
        values = [piece.split()[-1] for value in self.headers.values() for piece in value.split(";") if piece.strip()]
        return [self.key, *values]

    @property
    def text(self) -> str:
        return "\n".join([self.key, *(f"{name}: {value}" for name, value in self.headers.items())])


class Scrubber:
    """Hides secrets, also where an endpoint has escaped them for JSON, HTML or a URL, or encoded them."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._in_errors: list[re.Pattern[str]] = []
        self._in_outputs: list[re.Pattern[str]] = []
        for secret in sorted(secrets, key=len, reverse=True):  # one may hold another
            self.add(secret)

    def add(self, secret: str) -> None:
        if len(secret) < SHORTEST:
            return
        plain = _escaped_forms(secret)
        is_placeholder = len(secret) < SHORTEST_ANYWHERE or _WORD.fullmatch(secret)
        encoded = (
            [_escaped_forms(base64.b64encode(secret.encode()).decode())] if len(secret) >= SHORTEST_ANYWHERE else []
        )
        encoded += [] if is_placeholder else _encodings(secret)
        self._in_errors += [plain, *encoded]
        self._in_outputs += [re.compile(rf"({_LABEL}){plain.pattern}(?!\w)") if is_placeholder else plain, *encoded]

    def text(self, text: str) -> str:
        return str(_redacted(text, self._in_errors))

    def output(self, text: str) -> str:
        """By the rule for outputs, which leaves a stand-in such as "ollama" alone."""
        return str(_redacted(text, self._in_outputs))

    def reply(self, reply: Reply) -> None:
        if not self._in_outputs:
            return
        whole = repr(reply)
        if any(pattern.search(whole) for pattern in self._in_outputs):
            _redacted(reply, self._in_outputs)


def _escaped_forms(secret: str) -> re.Pattern[str]:
    """Its punctuation may be escaped, also several times over."""

    def spelled(found: re.Match[str]) -> str:
        plain, code = "[ +]" if found[0] == " " else re.escape(found[0]), ord(found[0])
        entity = (
            rf"(?:&|\\{{1,8}}u0026)(?:amp;){{,3}}(?:#0{{,5}}{code};|#(?i:x0{{,5}}{code:x});{_entity_names(found[0])})"
        )
        return rf"(?:{entity}|(?:%(?:25){{,3}}|\\{{1,8}}(?:u00|x))(?i:{code:02x})|\\{{0,7}}{plain})"

    return re.compile(re.sub(r"[\W_]", spelled, secret))


@cache
def _entity_names(sign: str) -> str:
    from html.entities import html5

    return "".join(f"|{name}" for name, meant in html5.items() if meant == sign and name.endswith(";"))


def _encodings(secret: str) -> list[re.Pattern[str]]:
    """With every character escaped, in hexadecimal, and at any place in a longer text that is in base64."""
    raw, forms = secret.encode(), ("&#{};", "&#x{:x};", "&#x{:X};", "%{:02X}", "%{:02x}", "\\u{:04x}", "{:02x}")
    texts = ["".join(map(form.format, raw)) for form in forms]
    for encode, before in product((base64.b64encode, base64.urlsafe_b64encode), range(3)):
        # Only the characters that no neighbour has a part in.
        texts.append(encode(bytes(before) + raw).decode()[(0, 2, 3)[before] : (before + len(raw)) * 4 // 3])
    return [re.compile(re.escape(text)) for text in dict.fromkeys(texts)]


def _redacted(value: Any, patterns: list[re.Pattern[str]]) -> Any:
    """A dataclass is changed in place, in all its fields."""
    if is_dataclass(value):
        for each in fields(value):
            setattr(value, each.name, _redacted(getattr(value, each.name), patterns))
    if isinstance(value, dict):
        return {_redacted(key, patterns): _redacted(item, patterns) for key, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item, patterns) for item in value]
    if isinstance(value, str):
        for pattern in patterns:
            value = pattern.sub(rf"\1{HIDDEN}" if pattern.groups else HIDDEN, value)
    return value
