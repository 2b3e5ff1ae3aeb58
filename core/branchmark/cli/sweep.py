"""Launching several variants in one go: the command `sweep`, and `run` with a grid."""

import sys
from collections.abc import Callable
from typing import Any, NoReturn
from urllib.parse import urlencode

import click

from branchmark import formats
from branchmark.actions import launch
from branchmark.actions.costs import estimate
from branchmark.actions.side_by_side import side_by_side
from branchmark.actions.sweep import distinct_grid, grid_specs, launch_sweep
from branchmark.analysis.side_by_side import MAX_RUNS
from branchmark.cli.ending import describe_ending, stopping_on_sigterm
from branchmark.cli.options import json_option, pairs, queue_option, where_options
from branchmark.cli.output import complain, print_json, say
from branchmark.cli.side_by_side import print_side_by_side
from branchmark.cli.spec_options import stop_early_option, text_or_file, typed_value
from branchmark.connection import Connection, LocalConnection, connect
from branchmark.errors import BadInput
from branchmark.execution.access import endpoints_called
from branchmark.execution.config import TestsFile
from branchmark.execution.functions import NO_CODE
from branchmark.model.spec import RunSpec
from branchmark.runs.ending import Stop
from branchmark.runs.record import run_record
from branchmark.sdk import key_variables
from branchmark.sdk.busy import busy
from branchmark.sdk.execute import execute_run, ready_spec, runner_for
from branchmark.sdk.race import execute_race
from branchmark.store.tables.runs import Run

Grid = dict[str, list[Any]]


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
    server: str | None,
    workspace: str | None,
    **options: bool,
) -> None:
    """Execute one child of RUN for each of the VALUES.

    SETTING is model, endpoint, system_prompt, prompt_template, params.NAME or settings.NAME. A prompt may be @FILE.
    """
    grid = {setting: [_parsed(setting, value) for value in values]}
    run_grid(connect(workspace, server), {"parent": ref, "stop_early": bool(stop_early)}, None, grid, **options)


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
    return {setting: values for setting, values in config.items() if setting not in fixed} | grid


def run_grid(
    connection: Connection,
    fields: dict[str, Any],
    tests: TestsFile | None,
    grid: Grid,
    *,
    dry_run: bool,
    queue: bool,
    as_json: bool,
) -> NoReturn:
    grid, runner = distinct_grid(grid), runner_for(connection, queue=queue)
    base, options, variables = ready_spec(
        connection, fields, tests, "clone", NO_CODE, runner, None, current=not dry_run
    )
    del options["source"]
    specs = connection.call(grid_specs, base, grid)
    race = base.stop_early and len(specs) > 1
    with busy("Preparing"):
        previews = [
            connection.call(launch.preview, spec, remote=runner == "remote", in_race=race, **options) for spec in specs
        ]
    calls = sum(preview.calls for preview in previews)
    complain(f"{formats.count(len(specs), 'run')}, up to {formats.count(calls, 'call')}.")
    if dry_run:
        if as_json:
            print_json({"runs": len(specs), "calls": calls})
        else:
            _tell_cost(connection, specs, remote=runner == "remote", **options)
        sys.exit(0)
    for preview in previews if variables else ():  # one that is not set is refused before the runs exist
        key_variables.with_keys(endpoints_called(preview.snapshot), variables)
    runs = connection.call(launch_sweep, specs, runner=runner, **options)
    for run in runs:
        key_variables.remember(run.id, variables)
    if not queue:
        with stopping_on_sigterm() as stop:
            runs = execute_race(connection, runs, stop) if race else _one_by_one(connection, runs, stop)
    if as_json:
        print_json([run_record(run) for run in runs])
    else:
        _describe(connection, runs)
    sys.exit(any(run.status not in ("succeeded", "queued") and not (race and run.status == "stopped") for run in runs))


def _tell_cost(connection: Connection, specs: list[RunSpec], **options: Any) -> None:
    """Of every test of every variant, which is the most that a race takes."""
    whole = (spec.model_copy(update={"stop_early": False}) for spec in specs)
    with busy("Estimating"):
        costs = [connection.call(estimate, spec, **options).cost for spec in whole]
    if None not in costs:
        say(f"About {formats.money(sum(filter(None, costs)))} for all of them.")


def _parsed(setting: str, value: str) -> Any:
    group = setting.partition(".")[0]
    if group in ("params", "settings"):
        return typed_value(value, exact=group == "settings")
    return text_or_file(value) if "prompt" in setting else value


def _one_by_one(connection: Connection, runs: list[Run], stop: Callable[[], Stop | None]) -> list[Run]:
    ended: list[Run] = []
    for run in runs:
        if stop() or any(earlier.stop_cause == "ctrl_c" for earlier in ended):
            ended.append(connection.call(launch.cancel, run.id))
        else:
            ended.append(execute_run(connection, run, stop=stop))
    return ended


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
