"""`branchmark mcp`."""

import json
from typing import Any

import click

from branchmark.cli.options import where_options
from branchmark.cli.output import say
from branchmark.connection import connect
from branchmark.installs import require
from branchmark.mcp.config import client_config
from branchmark.store.named import checked_name


@click.command()
@click.option("--name", default="Agent", show_default=True, help="What the dashboard calls this agent's sessions.")
@click.option("--print-config", is_flag=True, help="Print the block for the agent's MCP settings, and serve nothing.")
@where_options
def mcp(name: str, print_config: bool, **where: Any) -> None:
    """Let an agent read the tree, and plan and launch runs, over the Model Context Protocol on standard input."""
    require("mcp")
    name = checked_name(name, "--name")
    connection = connect(**where, create=True)
    if print_config:
        say(json.dumps(client_config(connection, name), indent=2))
        return
    from branchmark.mcp.server import create_server

    create_server(connection, name).run()
