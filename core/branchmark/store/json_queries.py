"""Querying inside `Json` columns, with the JSON functions of SQLite and of PostgreSQL."""

from typing import Any

from sqlalchemy import JSON, ColumnElement, Float, TableValuedAlias, select
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

# PostgreSQL refuses a document that holds a NUL anywhere, so it becomes the symbol for NUL, as in `Prose`.
# Escaped backslashes are spelled differently first, so that they are not taken for the start of one.
_POSTGRES_JSON = r"CAST(replace(replace({0}, E'\\\\', E'\\u005c'), E'\\u0000', E'\\u2400') AS json)"


class _Function(FunctionElement[Any]):
    """Its SQL for each database is a template of its arguments."""

    inherit_cache = True
    sql: tuple[str, str]  # SQLite's, then PostgreSQL's


@compiles(_Function)
def _compile(function: _Function, compiler: SQLCompiler, **options: Any) -> str:
    arguments = (compiler.process(argument, **options) for argument in function.clauses)
    return function.sql[compiler.dialect.name == "postgresql"].format(*arguments)


class _Document(_Function):
    inherit_cache, type, sql = True, JSON(), ("{0}", _POSTGRES_JSON)


class _Items(_Function):
    inherit_cache, sql = True, ("json_each({0})", f"json_array_elements_text({_POSTGRES_JSON})")


class _Keys(_Function):
    inherit_cache, sql = True, ("json_each({0})", f"json_each({_POSTGRES_JSON})")


class _Members(_Function):
    inherit_cache, sql = True, ("json_each({0})", "json_each_text({0})")


class _Number(_Function):
    inherit_cache, type = True, Float()
    sql = ("{0}", "CASE {0} WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE CAST({0} AS double precision) END")


def document(column: Any) -> ColumnElement[Any]:
    """For SQLAlchemy's JSON operators, with keys that the code names: `document(column)["value"].as_float()`."""
    return _Document(column)


def items(column: Any) -> TableValuedAlias:
    """A table with one row for each item of a list. Its column `value` holds the item as text."""
    return _Items(column).table_valued("value")


def keys(column: Any) -> TableValuedAlias:
    """A table with one row for each key of an object, in its column `key`."""
    return _Keys(column).table_valued("key", joins_implicitly=True)


def number_at(found: ColumnElement[Any], key: str) -> ColumnElement[float]:
    """Of an object in a `document`, under a key that users name. True is 1 and false is 0."""
    members = _Members(found).table_valued("key", "value")
    return select(_Number(members.c.value)).where(members.c.key == key).correlate_except(members).scalar_subquery()
