"""`branchmark import-inspect`."""

from pathlib import Path
from typing import Any

import click

from branchmark.actions.inspect_logs import ImportedLog
from branchmark.cli.options import json_option, where_options
from branchmark.cli.output import complain, print_json, say_lines
from branchmark.connection import connect
from branchmark.errors import BadInput
from branchmark.model.run import SCORED
from branchmark.runs.record import run_record
from branchmark.sdk.inspect_logs import import_logs
from branchmark.sdk.progress import describe_run


@click.command("import-inspect")
@click.argument("paths", nargs=-1, required=True, type=Path)
@click.option("--scorer", metavar="NAME", help="The score that decides: SCORER, SCORER.KEY or SCORER/REDUCER.")
@click.option("--scale", type=(float, float), metavar="LOW HIGH", help="That score's range, where it is not 0 to 1.")
@click.option("--name", help="The run's name. By default, the task and the model.")
@click.option("--test-set", metavar="NAME", help="The test set's name. By default, the task's.")
@click.option("--parent", metavar="RUN", help="The parent of each run, or with --chain of each task's first.")
@click.option("--chain", is_flag=True, help="Make each log the child of the one before it of the same task.")
@click.option("--tag", "tags", multiple=True, help="A tag, beside the log's own.")
@where_options
@json_option
def import_inspect(
    paths: tuple[Path, ...], chain: bool, workspace: str | None, server: str | None, as_json: bool, **options: Any
) -> None:
    """Make a run of each of Inspect's .eval and JSON logs in these files and folders. It is safe to repeat.

    A log that cannot be imported is named with the reason, and the others go in. The exit status is then 2.
    """
    connection = connect(workspace, server, create=options["parent"] is None)
    records, status = [], 0
    for path, outcome in import_logs(connection, paths, options | {"tags": list(options["tags"])}, chain=chain):
        if isinstance(outcome, BadInput):
            complain(f"Error: {outcome}")
            status = 2
            continue
        records.append(record := run_record(outcome.run))
        status = max(status, int(record.status not in SCORED))
        say_lines([] if as_json else [*describe_run(record, None), _verdict(outcome)])
        for note in outcome.notes:
            complain(" ".join(f"{path.name}: {note}".split()))
    if as_json:
        print_json(records)
    raise click.exceptions.Exit(status)


def _verdict(made: ImportedLog) -> str:
    said = "Imported." if made.is_new else "It was imported before."
    if made.run.score is None or made.reported is None:
        return said
    return f"{said} Its score is Inspect's {made.reported}."
