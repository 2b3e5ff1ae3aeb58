"""`branchmark serve`, `branchmark demo` and `branchmark link`."""

from typing import Any

import click

from branchmark.access.actor import Role
from branchmark.access.keys import owner_key
from branchmark.actions import links
from branchmark.actions.workspaces import local_actor
from branchmark.cli.options import grouped, json_option, note_local_data, where_options, workspace_option
from branchmark.cli.output import complain, report, table
from branchmark.connection import Connection, LocalConnection, chosen_workspace, connect
from branchmark.errors import BadInput
from branchmark.formats import score
from branchmark.installs import require
from branchmark.server.site import PUBLIC_URL_VARIABLE, Site, check_public_url, last_address, link_url
from branchmark.store.tables.runs import Run

_public_url_option = click.option(
    "--public-url",
    metavar="URL",
    envvar=PUBLIC_URL_VARIABLE,
    help="The address that colleagues use, such as https://ml.example.com/branchmark.",
)


# The fields of `Site`, except the workspace.
serve_options = grouped(
    click.option("--host", default="127.0.0.1", show_default=True, help="0.0.0.0 lets other machines in."),
    click.option("--port", type=click.IntRange(0, 65535), help="By default the first free one from 8501."),
    _public_url_option,
    click.option("--browser/--no-browser", default=True, help="Open the owner's link."),
    click.option("--print-key/--no-print-key", default=True, help="Print the owner's link with its key."),
)


@click.command()
@serve_options
@workspace_option
def serve(workspace: str | None, port: int | None, **options: Any) -> None:
    """Start the dashboard, the API and a worker."""
    require("dashboard")
    from branchmark.server import launch

    note_local_data()
    launch.serve(Site(workspace=chosen_workspace(workspace), **options), port)


@click.command()
@click.option("--name", help="Make a link for this person or program.")
@click.option("--role", type=click.Choice(["viewer", "editor"]), default="viewer", show_default=True)
@click.option("--list", "listing", is_flag=True, help="List the links.")
@click.option("--revoke", metavar="NAME", help="Revoke a link and those made with it, and end their connections.")
@click.option("--alone", is_flag=True, help="With --revoke: keep the links that were made with it.")
@click.option("--owner", is_flag=True, help="Print the owner's link.")
@_public_url_option
@where_options
@json_option
def link(
    name: str | None,
    role: Role,
    listing: bool,
    revoke: str | None,
    alone: bool,
    owner: bool,
    public_url: str | None,
    as_json: bool,
    **where: Any,
) -> None:
    """Make, list or revoke shared links. A link opens on --workspace, and is good for all workspaces."""
    if [name is not None, listing, revoke is not None, owner].count(True) != 1:
        raise BadInput("Give one of --name NAME, --list, --revoke NAME and --owner.")
    if alone and revoke is None:
        raise BadInput("--alone goes with --revoke.")
    if public_url:
        check_public_url(public_url)
    connection = connect(**where, create=True)
    if listing:
        _list(connection, as_json)
    elif revoke is not None:
        before = connection.call(links.list_links)
        revoked = connection.call(links.revoke_link, revoke, alone=alone)
        report(as_json, revoked, f"Revoked the link {revoked.name!r}.")
        if made := ", ".join(repr(other.name) for other in links.made_with(revoked, before)):
            complain(f"{'Still valid' if alone else 'Also revoked'}, of the links made with it: {made}.")
    else:
        key = _owner_key(connection) if name is None else connection.call(links.create_link, name, role).key
        address = last_address(connection.actor.db.home) if isinstance(connection, LocalConnection) else connection.url
        url = link_url(public_url or address, key, connection.workspace)
        report(as_json, {"key": key, "url": url}, url)
        if not (as_json or owner):
            complain(f"This is the {role} link of {name!r}. Copy it now: it cannot be shown again.")


def _owner_key(connection: Connection) -> str:
    if not isinstance(connection, LocalConnection):
        raise BadInput("Only the server's own machine can print the owner's link. Run this there, with no server set.")
    return owner_key(connection.actor.db.home)


def _list(connection: Connection, as_json: bool) -> None:
    found = connection.call(links.list_links)
    rows = [
        (x.name, x.role, x.created_by, x.created_at.date(), x.revoked_at.date() if x.revoked_at else "") for x in found
    ]
    listed = table(["NAME", "ROLE", "MADE BY", "MADE", "REVOKED"], rows)
    report(as_json, found, listed if found else "There are no links yet. Make one with --name NAME.")


@click.command()
@serve_options
@click.option("--workspace", default="demo", show_default=True, help="The workspace that the demo fills.")
def demo(workspace: str, port: int | None, **options: Any) -> None:
    """Start the dashboard on a sample: runs of a support assistant and a refund agent, and trained models.

    The assistant is a stand-in for a model. It runs on this machine, and needs no account or key.
    """
    require("dashboard")
    from branchmark.demo.hosting import running_demo
    from branchmark.server import launch

    def announce(run: Run) -> None:
        complain(f"  {run.status if run.score is None else score(run.score, run.kind):>7}  {run.name}")

    note_local_data()
    complain("Starting the sample assistant, a stand-in for a model.")
    with running_demo(local_actor(workspace), announce):
        launch.serve(Site(workspace=workspace, **options), port)
