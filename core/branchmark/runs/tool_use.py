"""Each tool's calls, errors and time: counted once when a run ends, and kept for each test."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import compress
from math import fsum
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Text, select, type_coerce
from sqlmodel import Session, col

from branchmark.endpoints.tool_failures import failure_in
from branchmark.model.scores import Vector
from branchmark.model.tool_use import ToolCounts, ToolUse
from branchmark.store.tables.runs import ResultRow

MAX_TOOLS = 200  # a model can make up any number of names
OTHER_TOOLS = "(other tools)"


def count_tools(session: Session, run_id: str, vector: Vector, *where: ColumnElement[bool]) -> dict[str, ToolCounts]:
    """Of the vector's tests, the most called first. The database passes over results without tool calls."""
    details = type_coerce(ResultRow.details, Text)
    query = select(col(ResultRow.position), details).where(col(ResultRow.run_id) == run_id, *where)
    query = query.where(details.like('%"tool_calls"%'), col(ResultRow.verdict).is_not(None), ~col(ResultRow.holdout))
    tools: dict[str, ToolCounts] = defaultdict(ToolCounts)
    index_of: dict[int, int] = {}
    for position, stored in session.connection().execute(query.execution_options(yield_per=50)):
        index_of = index_of or {position: index for index, position in enumerate(vector.positions)}
        if position in index_of:
            for call in _calls(orjson.loads(stored)):
                failed = bool(call.get("error") or failure_in(call.get("output")))
                tools[call.get("name") or "tool"].count(index_of[position], failed, call.get("latency"))
    ranked = sorted(tools.items(), key=lambda item: (-sum(item[1].calls), item[0]))
    kept = dict(ranked[:MAX_TOOLS])
    for _, counts in ranked[MAX_TOOLS:]:
        kept.setdefault(OTHER_TOOLS, ToolCounts()).extend(counts)
    return kept


def tool_use(counts: ToolCounts, results: int, tests: Collection[int] | None = None) -> ToolUse:
    """The sums over some tests, or over all. `results` is how many those have."""
    chosen = [tests is None or test in tests for test in counts.tests]
    calls, errors, timed = (sum(compress(column, chosen)) for column in (counts.calls, counts.errors, counts.timed))
    seconds = fsum(compress(counts.seconds, chosen))
    times = {"seconds": seconds, "latency": seconds / timed} if timed else {}
    return ToolUse(calls=calls, errors=errors, per_result=calls / max(1, results), **times)


def tool_totals(tools: Mapping[str, ToolCounts], vector: Vector) -> dict[str, ToolUse]:
    results = sum(vector.scored) + sum(vector.errors) if tools else 0
    return {name: tool_use(counts, results) for name, counts in tools.items()}


def _calls(details: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The tool steps of `Reply.steps`, from the stored form, which is several times quicker."""
    if steps := details.get("recorded_steps"):
        return (step for step in steps if step["kind"] == "tool")
    failed = {result["tool_call_id"] for result in details.get("hosted_results", ()) if result.get("is_error")}
    return ({"name": call["name"], "error": call.get("id") in failed} for call in details.get("tool_calls", ()))
