"""A join that looks one row up by its key, for each row on its left."""

from typing import Any

from sqlalchemy import Join
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler


class Lookup(Join):
    """Forces an index lookup for each row on PostgreSQL, which SQLite does anyway.

    PostgreSQL's planner has no statistics on a new run, and would scan all of a version's tests for each page of
    results, or even for each result.
    """

    inherit_cache = True


@compiles(Lookup, "postgresql")
def _lateral(join: Lookup, compiler: SQLCompiler, **options: Any) -> str:
    options |= {"asfrom": False, "from_linter": None}
    left, right = (compiler.process(side, **options | {"asfrom": True}) for side in (join.left, join.right))
    assert join.onclause is not None
    key = compiler.process(join.onclause, **options)
    # OFFSET keeps the planner from merging the subquery into an ordinary join.
    return f"{left} CROSS JOIN LATERAL (SELECT * FROM {right} WHERE {key} OFFSET 0) AS {right}"
