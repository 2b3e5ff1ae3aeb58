"""Projects, their endpoints, and how much of an endpoint's limits is in use."""

from sqlalchemy import BigInteger, Double, UniqueConstraint
from sqlmodel import Field

from branchmark.model.endpoint import EndpointConfig
from branchmark.store.columns import Json, owned_by, typed
from branchmark.store.tables.workspace import Named, Table


class Project(Named, table=True):
    __table_args__ = (UniqueConstraint("workspace_id", "name"),)


class Endpoint(Named, table=True):
    __table_args__ = (UniqueConstraint("workspace_id", "name"),)

    project_id: str = owned_by("project.id")
    config: EndpointConfig = typed(Json(EndpointConfig))
    secret: str | None = None  # encrypted, together with the origin that it may be sent to


class RateReservation(Table, table=True):
    """How far ahead the capacity of one rate limit, of requests or of tokens, has been reserved."""

    __tablename__ = "allowance"

    key: int = typed(BigInteger, primary_key=True, sa_column_kwargs={"autoincrement": False})
    booked_until: float = typed(Double)  # seconds since 1970, by the database's clock


class ConcurrencyShare(Table, table=True):
    """One client's share of a concurrency limit. It counts only while that client holds the lock of its number."""

    __tablename__ = "seat"

    key: int = typed(BigInteger, primary_key=True)
    number: int = Field(primary_key=True)
    wanted: int = 0  # the most calls that the client had running or waiting since its last update
    held: int = 0  # slots that it may be using now
