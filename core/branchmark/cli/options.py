"""Options that several commands share."""

import click

from branchmark.errors import BadInput

workspace_option = click.option(
    "--workspace", default="default", envvar="BRANCHMARK_WORKSPACE", show_default=True, help="The workspace's id."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
server_option = click.option(
    "--server",
    metavar="URL",
    envvar="BRANCHMARK_SERVER",
    help="The team's server. The key is that of the link, or else BRANCHMARK_KEY.",
)


def pairs(given: tuple[str, ...], option: str) -> dict[str, str]:
    """The values of a repeated KEY=VALUE option."""
    values: dict[str, str] = {}
    for pair in given:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise BadInput(f"{option} {pair}: write it as KEY=VALUE.")
        if values.setdefault(key, value) != value:
            raise BadInput(f"{option} gives {key} twice. Give it once.")
    return values
