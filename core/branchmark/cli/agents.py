"""`branchmark mcp`."""

import json

import click

from branchmark.actions.workspaces import local_actor
from branchmark.cli.options import workspace_option
from branchmark.cli.output import say
from branchmark.errors import validating
from branchmark.mcp.config import client_config
from branchmark.model.base import Name
from branchmark.store.columns import adapter


@click.command()
@click.option("--name", default="Agent", show_default=True, help="What the dashboard calls this agent's sessions.")
@click.option("--print-config", is_flag=True, help="Print the block for the agent's MCP settings, and serve nothing.")
@workspace_option
def mcp(name: str, print_config: bool, workspace: str) -> None:
    """Let an agent read the tree, and plan and launch runs, over the Model Context Protocol on standard input."""
    with validating("--name"):
        name = adapter(Name).validate_python(name)
    actor = local_actor(workspace)
    if print_config:
        say(json.dumps(client_config(actor, name), indent=2))
        return
    from branchmark.mcp.server import create_server

    create_server(actor, name).run()
