"""Test sets and their tests."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from branchmark.actions import testsets
from branchmark.actions.imports import import_file
from branchmark.actions.testsets import TestSetRecord
from branchmark.api.common import FILE_BODY, Caller, FileBody, Limit, Offset, Page, Ref, file_response
from branchmark.errors import BadInput
from branchmark.model.base import Name
from branchmark.testsets.rows import test_record

router = APIRouter(prefix="/workspaces/{workspace_id}/test-sets", tags=["test sets"])
VersionNumber = Annotated[int | None, Query(ge=1, lt=2**31)]


@dataclass(frozen=True)
class ImportRecord(TestSetRecord):
    changed: bool
    notes: list[str]


@router.get("")
def list_test_sets(actor: Caller, offset: Offset = 0, limit: Limit = 100) -> Page[TestSetRecord]:
    found = testsets.list_test_sets(actor)
    return Page([info.record() for info in found[offset : offset + limit]], len(found), offset, limit)


class ImportQuery(BaseModel):
    filename: Annotated[Name, Field(description="Its ending gives the format, and its stem the default name.")]
    name: Name | None = None
    map: Annotated[list[str] | None, Field(description="FIELD=COLUMN")] = None
    sheet: str | None = None
    encoding: Annotated[str | None, Field(description="The code page of a file that is not Unicode.")] = None
    holdout: Annotated[float | None, Field(description="The percentage to hold out.")] = None
    keep: Annotated[list[str] | None, Field(description="Columns that stay variables.")] = None
    header_row: Annotated[int | None, Field(ge=1, description="The line or row that names the columns.")] = None
    append: Annotated[bool, Field(description="Add to the set's tests, and update those that it has.")] = False


@router.post("", openapi_extra=FILE_BODY)
def import_tests(actor: Caller, file: FileBody, asked: Annotated[ImportQuery, Query()]) -> list[ImportRecord]:
    """The body is the file. It makes a new version only if the tests changed, and two sets if it mixes both types."""
    if any("=" not in pair for pair in asked.map or ()):
        raise BadInput("Write `map` as FIELD=COLUMN.")
    options = asked.model_dump(exclude={"filename", "map"}, exclude_none=True)
    options["mapping"] = dict(pair.split("=", 1) for pair in asked.map or ())
    return [
        ImportRecord(**vars(get_test_set(actor, each.test_set.id)), changed=each.changed, notes=each.notes)
        for each in import_file(actor, file, asked.filename, **options)
    ]


@router.get("/{test_set}")
def get_test_set(actor: Caller, test_set: Ref) -> TestSetRecord:
    return testsets.get_test_set(actor, test_set).record()


@router.delete("/{test_set}", status_code=204)
def delete_test_set(actor: Caller, test_set: Ref) -> None:
    testsets.delete_test_set(actor, test_set)


@router.get("/{test_set}/tests")
def list_tests(
    actor: Caller,
    test_set: Ref,
    search: str = "",
    version: VersionNumber = None,
    holdout: bool = False,
    offset: Offset = 0,
    limit: Limit = 100,
) -> Page[dict[str, Any]]:
    """`holdout` gives the held-out tests in place of the others."""
    found, total = testsets.list_tests(
        actor, test_set, search=search, version=version, holdout=holdout, offset=offset, limit=limit
    )
    return Page([test_record(test) for test in found], total, offset, limit)


@router.get("/{test_set}/export", response_class=Response)
def export_tests(
    actor: Caller,
    test_set: Ref,
    format: Literal["jsonl", "csv", "xlsx"] = "jsonl",
    version: VersionNumber = None,
    holdout: bool = True,
) -> Response:
    return file_response(
        lambda out: testsets.export_tests(actor, test_set, format, out, version=version, holdout=holdout)
    )
