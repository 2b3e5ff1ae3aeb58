"""The owner's key, links' keys, and the cookies that they are swapped for."""

import hashlib
import hmac
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from branchmark.errors import StorageError, file_errors

OWNER = "owner"  # used in place of a link's id
OWNER_KEY_FILE = "owner.key"


def new_key() -> str:
    return "bm_" + secrets.token_hex(24)


def key_hash(key: str) -> str:
    """What is stored of a link's key. Keys are long and random, so a slow hash would add nothing."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def owner_key(home: Path) -> str:
    """Made on first use, and readable by this user alone."""
    path = home / OWNER_KEY_FILE
    with file_errors(f"Cannot use {path}"):
        if not path.exists():
            with tempfile.NamedTemporaryFile("w", dir=home) as draft, suppress(FileExistsError):
                draft.write(new_key() + "\n")
                draft.flush()
                os.link(draft.name, path)  # atomic, and the first of two processes wins
        key = path.read_text(errors="replace").strip()
    if len(key) < len(new_key()) // 2:
        raise StorageError(f"{path} holds no usable key. Delete it to get a new one.")
    return key


class Cookies:
    """A cookie names a link and is signed with the owner's key. It is no key itself, so the API refuses it as one."""

    def __init__(self, home: Path) -> None:
        self._secret = owner_key(home).encode()
        # Browsers share cookies between a host's ports, so two servers need two names.
        self.name = "branchmark-" + self._signature("cookie name")[:8]

    def issue(self, link_id: str) -> str:
        return f"{link_id}.{self._signature(link_id)}"

    def link_id(self, cookie: str) -> str | None:
        link_id = cookie.partition(".")[0]
        return link_id if cookie.isascii() and hmac.compare_digest(cookie, self.issue(link_id)) else None

    def _signature(self, text: str) -> str:
        return hmac.new(self._secret, text.encode(), "sha256").hexdigest()
