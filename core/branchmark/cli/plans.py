"""`branchmark plan` and `branchmark rebuild`."""

from pathlib import Path
from typing import Any, get_args

import click

from branchmark.actions import plans
from branchmark.cli.execute import checked_gate, finish_command, refuse_gate_for_grid
from branchmark.cli.gate import GateOptions, gate_options
from branchmark.cli.options import json_option, pairs, queue_option, where_options
from branchmark.cli.output import complain, print_json, report, say, table
from branchmark.cli.spec_options import text_or_file, typed_value
from branchmark.cli.sweep import finish_grid
from branchmark.connection import connect, take_where
from branchmark.errors import BadInput, validating
from branchmark.formats import count, shorten
from branchmark.model.plan import PlanDraft
from branchmark.model.run import Kind
from branchmark.model.spec import Lever
from branchmark.sdk import key_variables
from branchmark.sdk.execute import runner_for
from branchmark.yaml_text import read_yaml

_TEXT = ("tests", "endpoint", "model", "data", "target", "metric", "output_column")
_PROMPTS = ("system_prompt", "prompt_template")


@click.group()
def plan() -> None:
    """Store what to try next: a parent, the changes and a hypothesis."""


@plan.command()
@click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--parent", metavar="RUN", help="The run to derive from.")
@click.option(
    "--set", "changes", multiple=True, metavar="SETTING=VALUE", help="Such as model=large or parameters.C=10."
)
@click.option("--hypothesis", metavar="TEXT", help="What you expect, and why.")
@click.option("--lever", type=click.Choice(get_args(Lever)), help="The lever that the hypothesis is about.")
@click.option("--constraint", is_flag=True, help="The change meets a constraint, so the parent can no longer be best.")
@click.option("--kind", type=click.Choice(get_args(Kind)), help="By default, the parent's.")
@click.option("--name", help="The run's name.")
@click.option("--tag", "tags", multiple=True)
@where_options
@json_option
def add(
    file: Path | None,
    changes: tuple[str, ...],
    hypothesis: str | None,
    lever: Lever | None,
    constraint: bool,
    kind: Kind | None,
    as_json: bool,
    **about: Any,
) -> None:
    """Store a plan from a YAML FILE, or from options, and print its id."""
    connection = connect(**take_where(about), create=True)
    if (lever or constraint) and not hypothesis:
        raise BadInput("--lever and --constraint describe a --hypothesis. Give one.")
    if file and any((changes, hypothesis, kind, *about.values())):
        raise BadInput("Give either a file or options.")
    if file:
        with validating(file.name):
            draft = PlanDraft.model_validate(read_yaml(file.read_bytes(), file.name))
    else:
        told = {"expected": hypothesis, "lever": lever, "kind": "constraint" if constraint else None}
        about["hypothesis"] = {key: value for key, value in told.items() if value}
        draft = connection.call(plans.draft_plan, _changes(changes), kind, **about)
    stored = connection.call(plans.create_plan, draft)
    if as_json:
        return print_json(stored)
    say(stored.id)
    if stored.kind == "tracked":
        return complain(f"To carry it out, run your training script with BRANCHMARK_PLAN={stored.id}")
    return complain(f"To carry it out: branchmark plan launch {stored.id}")


@plan.command("list")
@click.option("--waiting", is_flag=True, help="Only plans that no run has carried out.")
@where_options
@json_option
def list_plans(waiting: bool, as_json: bool, **where: Any) -> None:
    """List the plans, the newest first."""
    found, _ = connect(**where).call(plans.list_plans, waiting=waiting or None)
    rows = (
        (
            one.id,
            one.kind or "",
            "unreadable" if one.problem else one.runs[-1].status if one.runs else "waiting",
            one.name or "",
            one.parent_name or ("(deleted)" if one.parent_deleted else ""),
            one.problem or shorten(one.hypothesis.expected if one.hypothesis else "", 60),
        )
        for one in found
    )
    report(as_json, found, table(("Id", "Kind", "State", "Name", "Parent", "Hypothesis"), rows))


@plan.command()
@click.argument("plan_id", metavar="PLAN")
@where_options
@json_option
def show(plan_id: str, as_json: bool, **where: Any) -> None:
    """Print a plan's file."""
    connection = connect(**where)
    if as_json:
        print_json(connection.call(plans.get_plan, plan_id))
    else:
        say("\n".join(connection.call(plans.plan_text, plan_id).splitlines()))


@plan.command()
@click.argument("plan_id", metavar="PLAN")
@click.option("--again", is_flag=True, help="Launch it although it was launched before.")
@queue_option
@gate_options
@where_options
@json_option
def launch(plan_id: str, again: bool, queue: bool, gate: GateOptions, as_json: bool, **where: Any) -> None:
    """Execute an evaluation's plan."""
    connection = connect(**where)
    planned = connection.call(plans.get_plan, plan_id)
    if planned.grid:
        refuse_gate_for_grid(gate)
    gate, runner = checked_gate(connection, gate, queue), runner_for(connection, queue=queue)
    runs = connection.call(plans.launch_plan, plan_id, runner=runner, again=again)
    for run in runs if runner == "remote" else ():
        key_variables.remember(run.id, key_variables.recall(run.parent_id))
    if planned.grid:
        finish_grid(connection, runs, race=len(runs) > 1 and bool(planned.changes.get("stop_early")), as_json=as_json)
    finish_command(connection, runs[0], gate, as_json)


@plan.command()
@click.argument("plan_id", metavar="PLAN")
@where_options
def delete(plan_id: str, **where: Any) -> None:
    """Delete a plan's file. Runs that carried it out keep their lineage."""
    connect(**where).call(plans.delete_plan, plan_id)


@click.command()
@where_options
@json_option
def rebuild(as_json: bool, **where: Any) -> None:
    """Give runs that name a plan, and have no lineage, that plan's parent and hypothesis."""
    rebuilt = connect(**where).call(plans.rebuild)
    report(as_json, rebuilt, f"Backfilled the lineage of {count(len(rebuilt.backfilled), 'run')}.", *rebuilt.problems)


def _whole_value(setting: str, text: str) -> Any:
    if setting in _PROMPTS:
        return text_or_file(text)
    return text if setting in _TEXT else typed_value(text, exact=False)


def _changes(given: tuple[str, ...]) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    for setting, text in pairs(given, "--set").items():
        group, _, key = setting.partition(".")
        if not key:
            changes[group] = _whole_value(group, text)
        elif isinstance(changes.setdefault(group, {}), dict):
            changes[group][key] = typed_value(text, exact=group == "settings")
        else:
            raise BadInput(f"--set gives {group} both whole and by key. Choose one.")
    return changes
