"""Options that several commands share."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import click

from branchmark.cli.output import complain
from branchmark.connection import chosen_server
from branchmark.errors import BadInput

Decorator = Callable[[Any], Any]

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
workspace_option = click.option("--workspace", help="By default BRANCHMARK_WORKSPACE, or else `default`.")
server_option = click.option(
    "--server",
    metavar="URL",
    help="The team's server, by default BRANCHMARK_SERVER. The key is that of the link, or else BRANCHMARK_KEY.",
)


def grouped(*options: Decorator) -> Decorator:
    """Several options as one decorator, in the order of the help."""
    return lambda command: reduce(lambda inner, add: add(inner), reversed(options), command)


where_options = grouped(server_option, workspace_option)  # they are the arguments of `connect`
reading_options = grouped(
    click.option("--sheet", help="The workbook's sheet."),
    click.option("--header-row", type=click.IntRange(1), help="The number of the line or row that names the columns."),
    click.option("--encoding", help="The code page of a file that is not Unicode, such as cp1252."),
)
queue_option = click.option("--queue", is_flag=True, help="Leave the run to the workers, and return at once.")


def note_local_data() -> None:
    """For a command that is about this machine, which someone who works on a team server may not expect."""
    if chosen_server():
        complain("This command uses this machine's data, and not that of BRANCHMARK_SERVER.")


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
