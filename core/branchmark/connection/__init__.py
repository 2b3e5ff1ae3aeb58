"""The one way in which the CLI, Python and MCP reach a workspace: in this machine's data, or on a team server."""

import os
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

from branchmark.actions.workspaces import DEFAULT_WORKSPACE, local_actor
from branchmark.connection.local import LocalConnection as LocalConnection

if TYPE_CHECKING:
    from branchmark.connection.remote import RemoteConnection

Connection: TypeAlias = "LocalConnection | RemoteConnection"


class Where(TypedDict, total=False):
    """The arguments of `connect`, which each function of the Python API takes too."""

    workspace: str | None
    server: str | None
    key: str | None


def take_where(options: dict[str, Any]) -> dict[str, Any]:
    """Removes those arguments from a function's other keywords."""
    return {name: options.pop(name) for name in Where.__optional_keys__ if name in options}


def chosen_workspace(given: str | None = None) -> str:
    return given or os.environ.get("BRANCHMARK_WORKSPACE") or DEFAULT_WORKSPACE


def chosen_server(given: str | None = None) -> str | None:
    return given or os.environ.get("BRANCHMARK_SERVER") or None


def connect(
    workspace: str | None = None, server: str | None = None, key: str | None = None, *, create: bool = False
) -> Connection:
    """What is not given comes from the environment. `server` may be a link, which holds a key and perhaps a workspace.

    `create` makes a local workspace that is new. A server refuses an unknown one, so that a typo adds none.
    """
    workspace = chosen_workspace(workspace)
    if not (server := chosen_server(server)):
        return LocalConnection(local_actor(workspace, create=create))
    from branchmark.connection.remote import RemoteConnection, parse_link  # local work does not wait for httpx

    url, linked = parse_link(server)
    if workspace == DEFAULT_WORKSPACE:
        workspace = linked.get("workspace", workspace)
    return RemoteConnection.open(url, workspace, key or linked.get("key") or os.environ.get("BRANCHMARK_KEY") or "")


def connection_of(
    run: object,
    workspace: str | None = None,
    server: str | None = None,
    key: str | None = None,
    *,
    create: bool = False,
) -> Connection:
    """As `connect`, but a run that `evaluate` or `track` returned knows where it is."""
    own: Connection | None = getattr(run, "_connection", None)
    if own and not (workspace or server or key):
        return own
    return connect(workspace or (own.workspace if own else None), server, key, create=create)
