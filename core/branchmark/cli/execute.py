"""The commands that execute tests."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import click

from branchmark.actions import launch
from branchmark.actions.launch import Origin
from branchmark.actions.runs import get_run
from branchmark.cli.ending import describe_ending, executing
from branchmark.cli.gate import GateOptions, apply_gate, gate_options
from branchmark.cli.options import grouped, json_option, pairs, queue_option, reading_options, where_options
from branchmark.cli.output import complain, print_json, say_lines
from branchmark.cli.spec_options import (
    answer_options,
    scoring_options,
    spec_fields,
    stop_early_option,
    trust_named,
)
from branchmark.connection import Connection, connect, take_where
from branchmark.errors import BadInput
from branchmark.execution.config import Config, TestsFile, is_file, looks_like_file, read_config
from branchmark.execution.inherit import MERGED, OWN, TARGETS
from branchmark.execution.queueing import SCORING_FIELDS
from branchmark.model.estimate import Estimate
from branchmark.model.gate import GateReport, GateRules
from branchmark.model.spec import RunSpec
from branchmark.runs.record import run_record
from branchmark.sdk.busy import busy
from branchmark.sdk.execute import ReadyRun, execute_run, resume_run, set_name
from branchmark.store.tables.runs import Run

_config_option = click.option("-c", "--config", type=Path, metavar="eval.yaml", help="A run spec. Flags override it.")
_dry_run_option = click.option("--dry-run", is_flag=True, help="Estimate calls, time and cost, and launch nothing.")
_ending_options = grouped(queue_option, gate_options, where_options, json_option)


@click.command()
@click.argument("tests", required=False)
@_config_option
@click.option("--parent", metavar="RUN", help="Inherit whatever is not given from this run, and compare with it.")
@click.option("--map", "mapping", multiple=True, metavar="FIELD=COLUMN", help="The column of a field in the file.")
@click.option(
    "--grid", multiple=True, metavar="SETTING=VALUE", help="Repeat it to run every combination of the values."
)
@reading_options
@answer_options
@scoring_options
@stop_early_option
@_dry_run_option
@_ending_options
def run(
    tests: str | None, config: Path | None, mapping: tuple[str, ...], grid: tuple[str, ...], **options: Any
) -> None:
    """Execute TESTS: a test set's name, or a file, which is imported under its stem."""
    given = read_config(config) if config else Config()
    if tests and (is_file(Path(tests)) or looks_like_file(tests)):
        given = replace(given, tests=TestsFile(file=Path(tests)))
    elif tests:
        given = replace(given, fields=given.fields | {"tests": tests}, tests=None)
    reading = {name: value for name in ("sheet", "header_row", "encoding") if (value := options.pop(name))}
    if (mapping or reading) and not given.tests:
        raise BadInput(f"--{next(iter(reading), 'map').replace('_', '-')} goes with a file of tests.")
    if given.tests:
        columns = given.tests.map | pairs(mapping, "--map")
        given = replace(given, tests=given.tests.model_copy(update={"map": columns, **reading}))
    if grid or given.grid:
        from branchmark.cli.sweep import grid_of

        given = replace(given, grid=grid_of(grid, given.grid, options))
    _launch("clone", given, **options)


@click.command()
@click.argument("parent", metavar="RUN")
@scoring_options
@stop_early_option
@_dry_run_option
@_ending_options
def rerun(**options: Any) -> None:
    """Execute RUN again as its child, with today's endpoint, tests and metrics."""
    _launch("rerun", Config(), **options)


@click.command()
@click.argument("parent", metavar="RUN")
@_config_option
@scoring_options
@_dry_run_option
@_ending_options
def rescore(config: Path | None, **options: Any) -> None:
    """Score RUN's stored outputs again, as its child. Only judges are called, and only a config's metrics are read."""
    fields = read_config(config).fields if config else {}
    _launch("rescore", Config({name: fields[name] for name in fields.keys() & SCORING_FIELDS}), **options)


@click.command()
@click.argument("ref", metavar="RUN")
@click.option("--max-cost", type=float, metavar="DOLLARS", help="How much more it may spend.  [default: its budget]")
@_ending_options
def resume(ref: str, max_cost: float | None, queue: bool, gate: GateOptions, as_json: bool, **where: Any) -> None:
    """Finish RUN in place, and retry its errors. Stored results are not paid for again."""
    connection = connect(**where)
    gate = checked_gate(connection, gate, queue)
    before = connection.call(get_run, ref).run
    resumed = resume_run(connection, before.id, queue=queue, gate=gate.rules, max_cost=max_cost)
    finish_command(connection, resumed, gate, as_json, retry=before.gate_failed)


def _launch(
    source: Origin, config: Config, queue: bool, gate: GateOptions, as_json: bool, dry_run: bool, **flags: Any
) -> NoReturn:
    where = take_where(flags)
    fields = spec_fields(flags, config.fields)
    trust_named(fields, config.grid)
    connection = connect(**where, create=not fields.get("parent"))
    if config.grid:
        from branchmark.cli.sweep import run_grid
        from branchmark.sdk.grid import ReadyGrid

        refuse_gate_for_grid(gate)
        grid = ReadyGrid(connection, fields, config.tests, config.grid, queue=queue, dry_run=dry_run)
        run_grid(grid, dry_run, as_json)
    gate = checked_gate(connection, gate, queue, set_name(fields, config.tests))
    ready = ReadyRun(connection, fields, config.tests, source=source, queue=queue, gate=gate.rules, dry_run=dry_run)
    if config.path and fields.get("parent"):
        _check_inherited(connection, ready.specs[0], config, gated=gate.rules is not None)
    if dry_run:
        _tell_estimate(ready.estimate(), as_json)
    [run] = ready.launch()
    if fields.get("stop_early") and (snapshot := connection.call(get_run, run.id).snapshot) and not snapshot.stop_early:
        complain("The gate needs every test, so the run does not stop early.")
    finish_command(connection, run, gate, as_json)


def _tell_estimate(found: Estimate, as_json: bool) -> NoReturn:
    from branchmark.execution.estimate import describe

    if as_json:
        print_json(found)
    else:
        say_lines(describe(found))
    sys.exit(0)


def _check_inherited(connection: Connection, given: RunSpec, config: Config, *, gated: bool) -> None:
    """Whoever deletes a line of a config expects the setting to go, but a child takes it from its parent."""
    spec = connection.call(launch.whole_spec, given)
    whole = spec.model_dump(exclude_defaults=True, exclude={*OWN, "tests", "metrics_source"})
    merged = [f"{name}.{key}" for name in MERGED for key in whole.pop(name, {}) if key not in getattr(given, name)]
    taken = [*(name for name in whole if name not in given.model_fields_set), *merged]
    if not taken or "inherit" in given.model_fields_set:
        return
    stands_alone = config.tests or config.fields.keys() & {"tests", *TARGETS}
    deciding = [name for name in taken if name.partition(".")[0] not in ("concurrency", "settings")]
    if gated and stands_alone and deciding:
        raise BadInput(
            f"The gate would not test what {config.path} says, as the run takes {', '.join(deciding)} from its parent. "
            "Add `inherit: false` to the file to take nothing, or `inherit: true` if that is what you want."
        )
    complain(f"Not in {config.path}, so taken from the parent: {', '.join(taken)}. `inherit: false` takes nothing.")


def checked_gate(connection: Connection, gate: GateOptions, queue: bool, tests: str | None = None) -> GateOptions:
    """With its baseline's id, found before the new run exists, which would otherwise be `latest` itself."""
    if queue and gate != GateOptions():
        raise BadInput("--queue returns before the run ends, so it does not go with a gate.")
    if not (gate.rules and gate.rules.against):
        return gate
    baseline = connection.call(launch.baseline_id, gate.rules.against, tests, gated=True)
    return replace(gate, rules=gate.rules.model_copy(update={"against": baseline}))


def refuse_gate_for_grid(gate: GateOptions) -> None:
    if gate != GateOptions():
        raise BadInput("A gate is for one run, and a grid makes several. Gate the one you choose: branchmark gate RUN.")


def finish_command(
    connection: Connection, run: Run, gate: GateOptions, as_json: bool, *, retry: bool = False
) -> NoReturn:
    run, report = (run, None) if run.runner == "server" else _execute(connection, run, gate.rules, retry)
    if as_json:
        print_json(run_record(run))
        if run.reason:
            complain(run.reason)
    else:
        describe_ending(connection, run)
    sys.exit(0 if run.status == "queued" or apply_gate(connection, run, report, gate) else 1)


def _execute(connection: Connection, run: Run, gate: GateRules | None, retry: bool) -> tuple[Run, GateReport | None]:
    with executing() as stop:
        run = execute_run(connection, run, stop=stop) if run.status == "queued" else run
        if gate is None:
            return run, None
        from branchmark.sdk.comparing import gate_run  # a run without a gate does not wait for the analysis

        with busy("Checking"):
            report = gate_run(connection, run.id, gate, own=True, retry=retry, stop=stop)
        run.gate_failed = connection.call(get_run, run.id).run.gate_failed
        return run, report
