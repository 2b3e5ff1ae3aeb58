"""The commands that execute tests."""

import signal
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import click

from branchmark import formats
from branchmark.actions import launch
from branchmark.actions.next_step import next_step_for
from branchmark.actions.runs import get_run
from branchmark.cli.gate import GateOptions, apply_gate, gate_options
from branchmark.cli.options import json_option, pairs, server_option, workspace_option
from branchmark.cli.output import complain, print_json, say
from branchmark.cli.spec_options import answer_options, scoring_options, spec_fields, text_or_file, typed_value
from branchmark.errors import BadInput
from branchmark.execution.config import Config, TestsFile, is_file, looks_like_file, read_config
from branchmark.execution.executor import CTRL_C
from branchmark.execution.inherit import MERGED, OWN
from branchmark.execution.queueing import SCORING_FIELDS
from branchmark.model.gate import GateReport, GateRules
from branchmark.model.run import Source
from branchmark.runs.ending import Stop
from branchmark.runs.record import run_record
from branchmark.sdk.progress import describe_run
from branchmark.sdk.workplace import Workplace, set_name
from branchmark.store.tables.runs import Run, Runner

TERMINATED = "Its process was told to end."

_config_option = click.option("-c", "--config", type=Path, metavar="eval.yaml", help="A run spec. Flags override it.")
_queue_option = click.option("--queue", is_flag=True, help="Leave the run to the workers, and return at once.")


def _ending_options(command: Callable[..., None]) -> Callable[..., None]:
    return _queue_option(gate_options(server_option(workspace_option(json_option(command)))))


@click.command()
@click.argument("tests", required=False)
@_config_option
@click.option("--parent", metavar="RUN", help="Inherit whatever is not given from this run, and compare with it.")
@click.option("--map", "mapping", multiple=True, metavar="FIELD=COLUMN", help="The column of a field in the file.")
@click.option("--sheet", help="The workbook's sheet.")
@click.option("--header-row", type=click.IntRange(min=1), help="The number of the line or row that names the columns.")
@click.option("--encoding", help="The code page of a file that is not Unicode, such as cp1252.")
@answer_options
@scoring_options
@_ending_options
def run(tests: str | None, config: Path | None, mapping: tuple[str, ...], **options: Any) -> None:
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
    _launch("clone", given, **options)


@click.command()
@click.argument("parent", metavar="RUN")
@scoring_options
@_ending_options
def rerun(**options: Any) -> None:
    """Execute RUN again as its child, with today's endpoint, tests and metrics."""
    _launch("rerun", Config(), **options)


@click.command()
@click.argument("parent", metavar="RUN")
@_config_option
@scoring_options
@_ending_options
def rescore(config: Path | None, **options: Any) -> None:
    """Score RUN's stored outputs again, as its child. Only judges are called, and only a config's metrics are read."""
    fields = read_config(config).fields if config else {}
    _launch("rescore", Config({name: fields[name] for name in fields.keys() & SCORING_FIELDS}), **options)


@click.command()
@click.argument("ref", metavar="RUN")
@_ending_options
def resume(ref: str, queue: bool, gate: GateOptions, server: str | None, workspace: str, as_json: bool) -> None:
    """Finish RUN in place, and retry its errors. Stored results are not paid for again."""
    place = Workplace(workspace, server)
    runner, gate = runner_for(place, queue, gate), pin_baseline(place, gate)
    finish_command(place, place.resume(ref, runner=runner, gate=gate.rules), gate, as_json)


@click.command()
@click.argument("ref", metavar="RUN")
@click.argument("setting")
@click.argument("values", nargs=-1, required=True)
@click.option("--dry-run", is_flag=True, help="Count the calls, and launch nothing.")
@_queue_option
@server_option
@workspace_option
@json_option
def sweep(
    ref: str,
    setting: str,
    values: tuple[str, ...],
    dry_run: bool,
    queue: bool,
    server: str | None,
    workspace: str,
    as_json: bool,
) -> None:
    """Execute one child of RUN for each of the VALUES.

    SETTING is model, endpoint, system_prompt, prompt_template, params.NAME or settings.NAME. A prompt may be @FILE.
    """
    from branchmark.actions.sweep import launch_sweep, sweep_specs

    place, group = Workplace(workspace, server), setting.partition(".")[0]
    if group in ("params", "settings"):
        parsed = [typed_value(value, exact=group == "settings") for value in values]
    else:
        parsed = [text_or_file(value) if "prompt" in setting else value for value in values]
    specs = [
        place.spec(spec.model_dump(exclude_unset=True))[0]
        for spec in sweep_specs(place.actor, place.find(ref), setting, parsed)
    ]
    calls = sum(place.preview(spec).calls for spec in specs)
    complain(f"{formats.count(len(specs), 'run')}, up to {formats.count(calls, 'call')}.")
    if dry_run:
        return print_json({"runs": len(specs), "calls": calls}) if as_json else None
    ended: list[Run] = []
    for child in launch_sweep(place.actor, specs, runner=runner_for(place, queue, GateOptions())):
        if ended and ended[-1].reason in (CTRL_C, TERMINATED):
            ended.append(launch.cancel(place.actor, child.id))
        else:
            ended.append(child if queue else _execute(place, child)[0])
        if not as_json:
            _describe(place, ended[-1])
    if as_json:
        print_json([run_record(child) for child in ended])
    elif len(ended) > 1 and not queue:
        say("The best of several is an optimistic estimate: read its held-out score too.")
    sys.exit(any(child.status not in ("succeeded", "queued") for child in ended))


def _launch(
    source: Source,
    config: Config,
    queue: bool,
    gate: GateOptions,
    server: str | None,
    workspace: str,
    as_json: bool,
    **flags: Any,
) -> NoReturn:
    fields = spec_fields(flags, config.fields)
    place = Workplace(workspace, server, create=not fields.get("parent"))
    runner, gate = runner_for(place, queue, gate), pin_baseline(place, gate, set_name(fields, config.tests))
    run = place.launch(fields, config.tests, source=source, runner=runner, gate=gate.rules)
    if config.path and run.parent_id:
        _tell_inherited(place, run, fields, config.path)
    finish_command(place, run, gate, as_json)


def _tell_inherited(place: Workplace, run: Run, given: dict[str, Any], path: Path) -> None:
    """Whoever deletes a line of a config expects the setting to go, but a child takes it from its parent."""
    spec = get_run(place.actor, run.id).spec
    whole = spec.model_dump(exclude_defaults=True, exclude={*OWN, "tests", "metrics_source"}) if spec else {}
    merged = [f"{name}.{key}" for name in MERGED for key in whole.pop(name, {}) if key not in given.get(name, {})]
    if taken := [*(name for name in whole if name not in given), *merged]:
        complain(f"Not in {path}, so taken from the parent: {', '.join(taken)}. `inherit: false` takes nothing.")


def runner_for(place: Workplace, queue: bool, gate: GateOptions) -> Runner:
    if queue and (place.mirror or gate != GateOptions()):
        raise BadInput("--queue returns before the run ends, so it goes with neither a gate nor --server.")
    return "server" if queue else "local"


def pin_baseline(place: Workplace, gate: GateOptions, tests: str | None = None) -> GateOptions:
    """Finds the baseline before the new run exists, which would otherwise be `latest` itself."""
    if not (gate.rules and gate.rules.against):
        return gate
    baseline = get_run(place.actor, place.find(place.baseline(gate.rules.against, tests, gated=True))).run
    return replace(gate, rules=gate.rules.model_copy(update={"against": baseline.id}))


def finish_command(place: Workplace, run: Run, gate: GateOptions, as_json: bool) -> NoReturn:
    run, report = _execute(place, run, gate.rules) if run.runner == "local" else (run, None)
    if as_json:
        print_json(run_record(run))
        if run.reason:
            complain(run.reason)
    else:
        _describe(place, run)
    sys.exit(0 if run.status == "queued" or apply_gate(place.actor, run, report, gate) else 1)


def _execute(place: Workplace, run: Run, gate: GateRules | None = None) -> tuple[Run, GateReport | None]:
    """A CI runner ends a job with SIGTERM, which then stores what the run has, as Ctrl-C does."""
    signals: list[int] = []
    before = signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
    try:
        return place.execute(run, stop=lambda: Stop("interrupted", TERMINATED) if signals else None, gate=gate)
    finally:
        signal.signal(signal.SIGTERM, before)


def _describe(place: Workplace, run: Run) -> None:
    summary = get_run(place.actor, run.id).summary
    for line in describe_run(run_record(run), summary.interval if summary else None):
        say(" ".join(line.split()))  # a CI runner obeys some lines of a log, so users' text starts none
    if step := next_step_for(place.actor, run):
        where = f" --workspace {place.actor.workspace}" if place.actor.workspace != "default" else ""
        where += f" --server {place.mirror.server.url}" if place.mirror else ""
        for line in step.advice(run.id, where):
            say(" ".join(line.split()))
    if place.mirror:
        say(place.mirror.server.run_url(run.id))
