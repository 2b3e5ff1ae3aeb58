"""The curves and files of tracked runs. Each belongs to the revision whose training made it."""

from datetime import datetime

from sqlalchemy import BigInteger
from sqlmodel import Field

from branchmark.store.columns import created, owned_by, typed
from branchmark.store.tables.workspace import Table

# The revision of what a script logs while it runs again. Only its result will tell which revision that belongs to.
DRAFT = 0


class CurvePart(Table, table=True):
    """Consecutive points of a curve, so that adding some rewrites only the last part."""

    __tablename__ = "curve_part"

    run_id: str = owned_by("run.id", primary_key=True)
    revision: int = Field(primary_key=True)
    name: str = Field(primary_key=True)
    first_step: int = typed(BigInteger, primary_key=True)
    last_step: int = typed(BigInteger)
    points: int
    arrays: bytes


class Attachment(Table, table=True):
    run_id: str = owned_by("run.id", primary_key=True)
    revision: int = Field(primary_key=True)
    name: str = Field(primary_key=True)
    size: int
    created_at: datetime = created()
    content: bytes
