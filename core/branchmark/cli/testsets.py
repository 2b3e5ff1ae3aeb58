"""`branchmark tests`: importing, exporting, listing, comparing and deleting test sets."""

import io
from pathlib import Path
from typing import Any

import click

from branchmark.actions import testsets
from branchmark.actions.workspaces import local_actor
from branchmark.cli.files import deliver
from branchmark.cli.options import json_option, pairs, server_option, workspace_option
from branchmark.cli.output import complain, print_json, print_table, say
from branchmark.formats import count, shorten
from branchmark.model.test import TYPE_NAMES
from branchmark.sdk.busy import busy
from branchmark.store.tables.testsets import TestSet, Version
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
@click.option("--sheet", help="The workbook's sheet.")
@click.option("--encoding", help="The code page of a file that is not Unicode, such as cp1252.")
@click.option("--header-row", type=click.IntRange(min=1), help="The number of the line or row that names the columns.")
@click.option("--holdout", type=float, metavar="PERCENT", help="Hold out this share, now and in later versions.")
@click.option("--append", is_flag=True, help="Add to the set's tests, and update those that it has.")
@json_option
@workspace_option
@server_option
def import_(
    file: Path, mapping: tuple[str, ...], as_json: bool, workspace: str, server: str | None, **options: Any
) -> None:
    """Import a CSV, TSV, XLSX, JSON, JSON Lines or Parquet file, a list of prompts, or a garak report."""
    columns = pairs(mapping, "--map")
    with busy("Importing") as tell:
        if server:
            from branchmark.client import Server

            upload, given = read_file(file), {name: value for name, value in options.items() if value is not None}
            records = Server(server, workspace=workspace).upload(
                "test-sets", io.BytesIO(upload.data), filename=upload.name, map=list(mapping), **given
            )
        else:
            imported = testsets.import_tests(
                local_actor(workspace), file, mapping=columns, on_progress=lambda n: tell(count(n, "row")), **options
            )
            records = [_record(i.test_set, i.version) | {"changed": i.changed, "notes": i.notes} for i in imported]
    if as_json:
        print_json(records)
        return
    for one in records:
        held = f", {one['held_out']:,} held out" if one["held_out"] else ""
        size = count(one["tests"], f"{TYPE_NAMES[one['type']]} test")
        say(f"{one['name']}: {size}{held}, version {one['version']}{'' if one['changed'] else ' (unchanged)'}")
        for note in one["notes"]:
            complain(note)


@tests.command()
@click.argument("name")
@click.option("--format", "format_", type=click.Choice(FORMATS), help="By default that of --output, or jsonl.")
@click.option("--output", "-o", type=click.Path(path_type=Path, dir_okay=False), help="By default, standard output.")
@click.option("--version", type=int, help="By default, the current one.")
@click.option("--holdout/--no-holdout", default=True, help="Whether held-out tests are in the file.")
@workspace_option
def export(
    name: str, format_: Format | None, output: Path | None, version: int | None, holdout: bool, workspace: str
) -> None:
    """Write a test set as a file that imports to the same tests."""
    actor = local_actor(workspace, create=False)
    chosen = format_ or next((known for known in FORMATS if output and output.suffix.lower() == f".{known}"), "jsonl")
    deliver(
        lambda out: testsets.export_tests(actor, name, chosen, out, version=version, holdout=holdout), output, chosen
    )


@tests.command("list")
@json_option
@workspace_option
def list_(as_json: bool, workspace: str) -> None:
    """List the test sets."""
    infos = testsets.list_test_sets(local_actor(workspace, create=False))
    if as_json:
        print_json([_record(i.test_set, i.version) | {"metrics": i.metrics, "runs": i.runs} for i in infos])
    elif not infos:
        say("There are no test sets. Add one with `branchmark tests import FILE`.")
    else:
        print_table(
            ("Name", "Type", "Tests", "Held out", "Version", "Runs", "Metrics"),
            (
                (
                    *(info.test_set.name, TYPE_NAMES[info.test_set.type]),
                    *(f"{info.version.tests:,}", f"{info.version.held_out:,}", info.version.number),
                    *(info.runs, ", ".join(info.metrics)),
                )
                for info in infos
            ),
        )


@tests.command()
@click.argument("name")
@click.argument("before", type=int, required=False)
@click.argument("after", type=int, required=False)
@click.option("--holdout", is_flag=True, help="List held-out tests too.")
@json_option
@workspace_option
def diff(name: str, before: int | None, after: int | None, holdout: bool, as_json: bool, workspace: str) -> None:
    """Show what changed between two versions. By default, between the current one and the one before it."""
    with busy("Comparing"):
        found = testsets.diff_test_set(local_actor(workspace, create=False), name, before, after, holdout=holdout)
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
    if found.changes:
        rows = ((c.kind, c.test.id, shorten(c.test.text, 60), ", ".join(c.fields)) for c in found.changes)
        print_table(("Change", "Id", "Test", "Fields"), rows)
    if found.hidden:
        say(f"Not listed: {count(found.hidden, 'held-out test')}. Add --holdout to see them.")


@tests.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Do not ask.")
@workspace_option
def delete(name: str, yes: bool, workspace: str) -> None:
    """Delete a test set. Past runs keep their tests and results."""
    actor = local_actor(workspace, create=False)
    info = testsets.get_test_set(actor, name)
    if not yes:
        click.confirm(f"Delete {info.test_set.name!r} with its {count(info.version.tests, 'test')}?", abort=True)
    with busy("Deleting"):
        testsets.delete_test_set(actor, info.test_set.id)
    say(f"Deleted {info.test_set.name}.")


def _record(test_set: TestSet, version: Version) -> dict[str, Any]:
    return {
        "id": test_set.id,
        "name": test_set.name,
        "type": test_set.type,
        "version": version.number,
        "tests": version.tests,
        "held_out": version.held_out,
        "behaviors": version.behaviors,
        "variables": version.variables,
    }
