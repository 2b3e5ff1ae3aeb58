"""The commands that list and manage runs."""

import sys
import time
from typing import Any, get_args

import click

from branchmark import formats
from branchmark.actions import runs as actions
from branchmark.actions.registry import production_warnings
from branchmark.cli.options import json_option, where_options
from branchmark.cli.output import complain, print_json, report, say, table
from branchmark.connection import Connection, LocalConnection, connect
from branchmark.errors import BadInput
from branchmark.model.run import Status
from branchmark.runs.record import run_record
from branchmark.sdk.busy import busy
from branchmark.store.tables.runs import Run

CANCEL_SECONDS = 10
_run = click.argument("ref", metavar="RUN")
_runs = click.argument("refs", metavar="RUN...", nargs=-1, required=True)


@click.command()
@click.option("--tag", "tags", multiple=True, metavar="T")
@click.option("--status", "statuses", multiple=True, type=click.Choice(get_args(Status)))
@click.option("--tests", "test_sets", multiple=True, metavar="NAME", help="Only runs of this test set.")
@click.option("--endpoint", "endpoints", multiple=True, metavar="NAME")
@click.option("--archived", is_flag=True, help="The archived runs, in place of the others.")
@click.option("--limit", type=click.IntRange(1, 2**31 - 1), metavar="N", help="Only the newest N.")
@where_options
@json_option
def runs(limit: int | None, server: str | None, workspace: str | None, as_json: bool, **only: Any) -> None:
    """List the runs, the newest first."""
    found, _ = connect(workspace, server).call(actions.list_runs, actions.RunFilter(**only), limit=limit)
    if as_json:
        print_json([run_record(run) for run in found])
    elif found:
        say(table(("id", "name", "status", "score", "errors", "vs parent", "tags", "created (UTC)"), map(_row, found)))
    else:
        say("No runs. `branchmark run --help` tells how to start one.")


@click.command()
@_run
@where_options
@json_option
def cancel(ref: str, as_json: bool, **where: Any) -> None:
    """Stop RUN. Its results stay, and `resume` finishes it."""
    from branchmark.actions import launch  # it brings the HTTP client

    connection, deadline = connect(**where), time.monotonic() + CANCEL_SECONDS
    run = connection.call(launch.cancel, ref)
    while run.status == "running" and time.monotonic() < deadline:
        time.sleep(0.05)
        run = connection.call(actions.get_run, run.id).run
    report(as_json, run_record(run), f"{run.name}: {run.status}, with {run.done:,} of {run.planned:,} results.")


@click.command()
@_run
@where_options
@json_option
def duplicate(ref: str, as_json: bool, **where: Any) -> None:
    """Copy a finished RUN as its child. Nothing is called."""
    with busy("Copying"):
        copy = connect(**where).call(actions.duplicate, ref)
    report(as_json, run_record(copy), f"{copy.name} ({copy.id})")


@click.command("set-parent")
@_run
@click.argument("parent")
@where_options
@json_option
def set_parent(ref: str, parent: str, as_json: bool, **where: Any) -> None:
    """Make a root RUN the child of PARENT."""
    run = connect(**where).call(actions.edit_run, ref, parent=parent)
    report(as_json, run_record(run), f"{run.name} has its parent. Changed: {run.edge and run.edge.label}")


@click.command()
@_runs
@click.option("--undo", is_flag=True, help="Bring them back.")
@where_options
def archive(refs: tuple[str, ...], undo: bool, **where: Any) -> None:
    """Hide runs from lists and the tree. Their lineage stays."""
    connection = connect(**where)
    if not undo:
        _warn_of_production(connection, refs, deleting=False)
    connection.call(actions.archive_runs, refs, not undo)
    say(f"{formats.count(len(refs), 'run')} {'brought back' if undo else 'archived'}.")


@click.command()
@_runs
@click.option("--yes", is_flag=True, help="Do not ask.")
@where_options
def delete(refs: tuple[str, ...], yes: bool, **where: Any) -> None:
    """Delete runs and their results. Their children become roots."""
    connection = connect(**where)
    _warn_of_production(connection, refs, deleting=True)
    if not yes:
        click.confirm("Delete these runs and their results for good?", abort=True)
    with busy("Deleting"):
        connection.call(actions.delete_runs, refs)
    say(f"{formats.count(len(refs), 'run')} deleted.")


@click.command()
@_run
@where_options
def config(ref: str, **where: Any) -> None:
    """Print an eval.yaml that repeats RUN."""
    sys.stdout.buffer.write(connect(**where).call(actions.config_yaml, ref).encode())


@click.command()
@_run
@where_options
@json_option
def upload(ref: str, as_json: bool, **where: Any) -> None:
    """Send RUN, with all that it keeps, to the team's server. Sending it twice stores it once."""
    from branchmark.sdk.remote_run import upload_run

    connection = connect(**where)
    if isinstance(connection, LocalConnection):
        raise BadInput("Say where to: --server URL.")
    with busy("Uploading"):
        run = upload_run(connection, ref)
    report(as_json, run_record(run), connection.run_url(run.id))


def _warn_of_production(connection: Connection, refs: tuple[str, ...], *, deleting: bool) -> None:
    for warning in connection.call(production_warnings, refs, deleting=deleting):
        complain(f"Warning: {warning}")


def _row(run: Run) -> tuple[object, ...]:
    delta = formats.delta(run.edge.delta, run.kind) if run.edge and run.edge.delta is not None else ""
    score = formats.score(run.score, run.kind) + (f" ({run.cut_off:,} cut off)" if run.cut_off else "")
    about = (score, run.errors or "", delta, ", ".join(run.tags))
    return run.id, formats.shorten(run.name, 50), run.status, *about, f"{run.created_at:%Y-%m-%d %H:%M}"
