"""How each tool's calls, errors and time changed, over the tests that two runs share."""

from collections.abc import Mapping, Sequence

from sqlmodel import Session

from branchmark.formats import duration, percent
from branchmark.model.base import Value
from branchmark.model.scores import BreakdownScores, Vector
from branchmark.model.tool_use import ToolUse
from branchmark.runs.tool_use import count_tools, tool_use


class ToolShift(Value):
    name: str
    before: ToolUse
    after: ToolUse


def shared_use(
    session: Session, run_id: str, vector: Vector, scores: BreakdownScores, shared: Sequence[int]
) -> dict[str, ToolUse]:
    """A run that an earlier release summarized has no counts, so its results are read."""
    tools = count_tools(session, run_id, vector) if scores.tools is None else scores.tools
    if not tools:
        return {}
    tests, results = set(shared), sum(vector.scored[test] + vector.errors[test] for test in shared)
    return {name: use for name, counts in tools.items() if (use := tool_use(counts, results, tests)).calls}


def tool_shifts(before: Mapping[str, ToolUse], after: Mapping[str, ToolUse]) -> list[ToolShift]:
    """The largest change in calls and errors first."""

    def size(shift: ToolShift) -> float:
        old, new = shift.before, shift.after
        errors = [use.per_result * use.errors / max(1, use.calls) for use in (old, new)]
        return abs(new.per_result - old.per_result) + abs(errors[1] - errors[0])

    names = {**after, **before}
    shifts = [
        ToolShift(name=name, before=before.get(name, ToolUse()), after=after.get(name, ToolUse())) for name in names
    ]
    return sorted(shifts, key=size, reverse=True)


def use_texts(use: ToolUse) -> dict[str, str]:
    errors = f"{use.errors:,} ({percent(use.errors / use.calls)})" if use.errors else "0"
    rate = f"{use.per_result:.2g}" if use.per_result < 0.01 else f"{use.per_result:,.2f}"
    return {"Calls": f"{use.calls:,}", "Per result": rate, "Errors": errors, "Mean time": duration(use.latency)}


def shift_texts(shift: ToolShift) -> dict[str, str]:
    before = use_texts(shift.before)
    return {
        title: new if new == before[title] else f"{before[title]} → {new}"
        for title, new in use_texts(shift.after).items()
    }
