"""Calling actions on a team server, through the route in `api/actions.py`."""

import ssl
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import version
from itertools import chain
from shutil import copyfileobj
from tempfile import SpooledTemporaryFile
from typing import IO, Any, Concatenate, ParamSpec, TypeVar
from urllib.parse import parse_qsl, quote, urlsplit

import httpx
from pydantic import ValidationError
from pydantic_core import PydanticSerializationError

from branchmark.access.actor import Actor
from branchmark.actions.public import OUTPUT, PROGRESS, PUBLIC, action_name
from branchmark.errors import BadInput, BranchmarkError, Conflict, Forbidden, NotFound, StorageError
from branchmark.store.columns import adapter

P = ParamSpec("P")
R = TypeVar("R")

TIMEOUT = httpx.Timeout(300, connect=10)  # storing a large upload takes a while
NO_READ_TIMEOUT = httpx.Timeout(300, connect=10, read=None)
CHUNK = 2**18
_ERRORS = {401: Forbidden, 403: Forbidden, 404: NotFound, 409: Conflict, 503: StorageError}


class ServerError(BranchmarkError):
    """The server could not be reached, or failed."""


def parse_link(link: str) -> tuple[str, dict[str, str]]:
    """The server's address, and the link's query."""
    try:
        parts = urlsplit(link.strip())
        httpx.URL(link.strip())
    except (ValueError, httpx.InvalidURL):
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise BadInput("The server's address must start with http:// or https://.")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}", dict(parse_qsl(parts.query))


@dataclass(frozen=True)
class RemoteConnection:
    url: str
    workspace: str
    key: str = field(repr=False)
    client: httpx.Client = field(repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def open(cls, url: str, workspace: str, key: str) -> "RemoteConnection":
        key = key.strip()
        if not (key and key.isascii() and key.isprintable()):
            raise BadInput(
                "The server needs a key. Set BRANCHMARK_KEY to an editor link's key, or give the whole link."
            )
        client = httpx.Client(
            base_url=f"{url}/api/workspaces/{quote(workspace, safe='')}/actions/",
            headers={"Authorization": f"Bearer {key}", "Branchmark-Release": version("branchmark")},
            verify=ssl.create_default_context() if url.startswith("https:") else False,
        )
        return cls(url, workspace, key, client)

    @property
    def place(self) -> tuple[str, str, str]:
        return self.workspace, self.url, self.key

    @property
    def environment(self) -> dict[str, str]:
        """The variables that lead another process here. It needs a key of its own."""
        return {"BRANCHMARK_SERVER": self.url, "BRANCHMARK_WORKSPACE": self.workspace}

    def call(self, action: Callable[Concatenate[Actor, P], R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        name = action_name(action)
        if (public := PUBLIC.get(name)) is None:
            raise BadInput(f"{name} works only on this machine's data, and not on {self.url}.")
        public.signature.bind(None, *args, **kwargs)  # raises the TypeError that a local call would
        given: dict[str, Any] = dict(zip(list(public.signature.parameters)[1:], args, strict=False)) | kwargs
        given.pop(PROGRESS, None)
        out, file = given.pop(OUTPUT, None), given.pop(public.input_file or "", None)
        try:
            line = adapter(dict[str, Any]).dump_json(given, exclude_unset=True) + b"\n"
        except PydanticSerializationError as error:
            raise BadInput(f"This cannot be sent to a server. {error}") from None
        body = line if file is None else chain([line], iter(partial(file.read, CHUNK), b""))
        with SpooledTemporaryFile(CHUNK) as answer:
            self._post(name, body, answer, NO_READ_TIMEOUT if public.slow else TIMEOUT)
            try:
                result: R = public.result.validate_json(answer.readline())
            except ValidationError:
                raise ServerError(f"{self.url} does not answer like a Branchmark server of this release.") from None
            if out is not None:
                copyfileobj(answer, out)
        return result

    def as_agent(self, name: str) -> "RemoteConnection":
        return replace(self, headers=self.headers | {"Branchmark-Agent": quote(name)})

    def in_step(self, token: str) -> "RemoteConnection":
        return replace(self, headers=self.headers | {"Branchmark-Step": quote(token)})

    def run_url(self, run_id: str) -> str:
        return f"{self.url}/run?run={run_id}&workspace={quote(self.workspace)}"

    def _post(self, name: str, body: bytes | Iterator[bytes], answer: IO[bytes], timeout: httpx.Timeout) -> None:
        try:
            with self.client.stream("POST", name, content=body, headers=self.headers, timeout=timeout) as response:
                if not response.is_success:
                    raise self._refusal(response)
                for chunk in response.iter_bytes():
                    answer.write(chunk)
        except httpx.HTTPError as error:
            raise ServerError(f"Cannot reach {self.url}: {str(error) or type(error).__name__}") from None
        answer.seek(0)

    def _refusal(self, response: httpx.Response) -> BranchmarkError:
        response.read()
        try:
            detail = str(response.json()["detail"])
        except (ValueError, KeyError, TypeError):
            return ServerError(f"{self.url} answered {response.status_code} {response.reason_phrase}.")
        if detail == "Not Found":  # the route itself is missing
            return ServerError(f"{self.url} is no Branchmark server, or one of an older release that needs upgrading.")
        return _ERRORS.get(response.status_code, BadInput if response.is_client_error else ServerError)(detail)
