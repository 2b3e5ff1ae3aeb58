"""Holding tool calls against those that were wanted."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from branchmark.endpoints.replies import as_json
from branchmark.formats import shorten
from branchmark.metrics.base import MetricError, Need
from branchmark.model.chat import NO_STEPS, SILENT_TURN, Reply, ToolCall

TOOL_CALLS, STEPS = Need("tool_calls"), Need("steps")
STEPS_OR_VARIABLE = Need("steps, or a variable of that name")
MAX_UNORDERED = 200  # each item is held against every other
_NO_NAME = re.compile(r"^(?:|\d+|true|false)$|^\s*[\[{]|,|\w\(")  # a count, a flag, or calls written out as text
Fits = Sequence[Sequence[bool]]  # for each wanted call, whether each call that was made is such a one


class Leniency(NamedTuple):
    """What two JSON values may differ in, and still match."""

    folded: Callable[[str], str] = str  # two strings match where this gives the same
    any_order: bool = False  # of a list's items


_STRICT = Leniency()


def needs_for_steps(variables: Collection[str]) -> list[str]:
    """The names of the needs that only steps can meet, where the tests have these variables."""
    return [STEPS.name] if "steps" in variables else [STEPS.name, STEPS_OR_VARIABLE.name]


def reported(reply: Reply) -> Reply:
    """An agent that says nothing of its steps would pass every check for what it must not do."""
    if NO_STEPS in reply.unmatched and not reply.tool_calls:
        raise MetricError("The agent reported no steps, so it is not known what it called.")
    if SILENT_TURN in reply.unmatched:
        raise MetricError("The agent reported no steps for some turns. For a turn without any, give `steps: []`.")
    return reply


def calls_of(reply: Reply) -> list[ToolCall]:
    require_all_calls(reply)
    return reply.tool_calls


def require_all_calls(reply: Reply) -> None:
    """Nor is anything ruled out by a call without a name, or by steps of which none could be read."""
    calls, steps = reported(reply).tool_calls, reply.recorded_steps
    if unread := next((call for call in calls if _NO_NAME.search(call.name)), None):
        found = f" It reads: {shorten(unread.name, 100)}" if unread.name else ""
        raise MetricError(f"A tool call has no name, so it is not known what the agent called.{found}")
    if steps and not calls and all(step.kind == "other" and not step.name for step in steps):
        raise MetricError("No step has a `kind` or a `name`, so it is not known what the agent called.")


def difference(wanted: Any, given: Any, exact: bool, path: str = "", leniency: Leniency = _STRICT) -> str | None:
    """The first way in which `given` is not what was wanted. Without `exact`, its objects may have more keys."""
    if isinstance(wanted, dict) and isinstance(given, dict):
        inside = f"{path}." if path else ""
        if missing := wanted.keys() - given.keys():
            return f"{inside}{min(missing)} is missing"
        if exact and (extra := given.keys() - wanted.keys()):
            return f"{inside}{shorten(min(extra), 60)} is not expected"
        parts = [(wanted[key], given[key], inside + key) for key in wanted]
    elif isinstance(wanted, list) and isinstance(given, list) and len(wanted) == len(given):
        if leniency.any_order:
            given = _lined_up(wanted, given, exact, leniency)
        parts = [(wanted[index], given[index], f"{path}[{index}]") for index in range(len(wanted))]
    elif (isinstance(wanted, str) and isinstance(given, str) and leniency.folded(wanted) == leniency.folded(given)) or (
        wanted == given and isinstance(wanted, bool) == isinstance(given, bool)
    ):
        return None
    else:
        return f"{path or 'its input'} is {shorten(as_json(given), 60)}, not {shorten(as_json(wanted), 60)}"
    return next(filter(None, (difference(one, other, exact, place, leniency) for one, other, place in parts)), None)


def _lined_up(wanted: list[Any], given: list[Any], exact: bool, leniency: Leniency) -> list[Any]:
    """The given items, in the order in which the most of them match."""
    if len(wanted) > MAX_UNORDERED:
        raise MetricError(f"A list of over {MAX_UNORDERED} items is too long to match in any order.")
    matched = matched_in_any_order(
        [[not difference(one, other, exact, "", leniency) for other in given] for one in wanted]
    )
    left = iter(sorted(set(range(len(given))) - set(matched.values())))
    return [given[matched[index] if index in matched else next(left)] for index in range(len(wanted))]


def argument_difference(wanted: dict[str, Any], given: Any, exact: bool) -> str | None:
    return difference(wanted, {} if given is None else given, exact) if wanted or exact else None


def matched_in_order(fits: Fits) -> dict[int, int]:
    """The longest common subsequence, as the index of the call that each wanted one is matched with."""
    width = len(fits[0])
    longest = [[0] * (width + 1) for _ in range(len(fits) + 1)]  # from each pair of indices to the end
    for want in reversed(range(len(fits))):
        row, below = longest[want], longest[want + 1]
        for call in reversed(range(width)):
            row[call] = below[call + 1] + 1 if fits[want][call] else max(below[call], row[call + 1])
    matched, want, call = {}, 0, 0
    while want < len(fits) and call < width:
        if fits[want][call]:
            matched[want] = call
            want, call = want + 1, call + 1
        elif longest[want][call + 1] >= longest[want + 1][call]:
            call += 1
        else:
            want += 1
    return matched


def matched_in_any_order(fits: Fits) -> dict[int, int]:
    """A maximum matching. Taking the first call that fits could use up the only one that a stricter wish accepts."""
    taken_by: dict[int, int] = {}

    def place(want: int, tried: set[int]) -> bool:
        fitting = [call for call, fit in enumerate(fits[want]) if fit]
        for call in sorted(fitting, key=taken_by.__contains__):
            if call not in tried:
                tried.add(call)
                if call not in taken_by or place(taken_by[call], tried):
                    taken_by[call] = want
                    return True
        return False

    for want in range(len(fits)):
        place(want, set())
    return {want: call for call, want in taken_by.items()}
