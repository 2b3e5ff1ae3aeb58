"""Preflight for a model with tools: refusing results that it could not use, and counting its calls."""

from branchmark.errors import BadInput
from branchmark.execution.functions import Functions
from branchmark.execution.selection import Selected
from branchmark.model.spec import Snapshot
from branchmark.model.tools import DEFAULT_MAX_STEPS, tool_name


def most_calls(snapshot: Snapshot, selected: Selected) -> int:
    looping = selected.calls if snapshot.tool_results or snapshot.max_steps else selected.calls_with_results
    further = looping * ((snapshot.max_steps or DEFAULT_MAX_STEPS) - 1) if snapshot.tools else 0
    return (selected.calls + further) * snapshot.repeats


def check_tools(snapshot: Snapshot, functions: Functions) -> None:
    if not (snapshot.endpoint or snapshot.function) or not (snapshot.tool_results or snapshot.max_steps):
        return
    offered = sorted(map(tool_name, snapshot.tools))
    if not offered:
        raise BadInput("`tool_results` and `max_steps` are for a model with tools, and this run offers no `tools`.")
    if unknown := sorted(snapshot.tool_results.keys() - offered):
        raise BadInput(f"`tool_results` names {unknown[0]!r}, which is not among the tools: {', '.join(offered)}.")
    config = snapshot.endpoint and snapshot.endpoint.config
    if config and config.body is not None:
        if "messages" not in config.names:
            raise BadInput("This endpoint's body template has no {{ messages }}, so tool results would not be sent.")
        if not (config.response and (config.response.tool_calls or config.response.steps)):
            raise BadInput("This endpoint has no path for its tool calls, so `tool_results` would answer none.")
    functions.require_tools(snapshot)
