"""The one way in which the CLI, Python and MCP reach a workspace: in this machine's data, or on a team server."""

import os
from typing import TYPE_CHECKING, TypeAlias

from branchmark.actions.workspaces import DEFAULT_WORKSPACE, local_actor
from branchmark.connection.local import LocalConnection

if TYPE_CHECKING:
    from branchmark.connection.remote import RemoteConnection

__all__ = ["Connection", "LocalConnection", "connect"]

Connection: TypeAlias = "LocalConnection | RemoteConnection"


def connect(
    workspace: str | None = None, server: str | None = None, key: str | None = None, *, create: bool = False
) -> Connection:
    """What is not given comes from the environment. `server` may be a link, which holds a key and perhaps a workspace.

    `create` makes a local workspace that is new. A server refuses an unknown one, so that a typo adds none.
    """
    workspace = workspace or os.environ.get("BRANCHMARK_WORKSPACE") or DEFAULT_WORKSPACE
    if not (server := server or os.environ.get("BRANCHMARK_SERVER")):
        return LocalConnection(local_actor(workspace, create=create))
    from branchmark.connection.remote import RemoteConnection, parse_link  # local work does not wait for httpx

    url, linked = parse_link(server)
    if workspace == DEFAULT_WORKSPACE:
        workspace = linked.get("workspace", workspace)
    return RemoteConnection.open(url, workspace, key or linked.get("key") or os.environ.get("BRANCHMARK_KEY") or "")
