"""What an endpoint's URL and headers may hold. They are shown and exported, so a secret is not among it."""

import re
import socket
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Any
from urllib.parse import parse_qsl, urlsplit

HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
LINK_LOCAL = "link-local addresses are refused, as a cloud host keeps its own credentials there"
_OTHER_METADATA = {"fd00:ec2::254", "100.100.100.200"}  # AWS over IPv6, and Alibaba Cloud
SECRET_WORDS = (
    r"api[-_]?(?:key|token)|(?:access|auth|private|secret|subscription|functions)[-_]?(?:key|token)"
    r"|authorization|password|(?:client)?secret|cookie"
)
SECRET_NAME = re.compile(rf"(^|[-_])({SECRET_WORDS})$", re.IGNORECASE)
_SECRET_OUTSIDE_BODY = re.compile(r"^(key|code|sig)$|(^|[-_])(token|auth|signature)$", re.IGNORECASE)
KEY_START = r"(sk-|gsk_|hf_|xai-|AIza|ghp_|eyJ|Bearer )[\w.-]{0,80}?(?=[a-z]{0,15}[0-9A-Z])[A-Za-z0-9]{16}"
_KEY = re.compile(rf"(?<![\w-]){KEY_START}")
_OWN_HEADERS = {"host", "content-length", "transfer-encoding", "connection"}


def checked_url(url: str) -> str:
    url = url.strip()
    try:
        parts = urlsplit(url)
        host = parts.port != 0 and (parts.hostname or "").encode("idna").decode()
    except ValueError:
        host = ""
    if not host or parts.scheme not in ("http", "https") or re.search(r"[\s{}\\]", host) or not url.isprintable():
        raise ValueError("it must look like https://HOST/PATH or http://HOST:PORT/PATH")
    if "@" in parts.netloc:
        raise ValueError("it holds a user name or password, which everyone could read. Give that as the secret")
    if is_link_local(host):
        raise ValueError(LINK_LOCAL)
    for name, _ in parse_qsl(parts.query):
        if is_secret_name(name):
            raise ValueError(_misplaced(f"its parameter {name!r}", "query"))
    if looks_like_key(url):
        raise ValueError(_misplaced("part of it", "query"))
    return url


def checked_headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not HEADER_NAME.fullmatch(name) or looks_like_key(name) or not (value.isascii() and value.isprintable()):
            raise ValueError("a header is a name without spaces, and one line of ASCII text")
        if name.lower() in _OWN_HEADERS:
            raise ValueError(f"{name} is set for each request, and cannot be given")
        if is_secret_name(name) or looks_like_key(value):
            raise ValueError(_misplaced(name, "header"))
    return headers


def refuse_secret_fields(body: Any) -> None:
    for name in secret_fields(body):
        raise ValueError(_misplaced(f"its field {name!r}", "body"))


def secret_fields(body: Any, within: str = "") -> Iterator[str]:
    """The names of the fields, at any depth, that seem to hold a secret."""
    items = [(within, item) for item in body] if isinstance(body, list) else ()
    for name, value in body.items() if isinstance(body, dict) else items:
        if not isinstance(value, str):
            yield from secret_fields(value, name)
        elif looks_like_key(value) or (value and "{{" not in value and SECRET_NAME.search(str(name))):
            yield name


def is_secret_name(name: str) -> bool:
    """Of a header or a query's parameter."""
    return bool(SECRET_NAME.search(name) or _SECRET_OUTSIDE_BODY.search(name))


def looks_like_key(text: str) -> bool:
    return bool(_KEY.search(text))


def origin(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.hostname}:{parts.port or (443 if parts.scheme == 'https' else 80)}"


def is_link_local(host: str) -> bool:
    """For an address in any spelling. A name is checked when it has been resolved."""
    address: IPv4Address | IPv6Address | None = None
    with suppress(ValueError, OSError):
        address = ip_address(host.partition("%")[0] if ":" in host else socket.inet_aton(host.rstrip(".")))
    if isinstance(address, IPv6Address) and int(address) >> 32 in (0xFFFF, 0x64FF9B << 64):  # mapped, and NAT64
        address = IPv4Address(address.packed[-4:])
    return address is not None and (address.is_link_local or str(address) in _OTHER_METADATA)


def _misplaced(what: str, auth: str) -> str:
    return (
        f"{what} looks like a secret, which everyone could read here. "
        f"Give it as the endpoint's key instead, sent by auth {auth!r}"
    )
