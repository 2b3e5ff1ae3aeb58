"""`branchmark tests`: importing, exporting, listing, comparing and deleting test sets."""

import io
from pathlib import Path
from typing import Any

import click

from branchmark.actions import testsets
from branchmark.actions.imports import import_file
from branchmark.cli.files import deliver
from branchmark.cli.options import json_option, pairs, reading_options, where_options
from branchmark.cli.output import complain, print_json, print_table, report, say, table
from branchmark.connection import connect
from branchmark.formats import count, shorten
from branchmark.model.test import TYPE_NAMES
from branchmark.sdk.busy import busy
from branchmark.testsets.rows import test_record
from branchmark.testsets.sources import read_file
from branchmark.testsets.writing import FORMATS, Format


@click.group()
def tests() -> None:
    """Import, export, list, compare and delete test sets."""


@tests.command("import")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--name", help="The test set's name. By default, the file's name without its extension.")
@click.option("--map", "mapping", multiple=True, metavar="FIELD=COLUMN", help="A field's column. FIELD= gives it none.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="Keep this column as a variable, whatever its name.")
@reading_options
@click.option("--holdout", type=float, metavar="PERCENT", help="Hold out this share, now and in later versions.")
@click.option("--append", is_flag=True, help="Add to the set's tests, and update those that it has.")
@json_option
@where_options
def import_(
    file: Path, mapping: tuple[str, ...], as_json: bool, workspace: str | None, server: str | None, **options: Any
) -> None:
    """Import a CSV, TSV, XLSX, JSON, JSON Lines, YAML or Parquet file, a list of prompts, or a garak report."""
    columns, connection = pairs(mapping, "--map"), connect(workspace, server, create=True)
    with busy("Importing") as tell:
        upload = read_file(file)
        options |= {"mapping": columns, "on_progress": lambda rows: tell(count(rows, "row"))}
        imported = connection.call(import_file, io.BytesIO(upload.data), upload.name, **options)
    if as_json:
        records = ((one, connection.call(testsets.get_test_set, one.test_set.id).record()) for one in imported)
        print_json([vars(record) | {"changed": one.changed, "notes": one.notes} for one, record in records])
        return
    for one in imported:
        held = f", {one.version.held_out:,} held out" if one.version.held_out else ""
        size = count(one.version.tests, f"{TYPE_NAMES[one.test_set.type]} test")
        say(f"{one.test_set.name}: {size}{held}, version {one.version.number}{'' if one.changed else ' (unchanged)'}")
        for note in one.notes:
            complain(note)


@tests.command()
@click.argument("name")
@click.option("--format", "format_", type=click.Choice(FORMATS), help="By default that of --output, or jsonl.")
@click.option("--output", "-o", type=click.Path(path_type=Path, dir_okay=False), help="By default, standard output.")
@click.option("--version", type=int, help="By default, the current one.")
@click.option("--holdout/--no-holdout", default=True, help="Whether held-out tests are in the file.")
@where_options
def export(
    name: str, format_: Format | None, output: Path | None, version: int | None, holdout: bool, **where: Any
) -> None:
    """Write a test set as a file that imports to the same tests."""
    connection = connect(**where)
    chosen = format_ or next((known for known in FORMATS if output and output.suffix.lower() == f".{known}"), "jsonl")
    deliver(
        lambda out: connection.call(testsets.export_tests, name, chosen, out, version=version, holdout=holdout),
        output,
        chosen,
    )


@tests.command("list")
@json_option
@where_options
def list_(as_json: bool, **where: Any) -> None:
    """List the test sets."""
    records = [info.record() for info in connect(**where).call(testsets.list_test_sets)]
    rows = [
        (r.name, TYPE_NAMES[r.type], f"{r.tests:,}", f"{r.held_out:,}", r.version, r.runs, ", ".join(r.metrics))
        for r in records
    ]
    listed = table(("Name", "Type", "Tests", "Held out", "Version", "Runs", "Metrics"), rows)
    report(as_json, records, listed if rows else "There are no test sets. Add one with `branchmark tests import FILE`.")


@tests.command()
@click.argument("name")
@click.argument("before", type=int, required=False)
@click.argument("after", type=int, required=False)
@click.option("--holdout", is_flag=True, help="List held-out tests too.")
@json_option
@where_options
def diff(name: str, before: int | None, after: int | None, holdout: bool, as_json: bool, **where: Any) -> None:
    """Show what changed between two versions. By default, between the current one and the one before it."""
    with busy("Comparing"):
        found = connect(**where).call(testsets.diff_test_set, name, before, after, holdout=holdout)
    if as_json:
        changes = [
            vars(change)
            | {side: test and test_record(test) for side, test in (("before", change.before), ("after", change.after))}
            for change in found.changes
        ]
        print_json(vars(found) | {"changes": changes})
        return
    say(
        f"Version {found.before} to {found.after}: {found.added:,} added, {found.removed:,} removed, "
        f"{found.changed:,} changed, {found.unchanged:,} the same"
    )
    rows = [(c.kind, c.test.id, shorten(c.test.text, 60), ", ".join(c.fields)) for c in found.changes]
    print_table(("Change", "Id", "Test", "Fields"), rows)
    if found.hidden:
        say(f"Not listed: {count(found.hidden, 'held-out test')}. Add --holdout to see them.")


@tests.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Do not ask.")
@where_options
def delete(name: str, yes: bool, **where: Any) -> None:
    """Delete a test set. Past runs keep their tests and results."""
    connection = connect(**where)
    info = connection.call(testsets.get_test_set, name)
    if not yes:
        click.confirm(f"Delete {info.test_set.name!r} with its {count(info.version.tests, 'test')}?", abort=True)
    with busy("Deleting"):
        connection.call(testsets.delete_test_set, info.test_set.id)
    say(f"Deleted {info.test_set.name}.")
