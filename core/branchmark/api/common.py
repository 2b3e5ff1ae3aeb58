"""What the routes share: who calls, names in paths, paging, and files in both directions."""

import re
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile, TemporaryFile
from typing import Annotated, BinaryIO, Generic, TypeVar, cast

from fastapi import Depends, Path, Query, Request
from fastapi.responses import StreamingResponse
from pydantic import AfterValidator

from branchmark.access.actor import Actor
from branchmark.actions.workspaces import enter_workspace

MAX_PAGE = 1000
CHUNK = 2**18
T = TypeVar("T")


def _caller(request: Request, workspace_id: str) -> Actor:
    actor = enter_workspace(request.state.actor, workspace_id)
    if request.method not in ("GET", "HEAD"):
        actor.require_editor()  # the action would too, but only after the body has been read and checked
    return actor


def _unescape(ref: str) -> str:
    return re.sub("%(25|2F|2E)", lambda found: chr(int(found[1], 16)), ref)


Caller = Annotated[Actor, Depends(_caller)]
Ref = Annotated[str, AfterValidator(_unescape), Path(description="An id or a name. Write a `/` in a name as `%252F`.")]
Offset = Annotated[int, Query(ge=0, lt=2**31)]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    total: int
    offset: int
    limit: int


async def spooled_body(request: Request) -> AsyncIterator[BinaryIO]:
    with SpooledTemporaryFile(CHUNK) as file:
        async for chunk in request.stream():
            file.write(chunk)
        file.seek(0)
        yield cast(BinaryIO, file)


# Put it after the parameter that checks the caller, so that a refusal comes before the body is read.
FileBody = Annotated[BinaryIO, Depends(spooled_body)]
FILE_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": {}}}}


def file_response(
    write: Callable[[BinaryIO], object], media_type: str = "application/octet-stream"
) -> StreamingResponse:
    """Written whole before it is sent, so that a failure is an error and never a short file."""
    file = TemporaryFile()  # noqa: SIM115 - the response closes it
    write(file)
    size = file.tell()

    def chunks() -> Iterator[bytes]:
        with file:
            file.seek(0)
            yield from iter(lambda: file.read(CHUNK), b"")

    headers = {"Content-Length": str(size), "Content-Disposition": "attachment"}
    return StreamingResponse(chunks(), media_type=media_type, headers=headers)
