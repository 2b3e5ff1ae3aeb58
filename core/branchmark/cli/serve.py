"""`branchmark serve` and `branchmark link`."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from branchmark.access.actor import Actor, Role
from branchmark.access.keys import owner_key
from branchmark.actions import links
from branchmark.actions.workspaces import local_actor
from branchmark.cli.options import json_option, workspace_option
from branchmark.cli.output import complain, print_json, print_table, say
from branchmark.errors import BadInput
from branchmark.server.site import PUBLIC_URL_VARIABLE, check_public_url, last_address, link_url

F = TypeVar("F", bound=Callable[..., Any])

_public_url_option = click.option(
    "--public-url",
    metavar="URL",
    envvar=PUBLIC_URL_VARIABLE,
    help="The address that colleagues use, such as https://ml.example.com/branchmark.",
)


def serve_options(command: F) -> F:
    """Passes the keyword arguments of `server.launch.serve`, except the workspace."""
    options = [
        click.option("--host", default="127.0.0.1", show_default=True, help="0.0.0.0 lets other machines in."),
        click.option("--port", type=click.IntRange(0, 65535), help="By default the first free one from 8501."),
        _public_url_option,
        click.option("--browser/--no-browser", default=True, help="Open the owner's link."),
        click.option("--print-key/--no-print-key", default=True, help="Print the owner's link with its key."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command()
@serve_options
@workspace_option
def serve(**options: Any) -> None:
    """Start the dashboard, the API and a worker."""
    from branchmark.server import launch

    launch.serve(**options)


@click.command()
@click.option("--name", help="Make a link for this person or program.")
@click.option("--role", type=click.Choice(["viewer", "editor"]), default="viewer", show_default=True)
@click.option("--list", "listing", is_flag=True, help="List the links.")
@click.option("--revoke", metavar="NAME", help="Revoke a link and those made with it, and end their connections.")
@click.option("--alone", is_flag=True, help="With --revoke: keep the links that were made with it.")
@click.option("--owner", is_flag=True, help="Print the owner's link.")
@_public_url_option
@workspace_option
@json_option
def link(
    name: str | None,
    role: Role,
    listing: bool,
    revoke: str | None,
    alone: bool,
    owner: bool,
    public_url: str | None,
    workspace: str,
    as_json: bool,
) -> None:
    """Make, list or revoke shared links. A link opens on --workspace, and is good for all workspaces."""
    if [name is not None, listing, revoke is not None, owner].count(True) != 1:
        raise BadInput("Give one of --name NAME, --list, --revoke NAME and --owner.")
    if alone and revoke is None:
        raise BadInput("--alone goes with --revoke.")
    if public_url:
        check_public_url(public_url)
    actor = local_actor(workspace)
    if listing:
        _list(actor, as_json)
    elif revoke is not None:
        before = links.list_links(actor)
        revoked = links.revoke_link(actor, revoke, alone=alone)
        if as_json:
            print_json(revoked.model_dump(exclude={"key_hash"}))
        else:
            say(f"Revoked the link {revoked.name!r}.")
        if made := ", ".join(repr(other.name) for other in links.made_with(revoked, before)):
            complain(f"{'Still valid' if alone else 'Also revoked'}, of the links made with it: {made}.")
    else:
        key = owner_key(actor.db.home) if name is None else links.create_link(actor, name, role).key
        url = link_url(public_url or last_address(actor.db.home), key, workspace)
        if as_json:
            print_json({"key": key, "url": url})
        else:
            say(url)
            if not owner:
                complain(f"This is the {role} link of {name!r}. Copy it now: it cannot be shown again.")


def _list(actor: Actor, as_json: bool) -> None:
    found = links.list_links(actor)
    if as_json:
        print_json([link.model_dump(exclude={"key_hash"}) for link in found])
    elif found:
        print_table(
            ["NAME", "ROLE", "MADE BY", "MADE", "REVOKED"],
            [
                [x.name, x.role, x.created_by, x.created_at.date(), x.revoked_at.date() if x.revoked_at else ""]
                for x in found
            ],
        )
    else:
        say("There are no links yet. Make one with --name NAME.")
