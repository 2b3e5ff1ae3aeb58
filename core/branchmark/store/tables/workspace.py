"""Workspaces, and the shape of the named things that people edit in one."""

from datetime import datetime
from typing import Any, Self

from pydantic import ModelWrapValidatorHandler, model_validator
from sqlmodel import Field, SQLModel

from branchmark.store.columns import Prose, adapter, created, identifier, owned_by, typed


class Table(SQLModel):
    model_config = {"defer_build": True}  # each schema costs start-up time

    @model_validator(mode="wrap")
    @classmethod
    def _from_json(cls, given: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        """SQLModel leaves a table's fields as they are given, so a row from a server would hold text for its times."""
        if not isinstance(given, dict):
            return handler(given)
        if unknown := given.keys() - cls.model_fields.keys():
            raise ValueError(f"{cls.__name__} has no field {min(unknown)!r}")
        fields: dict[str, Any] = {name: field.annotation for name, field in cls.model_fields.items() if name in given}
        return cls(**{name: adapter(hint).validate_python(given[name]) for name, hint in fields.items()})


class Workspace(Table, table=True):
    id: str = Field(primary_key=True)
    created_at: datetime = created()


class Named(Table):
    """Each such table makes (workspace_id, name) unique."""

    id: str = identifier()
    workspace_id: str = owned_by("workspace.id")
    name: str
    description: str = typed(Prose, default="")
    edits: int = 0  # a form sends back the count that it saw, so that two people cannot overwrite each other
    edited_by: str = ""
    created_at: datetime = created()
