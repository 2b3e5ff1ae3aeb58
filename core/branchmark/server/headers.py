"""The headers of every reply."""

import base64
import hashlib
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.types import Message, Send

# The packages whose documents we serve. Their own inline scripts are the only ones that may run.
_PACKAGES = ("streamlit", "streamlit_agraph")
_SCRIPT = re.compile(r"<script\b[^>]*>(.*?)</script\s*>", re.DOTALL | re.IGNORECASE)


def with_policy(send: Send, prefix: str) -> Send:
    async def send_with_policy(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            headers.update(_policy())
            # Streamlit gives the tree's scripts a bare "public", with which a browser fetches them anew each time.
            caching = headers.get("Cache-Control", "no-store")
            headers["Cache-Control"] = "private, max-age=86400" if caching == "public" else caching
            if headers.get("Location", "").startswith("/"):  # the application knows nothing of a proxy's prefix
                headers["Location"] = prefix + headers["Location"]
        await send(message)

    return send_with_policy


def package_folder(name: str) -> Path:
    """Without importing the package."""
    spec = find_spec(name)
    assert spec and spec.origin
    return Path(spec.origin).parent


@cache
def _policy() -> dict[str, str]:
    """Should users' text ever reach a page unescaped, the browser still runs none of it and fetches nothing outside."""
    content_policy = [
        "default-src 'self' data: blob:",
        f"script-src 'self' blob: 'unsafe-eval' {' '.join(_inline_scripts())}",
        "style-src 'self' 'unsafe-inline'",
        "object-src 'none'",
        "base-uri 'self'",
        "form-action 'self'",
        "frame-ancestors 'self'",
    ]
    return {
        "Content-Security-Policy": "; ".join(content_policy),
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
        "X-DNS-Prefetch-Control": "off",
    }


def _inline_scripts() -> list[str]:
    """From the installed files, wherever a release keeps them. Hashing replies would allow an injected script too."""
    documents = (path for package in _PACKAGES for path in package_folder(package).rglob("*.html"))
    scripts = sorted({script for path in documents for script in _SCRIPT.findall(path.read_text("utf-8")) if script})
    return [f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'" for script in scripts]
