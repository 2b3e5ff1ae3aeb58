"""`branchmark curves` and `branchmark files`."""

import sys
from io import BytesIO
from pathlib import Path
from typing import Any

import click

from branchmark.actions import attachments
from branchmark.actions.curves import get_curves, list_curves
from branchmark.cli.files import deliver
from branchmark.cli.options import json_option, where_options
from branchmark.cli.output import print_json, report, say
from branchmark.connection import connect
from branchmark.errors import BadInput
from branchmark.formats import count, number
from branchmark.sdk.attachable import as_file

_run = click.argument("ref", metavar="RUN")
_revision = click.option("--revision", type=click.IntRange(1, 2**31 - 1), help="By default, the present one.")


@click.command()
@_run
@click.argument("names", nargs=-1)
@_revision
@where_options
@json_option
def curves(ref: str, names: tuple[str, ...], revision: int | None, as_json: bool, **where: Any) -> None:
    """Show how each curve of a tracked RUN ends. With --json, print all their points."""
    connection = connect(**where)
    found = connection.call(get_curves, ref, names, most=None if as_json else 100, revision=revision)
    if as_json:
        print_json({name: points.model_dump() for name, points in found.items()})
        return
    extents = connection.call(list_curves, ref, revision=revision)
    for name, points in found.items():
        say(
            f"{name}: {number(points.values[-1])} at step {points.steps[-1]:,} ({count(extents[name].points, 'point')})"
        )
    if not found:
        say("It has no curves. Log them with run.log(step=..., metrics={...}).")


@click.group()
def files() -> None:
    """The files that a tracked run keeps."""


@files.command("list")
@_run
@_revision
@where_options
@json_option
def list_files(ref: str, revision: int | None, as_json: bool, **where: Any) -> None:
    """List the files of RUN."""
    found = connect(**where).call(attachments.list_files, ref, revision=revision)
    report(
        as_json, found, "\n".join(f"{file.name} ({count(file.size, 'byte')})" for file in found) or "It has no files."
    )


@files.command()
@_run
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@where_options
def add(ref: str, paths: tuple[Path, ...], **where: Any) -> None:
    """Keep files with RUN. Each replaces one of the same name."""
    connection = connect(**where)
    if len({path.name for path in paths}) < len(set(paths)):
        raise BadInput("Two of these files have the same name. Rename one.")
    for path in paths:
        name, content = as_file(path, None, ())
        connection.call(attachments.attach_file, ref, name, BytesIO(content))
        say(f"Attached {name}.")


@files.command()
@_run
@click.argument("name")
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), help="By default, standard output.")
@_revision
@where_options
def get(ref: str, name: str, output: Path | None, revision: int | None, **where: Any) -> None:
    """Download a file of RUN."""
    connection = connect(**where)
    if output is None and sys.stdout.isatty():
        raise BadInput("A file may not be text. Give --output FILE, or send it to a pipe.")
    deliver(lambda out: connection.call(attachments.download_file, ref, name, out, revision=revision), output, "")


@files.command()
@_run
@click.argument("name")
@where_options
def delete(ref: str, name: str, **where: Any) -> None:
    """Delete a file from every revision of RUN."""
    connect(**where).call(attachments.delete_file, ref, name)
    say(f"Deleted {name}.")
