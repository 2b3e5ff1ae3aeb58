"""Test sets, their immutable versions, and the tests of each version."""

from datetime import datetime

from sqlalchemy import BigInteger, String, UniqueConstraint
from sqlmodel import Field

from branchmark.model.test import SavedColumns, Test, TestType
from branchmark.store.columns import Json, Prose, created, identifier, owned_by, typed
from branchmark.store.tables.workspace import Named, Table


class TestSet(Named, table=True):
    __tablename__ = "test_set"
    __table_args__ = (UniqueConstraint("workspace_id", "name"),)

    type: TestType = typed(String)
    metric_ids: list[str] = typed(Json(list[str]), default_factory=list)
    version_id: str  # the current one
    holdout_percent: float = 0  # of new tests that do not say whether they are held out
    columns: SavedColumns = typed(Json(SavedColumns), default_factory=SavedColumns)


class Version(Table, table=True):
    """It outlives its test set for as long as a run uses it."""

    id: str = identifier()
    workspace_id: str = owned_by("workspace.id")
    test_set_id: str = Field(index=True)
    number: int
    digest: str  # of the tests, so that an unchanged file makes no new version
    tests: int
    held_out: int
    behaviors: dict[str, int] = typed(Json(dict[str, int]), default_factory=dict)  # tests in each
    categories: dict[str, int] = typed(Json(dict[str, int]), default_factory=dict)
    variables: list[str] = typed(Json(list[str]), default_factory=list)
    from_run: bool = False  # it came with an uploaded run, and has never been the current one
    sides_from_file: bool = False  # a file decided which tests are held out
    note: str = typed(Prose, default="")
    created_by: str = ""
    created_at: datetime = created()


class TestRow(Table, table=True):
    """`test` is the test; the columns before it repeat what queries need."""

    __tablename__ = "test"

    version_id: str = owned_by("version.id", primary_key=True)
    position: int = Field(primary_key=True)  # from 0, without gaps
    test_id: str = typed(Prose)
    key: int = typed(BigInteger)
    vars_key: int = typed(BigInteger)
    content: int = typed(BigInteger)  # a hash of all of the test
    holdout: bool
    behavior: str | None = typed(Prose)
    category: str | None = typed(Prose)
    text: str = typed(Prose)
    test: Test = typed(Json(Test))
