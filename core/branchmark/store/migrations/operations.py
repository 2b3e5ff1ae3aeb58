"""What several migrations do. They name tables and columns as text, so that they outlive today's classes."""

from collections.abc import Callable
from typing import Any

import orjson
import sqlalchemy as sa
from alembic import op


def add_column(table: str, name: str, kind: Any, default: Any) -> None:
    op.add_column(table, sa.Column(name, kind, nullable=False, server_default=default))


def rewrite_json(table: str, key: str, column: str, change: Callable[[Any], Any], where: str = "1 = 1") -> None:
    connection, update = op.get_bind(), sa.text(f"UPDATE {table} SET {column} = :value WHERE {key} = :key")
    for row_key, stored in connection.execute(sa.text(f"SELECT {key}, {column} FROM {table} WHERE {where}")).all():
        connection.execute(update, {"value": orjson.dumps(change(orjson.loads(stored))).decode(), "key": row_key})
