"""Launching several variants in one go: the command `sweep`, and `run` with a grid."""

import sys
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import urlencode

import click

from branchmark import formats
from branchmark.actions.side_by_side import side_by_side
from branchmark.actions.sweep import Grid, without_settings
from branchmark.analysis.side_by_side import MAX_RUNS
from branchmark.cli.ending import describe_ending, executing
from branchmark.cli.options import json_option, pairs, queue_option, where_options
from branchmark.cli.output import complain, print_json, say
from branchmark.cli.side_by_side import print_side_by_side
from branchmark.cli.spec_options import stop_early_option, text_or_file, trust_named, typed_value
from branchmark.connection import Connection, LocalConnection, connect
from branchmark.errors import BadInput
from branchmark.execution.code_files import is_reference, stored_form
from branchmark.runs.record import run_record
from branchmark.sdk.grid import ReadyGrid, execute_grid
from branchmark.store.tables.runs import Run


@click.command()
@click.argument("ref", metavar="RUN")
@click.argument("setting")
@click.argument("values", nargs=-1, required=True)
@stop_early_option
@click.option("--dry-run", is_flag=True, help="Count the calls, and launch nothing.")
@queue_option
@where_options
@json_option
def sweep(
    ref: str,
    setting: str,
    values: tuple[str, ...],
    stop_early: bool | None,
    dry_run: bool,
    queue: bool,
    as_json: bool,
    **where: Any,
) -> None:
    """Execute one child of RUN for each of the VALUES.

    SETTING is model, endpoint, system_prompt, prompt_template, params.NAME or settings.NAME. A prompt may be @FILE.
    """
    grid = {setting: [_parsed(setting, value) for value in values]}
    trust_named({}, grid)
    fields = {"parent": ref, "stop_early": bool(stop_early)}
    run_grid(ReadyGrid(connect(**where), fields, None, grid, queue=queue, dry_run=dry_run), dry_run, as_json)


def grid_of(given: tuple[str, ...], config: Grid, flags: dict[str, Any]) -> Grid:
    """`--grid` replaces a config's values of its setting, and a plain flag, such as `--model`, fixes the setting."""
    grid: Grid = {}
    for each in given:
        [(setting, value)] = pairs((each,), "--grid").items()
        grid.setdefault(setting, []).append(_parsed(setting, value))
    fixed = {name for name, value in flags.items() if value is not None}
    fixed |= {"endpoint"} if fixed & {"url", "output_column"} else set()
    fixed |= {f"{group}.{each.partition('=')[0]}" for group in ("params", "settings") for each in flags[group]}
    if both := fixed & grid.keys():
        raise BadInput(f"{min(both)} is given both by --grid and by a flag of its own. Give one of them.")
    return without_settings(config, fixed | grid.keys()) | grid


def run_grid(ready: ReadyGrid, dry_run: bool, as_json: bool) -> NoReturn:
    calls = sum(preview.calls for preview in ready.previews)
    complain(f"{formats.count(len(ready.specs), 'run')}, up to {formats.count(calls, 'call')}.")
    if dry_run:
        if as_json:
            print_json({"runs": len(ready.specs), "calls": calls})
        elif (cost := ready.estimate().cost) is not None:
            say(f"About {formats.money(cost)} for all of them.")
        sys.exit(0)
    finish_grid(ready.connection, ready.launch(), race=ready.race, as_json=as_json)


def finish_grid(connection: Connection, runs: list[Run], *, race: bool, as_json: bool) -> NoReturn:
    if runs[0].runner != "server":
        with executing() as stop:
            runs = execute_grid(connection, runs, stop=stop, race=race)
    if as_json:
        print_json([run_record(run) for run in runs])
    else:
        _describe(connection, runs)
    sys.exit(any(run.status not in ("succeeded", "queued") and not (race and run.status == "stopped") for run in runs))


def _parsed(setting: str, value: str) -> Any:
    group = setting.partition(".")[0]
    if group in ("params", "settings"):
        return typed_value(value, exact=group == "settings")
    if setting == "endpoint" and is_reference(value):
        return stored_form(Path(), value)
    return text_or_file(value) if "prompt" in setting else value


def _describe(connection: Connection, runs: list[Run]) -> None:
    """Each run, and then the best side by side: against their parent, or else against the best of all."""
    for run in runs:
        describe_ending(connection, run)
    if len(runs) < 2 or all(run.score is None for run in runs):
        return
    best_first = sorted(runs, key=lambda run: (run.score is None, -(run.score or 0), -run.done))
    ids = [*filter(None, [runs[0].parent_id]), *(run.id for run in best_first)][:MAX_RUNS]
    say("")
    print_side_by_side(connection.call(side_by_side, ids, rescore=False))
    if saved := sum(run.planned - run.done for run in runs if run.status == "stopped"):
        say(f"The race saved about {saved:,} of {formats.count(sum(run.planned for run in runs), 'call')}.")
    say("The best of several is an optimistic estimate: read its held-out score too.")
    if not isinstance(connection, LocalConnection):
        say(f"{connection.url}/side-by-side?{urlencode({'run': ids, 'workspace': connection.workspace}, doseq=True)}")
