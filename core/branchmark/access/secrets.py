"""Encrypting endpoints' secrets with a key that is kept outside the database."""

import base64
import hashlib
import os
import secrets
from pathlib import Path
from typing import TYPE_CHECKING

import orjson
from filelock import FileLock

from branchmark.errors import BadInput, StorageError, file_errors

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

KEY_FILE = "secret.key"
KEY_VARIABLE = "BRANCHMARK_SECRET_KEY"
MIN_KEY = 32


def seal(home: Path, secret: str, destination: int) -> str:
    """Encrypts the secret with its destination, so that editing the endpoint's row cannot send it elsewhere."""
    return _cipher(home).encrypt(orjson.dumps([destination, secret])).decode()


def unseal(home: Path, sealed: str, destination: int) -> str | None:
    """The secret, or None if it was stored for another destination."""
    from cryptography.fernet import InvalidToken

    try:
        stored_for, secret = orjson.loads(_cipher(home).decrypt(sealed))
    except InvalidToken:
        raise BadInput(
            f"The endpoint's key was encrypted with another {KEY_FILE}. "
            f"Restore that file, or set {KEY_VARIABLE} to its text, or enter the endpoint's key again."
        ) from None
    return str(secret) if stored_for == destination else None


def _cipher(home: Path) -> "Fernet":
    from cryptography.fernet import Fernet

    key = (os.environ.get(KEY_VARIABLE) or _stored_key(home / KEY_FILE)).strip()
    if len(key) < MIN_KEY:
        raise StorageError(f"{KEY_VARIABLE} or {KEY_FILE} must hold at least {MIN_KEY} random characters.")
    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(key.encode()).digest()))


def _stored_key(path: Path) -> str:
    with file_errors(f"Cannot use {path}"), FileLock(path.with_suffix(".lock")):
        if not path.exists() or not path.stat().st_size:
            path.touch(mode=0o600)
            with path.open("w") as file:
                file.write(secrets.token_urlsafe(MIN_KEY))
                file.flush()
                os.fsync(file.fileno())
        return path.read_text()
