"""Shared links."""

from datetime import datetime
from typing import Literal

from sqlalchemy import String
from sqlmodel import Field

from branchmark.store.columns import Moment, created, identifier, typed
from branchmark.store.tables.workspace import Table


class Link(Table, table=True):
    id: str = identifier()
    name: str
    role: Literal["viewer", "editor"] = typed(String)
    key_hash: str = Field(unique=True, exclude=True)
    created_by: str
    created_at: datetime = created()
    revoked_by: str | None = None
    revoked_at: datetime | None = typed(Moment, default=None)
