"""Refusing tool results that a run could not use."""

from branchmark.errors import BadInput
from branchmark.execution.functions import Functions
from branchmark.model.spec import Snapshot
from branchmark.model.tools import tool_name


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
