"""The interface through which the executor and the judges call an endpoint."""

from typing import Protocol

from branchmark.model.chat import OnReply, Reply, Request
from branchmark.model.endpoint import EndpointRef
from branchmark.store.database import Database


class Client(Protocol):
    throttled: int  # how often the endpoint has asked for fewer calls

    async def call(self, request: Request) -> Reply:
        """Waits for limits, and retries. Raises `CallError` or `EndpointDown`."""

    async def aclose(self) -> None: ...


def connect(ref: EndpointRef, secret: str | None, db: Database | None, on_reply: OnReply | None = None) -> Client:
    """Call this inside the running loop. Declared limits are kept in `db`; a single call can do without."""
    from branchmark.endpoints.calls import HttpClient  # the HTTP libraries are slow to import

    return HttpClient(ref, secret, db, on_reply)
