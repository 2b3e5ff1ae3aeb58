"""The curves and files of tracked runs."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Response

from branchmark.actions import attachments, curves
from branchmark.api.common import FILE_BODY, Caller, FileBody, Ref, file_response
from branchmark.model.artifacts import Curves, Points
from branchmark.runs.attachments import Attached

router = APIRouter(prefix="/workspaces/{workspace_id}/runs/{run}", tags=["tracking"])

Revision = Annotated[int | None, Query(ge=1, lt=2**31, description="By default, the present one.")]


@router.post("/curves", status_code=204)
def log_curves(actor: Caller, run: Ref, points: Curves) -> None:
    """Adds points to the curves, by their names. A step that is sent again takes the new value."""
    curves.log_curves(actor, run, points)


@router.get("/curves")
def get_curves(
    actor: Caller,
    run: Ref,
    name: Annotated[list[str] | None, Query(description="By default, all.")] = None,
    most: Annotated[int | None, Query(description="Thin each curve to so many points.")] = None,
    revision: Revision = None,
) -> dict[str, Points]:
    return curves.get_curves(actor, run, name or (), most=most, revision=revision)


@router.get("/files")
def list_files(actor: Caller, run: Ref, revision: Revision = None) -> list[Attached]:
    return attachments.list_files(actor, run, revision=revision)


@router.put("/files/{name}", openapi_extra=FILE_BODY)
def attach_file(actor: Caller, run: Ref, name: str, file: FileBody) -> Attached:
    """It replaces a file of the same name."""
    return attachments.attach_file(actor, run, name, file)


@router.get("/files/{name}", response_class=Response)
def download_file(actor: Caller, run: Ref, name: str, revision: Revision = None) -> Response:
    """Always as a download of no known type, so that no browser runs it."""
    return file_response(partial(attachments.download_file, actor, run, name, revision=revision))


@router.delete("/files/{name}", status_code=204)
def delete_file(actor: Caller, run: Ref, name: str) -> None:
    """From every revision."""
    attachments.delete_file(actor, run, name)
