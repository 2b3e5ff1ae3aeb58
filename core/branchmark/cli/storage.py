"""`branchmark backup`, `restore` and `db copy`. Each covers all workspaces."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import click

from branchmark.access.actor import Actor
from branchmark.actions import storage
from branchmark.actions.links import list_links
from branchmark.actions.workspaces import list_workspaces, user_name
from branchmark.cli.options import json_option, note_local_data, workspace_option
from branchmark.cli.output import complain, report
from branchmark.connection import chosen_workspace
from branchmark.errors import BadInput, file_errors
from branchmark.formats import count
from branchmark.sdk.busy import busy
from branchmark.store.copy import OnProgress
from branchmark.store.database import open_database


@click.command()
@click.argument("file", type=click.Path(path_type=Path), default=".")
@click.option("--keys/--no-keys", default=True, help="Include the owner's key and the key that decrypts secrets.")
@workspace_option
@json_option
def backup(file: Path, keys: bool, workspace: str | None, as_json: bool) -> None:
    """Save every workspace, with plans and keys, in one zip file. It is safe during a run.

    FILE may be a folder, where the backup is named after the time.
    """
    with file_errors(f"Cannot write the backup {file}", BadInput):
        path = file / f"branchmark-{datetime.now():%Y%m%d-%H%M%S}.zip" if file.is_dir() else file
        if not path.parent.is_dir():
            raise BadInput(f"There is no folder {path.parent}.")
    actor = _source(workspace)
    with _progress("Backing up") as on_progress:
        storage.back_up(actor, path, keys=keys, on_progress=on_progress)
    size = path.stat().st_size
    warning = " It holds the keys to the dashboard and to endpoints' secrets: keep it private." if keys else ""
    report(as_json, {"path": path.absolute(), "bytes": size}, f"Saved {path} ({size / 1e6:,.1f} MB).{warning}")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Replace the data that is here, after backing it up.")
@workspace_option
@json_option
def restore(file: Path, replace: bool, workspace: str | None, as_json: bool) -> None:
    """Bring back every workspace from a backup, into SQLite or PostgreSQL. Stop the server first."""
    actor = _owner(workspace)
    with _progress("Restoring") as on_progress:
        copied = storage.restore(actor, file, overwrite=replace, on_progress=on_progress)
    before = f" What was here before is in {copied.replaced}." if copied.replaced else ""
    report(as_json, copied, f"Restored {_contents(copied)}.{before}")
    valid = [repr(link.name) for link in list_links(actor) if link.revoked_at is None]
    if valid and not copied.replaced:
        complain(f"These links are valid, as they were at the backup: {', '.join(valid)}. Revoke any that have ended.")


@click.group()
def db() -> None:
    """Move the database."""


@db.command()
@click.argument("url")
@workspace_option
@json_option
def copy(url: str, workspace: str | None, as_json: bool) -> None:
    """Copy every workspace to the empty PostgreSQL database at URL. Stop the server first."""
    if not url:
        raise BadInput("The URL is empty. Write it as postgresql://USER@HOST/DATABASE.")
    with _progress("Copying") as on_progress:
        copied = storage.copy_database(_source(workspace), url, on_progress=on_progress)
    hint = "To use the copy, set BRANCHMARK_DATABASE_URL to its URL, and keep BRANCHMARK_HOME as it is."
    report(as_json, copied, f"Copied {_contents(copied)}. {hint}")


def _owner(workspace: str | None) -> Actor:
    """Enters no workspace, as making one would leave an empty database in use."""
    note_local_data()
    return Actor(open_database(), chosen_workspace(workspace), user_name(), "editor", local=True)


def _source(workspace: str | None) -> Actor:
    """A scheduled job with the wrong environment must fail, not save an empty database night after night."""
    actor = _owner(workspace)
    if not list_workspaces(actor):
        place = f"in {actor.db.home}" if actor.db.is_sqlite else "in that PostgreSQL database"
        raise BadInput(f"There is no data {place}. Check BRANCHMARK_HOME and BRANCHMARK_DATABASE_URL.")
    return actor


@contextmanager
def _progress(label: str) -> Iterator[OnProgress]:
    with busy(label) as note:
        yield lambda done, total: note(f"{done:,} of {count(total, 'row')}")


def _contents(copied: storage.Copied) -> str:
    workspaces, runs, results = (count(copied.rows[table], table) for table in ("workspace", "run", "result"))
    return f"{workspaces}, {runs} and {results}"
