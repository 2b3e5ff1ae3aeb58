"""Column types that behave the same on SQLite and PostgreSQL."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import DateTime, Dialect, Text, TypeDecorator
from sqlmodel import Field

from branchmark.model.base import new_id, now


@cache
def adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


class Json(TypeDecorator[Any]):
    """A typed value, stored as JSON text without its defaults. Changing a default therefore needs a migration."""

    impl = Text
    cache_ok = True

    def __init__(self, shape: Any) -> None:
        super().__init__()
        self.shape = shape

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else adapter(self.shape).dump_json(value, exclude_defaults=True).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else adapter(self.shape).validate_json(value)

    def coerce_compared_value(self, op: Any, value: Any) -> Any:
        return Text()


class Prose(TypeDecorator[str]):
    """Free text. PostgreSQL cannot store NUL, and SQLite's functions stop at one, so it becomes the symbol for NUL."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "␀")


class Moment(TypeDecorator[datetime]):
    """A time that is stored in UTC, and read back as timezone-aware."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def typed(column_type: Any, **options: Any) -> Any:
    """A field with a column type of its own. SQLModel takes an instance here, though it is annotated with a class."""
    field: Callable[..., Any] = Field
    return field(sa_type=column_type, **options)


def identifier() -> Any:
    return Field(default_factory=new_id, primary_key=True)


def owned_by(parent: str, **options: Any) -> Any:
    """A foreign key with ON DELETE CASCADE."""
    return Field(foreign_key=parent, ondelete="CASCADE", **options)


def created() -> Any:
    return typed(Moment, default_factory=now)
