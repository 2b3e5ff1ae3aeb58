"""A team server's REST API, as the CLI and the Python API call it."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO
from urllib.parse import parse_qs, quote, urlsplit

import httpx
from pydantic_core import to_json

from branchmark.errors import BadInput, BranchmarkError, Conflict, Forbidden, NotFound
from branchmark.model.base import is_storable

TIMEOUT = httpx.Timeout(300, connect=10)  # storing a large upload takes a while
_ERRORS = {401: Forbidden, 403: Forbidden, 404: NotFound, 409: Conflict}


class ServerError(BranchmarkError):
    """The server could not be reached, or failed."""


class Server:
    def __init__(self, url: str, key: str | None = None, workspace: str = "default") -> None:
        """`url` may be a link, which holds a key and perhaps a workspace. Otherwise the key is BRANCHMARK_KEY."""
        try:
            parts = urlsplit(url.strip())
            httpx.URL(url.strip())
        except (ValueError, httpx.InvalidURL):
            parts = urlsplit("")
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise BadInput("The server's address must start with http:// or https://.")
        query = {name: values[-1] for name, values in parse_qs(parts.query).items()}
        key = (key or query.get("key") or os.environ.get("BRANCHMARK_KEY") or "").strip()
        if not (key and key.isascii() and key.isprintable()):
            raise BadInput(
                "The server needs a key. Set BRANCHMARK_KEY to an editor link's key, or give the whole link."
            )
        self.url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        self.workspace = query.get("workspace", workspace) if workspace == "default" else workspace
        self._client = httpx.Client(
            base_url=f"{self.url}/api/workspaces/{quote(self.workspace, safe='')}/",
            headers={"Authorization": f"Bearer {key}"},
            timeout=TIMEOUT,
            verify=ssl.create_default_context() if parts.scheme == "https" else False,
        )

    def get(self, path: str, **query: Any) -> Any:
        return self._json("GET", path, params={name: value for name, value in query.items() if value is not None})

    def post(self, path: str, body: Any = None) -> Any:
        return self.send("POST", path, body)

    def send(self, method: str, path: str, body: Any = None) -> Any:
        return self._json(method, path, content=to_json(body), headers={"Content-Type": "application/json"})

    def upload(self, path: str, file: BinaryIO, **query: Any) -> Any:
        return self._json("POST", path, content=file, params=query)

    def download(self, path: str, file: BinaryIO, **query: Any) -> None:
        with self._request("GET", path, params=query) as response:
            file.writelines(response.iter_bytes())
        file.seek(0)

    def run_url(self, run_id: str) -> str:
        return f"{self.url}/run?run={run_id}&workspace={quote(self.workspace)}"

    def _json(self, method: str, path: str, **options: Any) -> Any:
        with self._request(method, path, **options) as response:
            try:
                return response.json() if response.read() else None
            except ValueError:
                raise ServerError(f"{self.url} does not answer like a Branchmark server.") from None

    @contextmanager
    def _request(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._client.stream(method, path.lstrip("/"), **options) as response:
                if not response.is_success:
                    raise self._refusal(response)
                yield response
        except httpx.HTTPError as error:
            raise ServerError(f"Cannot reach {self.url}: {str(error) or type(error).__name__}") from None

    def _refusal(self, response: httpx.Response) -> BranchmarkError:
        response.read()
        try:
            detail = str(response.json()["detail"])
        except (ValueError, KeyError, TypeError):
            return ServerError(f"{self.url} answered {response.status_code} {response.reason_phrase}.")
        return _ERRORS.get(response.status_code, BadInput if response.is_client_error else ServerError)(detail)


def segment(ref: str) -> str:
    """A name as one part of a path. A slash is escaped twice, as servers undo one escape before they route."""
    if not (ref and is_storable(ref)):
        raise NotFound(f"Nothing is called {ref!a}.")
    return quote(ref.replace("%", "%25").replace("/", "%2F").replace(".", "%2E"), safe="")
