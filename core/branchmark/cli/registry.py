"""`branchmark registry`."""

from typing import Any, get_args

import click

from branchmark import formats
from branchmark.actions import registry as actions
from branchmark.cli.options import json_option, where_options
from branchmark.cli.output import report, table
from branchmark.connection import connect, take_where
from branchmark.errors import BadInput
from branchmark.model.run import STAGE_NAMES, Stage

STAGES = click.Choice(get_args(Stage))
note_option = click.option("--note", default="", help="Why, for the history.")


@click.group()
def registry() -> None:
    """Register runs as versions of a model, and move those between stages."""


@registry.command()
@click.argument("model")
@click.argument("run", required=False)
@click.option("--stage", type=STAGES, help="By default validated, or the stage that RUN has in MODEL already.")
@click.option("--no-experiment", is_flag=True, help="State a model that has no run here.")
@click.option("--url", help="The model's page elsewhere.")
@note_option
@where_options
@json_option
def add(model: str, run: str | None, no_experiment: bool, as_json: bool, **options: Any) -> None:
    """Register RUN as the next version of MODEL."""
    if no_experiment == bool(run):
        raise BadInput("Give either RUN or --no-experiment.")
    _show(connect(**take_where(options), create=True).call(actions.register, run, model, **options), as_json)


@registry.command("stage")
@click.argument("model")
@click.argument("version", type=int)
@click.argument("stage", type=STAGES)
@note_option
@where_options
@json_option
def move(model: str, version: int, stage: Stage, note: str, as_json: bool, **where: Any) -> None:
    """Move a version to another stage. The one that it replaces in production is archived."""
    _show(connect(**where).call(actions.set_stage, model, version, stage, note=note), as_json)


@registry.command("list")
@click.argument("model", required=False)
@where_options
@json_option
def versions(model: str | None, as_json: bool, **where: Any) -> None:
    """List the versions of every model, or of one."""
    found = connect(**where).call(actions.list_registrations, model=model)
    rows = ((v.model, v.version, STAGE_NAMES[v.stage], v.origin, formats.score(v.score, v.kind or "")) for v in found)
    report(as_json, found, table(("Model", "Version", "Stage", "Run", "Score"), rows))


@registry.command()
@click.argument("model", required=False)
@where_options
@json_option
def history(model: str | None, as_json: bool, **where: Any) -> None:
    """Show who changed what and when, the newest first."""
    events, _ = connect(**where).call(actions.registry_history, model=model)
    rows = ((f"{e.at.astimezone():%Y-%m-%d %H:%M}", e.by, e.model, e.version, e.change, e.note) for e in events)
    report(as_json, events, table(("When", "Who", "Model", "Version", "Change", "Note"), rows))


def _show(version: actions.ModelVersion, as_json: bool) -> None:
    report(as_json, version, f"{version.model} version {version.version}: {STAGE_NAMES[version.stage]}")
